package policy

import (
	"math/rand/v2"

	"github.com/headroom/headroom/hooks"
)

// A pool is a budget as the whole fleet spends it. It is an ordinary meter over a ledger that
// follows the store's totals, so a fleet is paced by the same model as a single process.
type pool struct {
	local meter
	meter meter // nil until the store has given enough to build it
	ledger
	held     float64
	epoch    string
	lastNote string // the last one taken in
	noted    bool   // the store has a note, of use or not
}

func newPool(b *budget) pool { return pool{local: b.meter} }

// update follows a tally, and reports whether the pool now knows what the fleet may spend. After
// an outage it starts afresh, from a note that is newer than the return.
func (p *pool) update(t *Tally, asked, now seconds, rejoin bool) (current bool) {
	noted := t.Note != ""
	if t.Epoch != p.epoch || rejoin {
		if *p = (pool{local: p.local, epoch: t.Epoch}); rejoin && t.NoteAge.Seconds() > 1 {
			t.Note = ""
		}
		p.settled, p.inFlight = t.Used-t.InFlight, t.InFlight+t.Held
	}
	p.noted = noted
	total, settled := t.Used+t.Held, t.Used-t.InFlight
	q, _ := p.meter.(*quota)
	if more := total - p.spent(); more > tiny {
		if p.tookAt = now; q != nil {
			q.take(now, more)
		}
	} else if q != nil {
		q.settle(now, -more, 0)
	}
	if q != nil {
		q.answered.add(now, max(0, settled-p.settled), q.horizon())
	}
	p.settled, p.inFlight, p.held = settled, total-settled, t.Held
	p.calls = int(b2f(p.inFlight > tiny))

	switch local := p.local.(type) {
	case *quota:
		p.hear(local, t, asked, now)
	case *slots:
		p.meter = &slots{ledger: &p.ledger, total: local.total}
	case *tokenBucket:
		b := *local
		if b.parts, b.level, b.levelAt = 1, b.burst, now; t.Ceiling != 0 {
			b.level, b.levelAt = t.Ceiling-total, now-t.CeilingAge.Seconds()
		}
		p.meter = &b
	}
	return p.meter != nil
}

// offer is what the fleet may lease now, and the ceiling that says so. If that is nothing, readyAt
// is when it may be more.
func (p *pool) offer(now seconds, d demand) (spare, ceiling float64, readyAt seconds) {
	if p.meter == nil {
		return 0, 0, now
	}
	if readyAt, _ = p.meter.readyAt(now, d); readyAt > now {
		return 0, 0, readyAt
	}
	switch m := p.meter.(type) {
	case *quota:
		// A bucket does not refill beyond its size while leases lie unspent.
		spare = (min(m.credit(now), m.size()-p.held*m.price.scale) - m.margin(d) - m.need(d) + m.cost(d)) / m.price.perUnit()
	case *slots:
		spare = m.open(d) - p.inFlight
	case *tokenBucket:
		spare = m.credit(now) - m.need(d) + d.cost
	}
	spare = max(spare, d.cost)
	return spare, p.spent() + spare + tiny, now
}

// refills reports that the pool gains steadily with time.
func (p *pool) refills() bool {
	q, ok := p.meter.(*quota)
	_, declared := p.meter.(*tokenBucket)
	return declared || ok && q.kind.steady()
}

// brief reports a window so short that a lease left to lapse would be lost to it.
func (p *pool) brief() bool {
	q, ok := p.meter.(*quota)
	return ok && !q.kind.steady() && q.period() < 2*leaseTime && q.size() < 16*leastBatch*q.price.scale
}

// spread keeps members from all asking for the same unit at the same moment. Units may pile up to a
// quarter of a bucket meanwhile. A large fleet spreads further, since one of many is never far behind.
func (p *pool) spread(others float64) seconds {
	var room, rate float64 // in calls
	switch m := p.meter.(type) {
	case *quota:
		if m.kind.steady() {
			room, rate = m.size()/m.price.scale/4, m.refilled(m.levelAt, m.levelAt+1)/m.price.scale
		}
	case *tokenBucket:
		room, rate = (m.burst-1)/4, m.rate
	}
	if rate <= 0 {
		return rand.Float64() * others / 1000
	}
	return rand.Float64() * max(min(others, room), (others-16)/20, 0) / rate
}

// alone splits a declared limit among the members while the store is away, and joins it again.
func (p *pool) alone(yes bool, now seconds, members int) {
	parts := 1.0
	if yes {
		parts = float64(members)
	}
	switch m := p.local.(type) {
	case *slots:
		m.parts = parts
	case *tokenBucket:
		if m.parts != parts {
			m.level, m.levelAt, m.parts = 0, now, parts
		}
	}
}

func (p *pool) reason() hooks.WaitReason {
	switch p.local.(type) {
	case *slots:
		return hooks.WaitConcurrency
	case *tokenBucket:
		return hooks.WaitDeclared
	}
	return hooks.WaitQuota
}
