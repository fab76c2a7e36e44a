package mocksrv

import "container/list"

// A counter is a policy's state for one key.
type counter struct {
	meter
	key   string
	limit limit  // as last applied
	pk    string // the partition key, as the dialect writes it
}

// counters holds a policy's counters, the one used last at the front.
type counters struct {
	byKey map[string]*list.Element
	order list.List
}

// get returns the counter for key, brought up to now.
func (cs *counters) get(r *rule, key []byte, l limit, now instant) *counter {
	e := cs.byKey[string(key)]
	if e == nil {
		cs.makeRoom(r.maxKeys, now)
		c := &counter{meter: newMeter(r.Algorithm), key: string(key)}
		e = cs.order.PushFront(c)
		cs.byKey[c.key] = e
	}
	cs.order.MoveToFront(e)
	c := e.Value.(*counter)
	c.limit = l
	c.advance(l, now)
	return c
}

// makeRoom drops up to two of the oldest counters if they hold nothing, so that the table shrinks
// after a rush of keys, and one that does hold something if the table is full.
func (cs *counters) makeRoom(maxKeys int, now instant) {
	for range min(2, cs.order.Len()) {
		e := cs.order.Back()
		c := e.Value.(*counter)
		c.advance(c.limit, now)
		if c.used(c.limit, now) > 0 && cs.order.Len() < maxKeys {
			return
		}
		cs.order.Remove(e)
		delete(cs.byKey, c.key)
	}
}

// settle brings every counter up to now under its old limit, before a new one applies.
func (cs *counters) settle(now instant) {
	for e := cs.order.Front(); e != nil; e = e.Next() {
		c := e.Value.(*counter)
		c.advance(c.limit, now)
	}
}
