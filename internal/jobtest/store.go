package jobtest

import (
	"crypto/rand"
	"errors"
	random "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/policy"
)

// memoryStore is a policy.Store that works on a fake clock.
type memoryStore struct {
	mu       sync.Mutex
	latency  time.Duration
	jitter   float64 // the fraction by which each leg of a trip may be longer or shorter
	down     bool
	steps    atomic.Int64
	records  map[string]*record
	paused   []string
	watchers []func(string, time.Duration)
}

type record struct {
	policy.Tally
	entries           map[string]entry
	ceilingAt, noteAt time.Time
}

type entry struct {
	used, inFlight, held float64
	at                   time.Time
}

var errStoreDown = errors.New("the store is down")

func newMemoryStore() *memoryStore {
	return &memoryStore{latency: time.Millisecond, records: map[string]*record{}}
}

func newUnevenStore(latency time.Duration) *memoryStore {
	m := newMemoryStore()
	m.latency, m.jitter = latency, 0.3
	return m
}

func (m *memoryStore) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *memoryStore) fail(fault StoreFault) {
	m.set(func() {
		switch fault {
		case StoreDown:
			m.down = true
		case StoreSlow:
			m.latency = 2 * time.Second
		case StoreFlushed:
			clear(m.records)
		}
	})
}

func (m *memoryStore) mend() {
	m.set(func() { m.down, m.latency = false, time.Millisecond })
}

// remotely runs f in the store after one trip, and done after another.
func (m *memoryStore) remotely(f func(), done func(error)) {
	m.mu.Lock()
	leg := func() time.Duration {
		return time.Duration(float64(m.latency/2) * (1 + m.jitter*(2*random.Float64()-1)))
	}
	out, back := leg(), leg()
	m.mu.Unlock()
	time.AfterFunc(out, func() {
		err := errStoreDown
		m.set(func() {
			if !m.down {
				f()
				err = nil
			}
		})
		time.AfterFunc(back, func() { done(err) })
	})
}

func (m *memoryStore) Step(s policy.Step, done func(policy.Tally, error)) {
	var tally policy.Tally
	m.remotely(func() { tally = m.apply(s) }, func(err error) { done(tally, err) })
}

func (m *memoryStore) apply(s policy.Step) policy.Tally {
	m.steps.Add(1)
	r, now := m.records[s.Key], time.Now()
	if r == nil {
		r = &record{Epoch: rand.Text(), entries: map[string]entry{}}
		m.records[s.Key] = r
	}
	for member, e := range r.entries {
		if now.Sub(e.at) > policy.LeaseTime {
			r.InFlight, r.Held = r.InFlight-e.inFlight, r.Held-e.held
			delete(r.entries, member)
		}
	}
	e, ok := r.entries[s.Member]
	if !ok {
		e.used = s.Known
	}
	r.Used, r.InFlight, r.Held = r.Used+s.Used-e.used, r.InFlight+s.InFlight-e.inFlight, r.Held+s.Held-e.held
	if at := now.Add(-s.NoteAge); s.Epoch == r.Epoch && s.Note != "" && !at.Before(r.noteAt) {
		r.Note, r.noteAt, r.NoteTotal = s.Note, at, r.Used+r.Held
	}
	r.Granted = min(s.Want, s.Ceiling-r.Used-r.Held)
	if s.Epoch != r.Epoch || r.Granted < s.Least || r.Granted <= 0 {
		r.Granted = 0
	} else {
		r.Held, r.Ceiling, r.ceilingAt = r.Held+r.Granted, s.Ceiling, now
	}
	r.entries[s.Member] = entry{s.Used, s.InFlight, s.Held + r.Granted, now}
	r.Members = len(r.entries)
	if r.Ceiling != 0 {
		r.CeilingAge = now.Sub(r.ceilingAt)
	}
	if r.Note != "" {
		r.NoteAge = now.Sub(r.noteAt)
	}
	return r.Tally
}

func (m *memoryStore) Pause(keys []string, d time.Duration, done func(error)) {
	var watchers []func(string, time.Duration)
	m.remotely(func() { watchers, m.paused = m.watchers, append(m.paused, keys...) }, func(err error) {
		for _, paused := range watchers {
			for _, key := range keys {
				paused(key, d)
			}
		}
		done(err)
	})
}

func (m *memoryStore) Watch(paused func(string, time.Duration)) {
	m.set(func() { m.watchers = append(m.watchers, paused) })
}
