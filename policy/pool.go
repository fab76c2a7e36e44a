package policy

import (
	"encoding/json"
	"math/rand/v2"
	"time"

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

// A reading is a count that this pacer saw.
type reading struct {
	sighting
	epoch string // in which included.lo holds for the whole fleet, or empty
	fresh bool
}

// A note is a reading as the store carries it. Moments are seconds after the call was sent.
type note struct {
	Size      float64    `json:"size"`
	Remaining float64    `json:"remaining"`
	Cost      float64    `json:"cost"`
	Included  float64    `json:"included"`
	Supply    float64    `json:"supply,omitempty"`
	Window    seconds    `json:"window,omitempty"`
	Refill    float64    `json:"refill,omitempty"`
	Took      seconds    `json:"took"`
	Told      seconds    `json:"told,omitempty"`
	Precision seconds    `json:"precision,omitempty"`
	Reset     [2]seconds `json:"reset,omitzero"`
	Left      [2]seconds `json:"left,omitzero"`
	Due       seconds    `json:"due,omitempty"`
	Rejected  bool       `json:"rejected,omitempty"`
	Retry     seconds    `json:"retry,omitempty"`
}

// note writes a reading for the fleet. A call that left before the store was heard from cannot say
// how much of the fleet's spending its count includes, so it is only better than no note at all.
func (p *pool) note(r *reading, epoch string, now seconds) (string, time.Duration) {
	local, ok := p.local.(*quota)
	if !ok || !r.fresh || epoch == "" {
		return "", 0
	}
	r.fresh = false
	n := note{
		Size: local.size(), Remaining: r.remaining, Cost: r.own, Window: r.window, Refill: r.refill,
		Took: r.heard - r.sent, Rejected: r.rejected, Retry: max(0, r.retryAt-r.sent),
	}
	if r.epoch == epoch {
		n.Included = r.included.lo
	} else if p.noted {
		return "", 0
	}
	if r.hasReset {
		n.Told, n.Precision, n.Due = r.told, r.precision, max(0, local.cycle.safeEnd-r.sent)
		n.Reset, n.Left = [2]seconds{r.reset.lo - r.sent, r.reset.hi - r.sent}, [2]seconds{r.left.lo, r.left.hi}
		if q, ok := p.meter.(*quota); ok && r.heard < q.cycle.reset.lo {
			n.Supply, n.Due = max(0, q.supply), max(n.Due, q.cycle.safeEnd-r.sent)
		}
	}
	text, _ := json.Marshal(n)
	return string(text), duration(now - r.sent)
}

// sighting reads a note that the store gave between asked and now.
func (n *note) sighting(t *Tally, asked, now seconds) sighting {
	sent, blur := now-t.NoteAge.Seconds(), now-asked
	s := sighting{
		sent: sent, heard: min(sent+n.Took, now), size: n.Size, remaining: n.Remaining, own: n.Cost,
		included: span{min(n.Included, t.NoteTotal), t.NoteTotal}, window: n.Window, refill: n.Refill,
		hasReset: n.Precision > 0, told: n.Told, precision: n.Precision, rejected: n.Rejected,
		reset: span{sent + n.Reset[0] - 2*blur, sent + n.Reset[1]}, left: span{n.Left[0], n.Left[1]},
	}
	if s.counted = s.heard; n.Retry > 0 {
		s.retryAt = sent + n.Retry
	}
	return s
}

func (n *note) valid() bool {
	return n.Size > 0 && n.Remaining >= 0 && n.Cost >= 0 && n.Took >= 0 && n.Window >= 0 && n.Refill >= 0 &&
		n.Told >= 0 && n.Reset[0] <= n.Reset[1] && (n.Precision == 0 || n.Left[1] > 0)
}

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

func (p *pool) hear(local *quota, t *Tally, asked, now seconds) {
	q, _ := p.meter.(*quota)
	var n note
	if t.Note != p.lastNote && json.Unmarshal([]byte(t.Note), &n) == nil && n.valid() {
		if p.lastNote = t.Note; q == nil {
			q = newQuota(&p.ledger, local.price.source)
			q.secondHand, q.kind, q.doubts, q.cycle.period = true, local.kind, local.doubts, local.cycle.period
			if q.price.certain() {
				q.price.scale, q.price.most, q.price.divisor = local.price.scale, local.price.most, local.price.divisor
			}
			p.meter = q
		}
		s := n.sighting(t, asked, now)
		s.sent = max(s.sent, q.newest.sent) // the store keeps only newer notes
		q.price.adopt(local.price.source)
		q.latency, q.cycle.late = local.latency, q.cycle.late || local.cycle.late
		q.observe(&s, true)
		q.cycle.safeEnd = max(q.cycle.safeEnd, s.sent+n.Due)
		q.resupply(&s, n.Supply)
	}
	if q != nil {
		q.rebase(now)
	}
}

// resupply keeps the best bound on all that the fleet may have spent by the end of this window.
// Each count leaves the leases of its moment in doubt, but the count that opened the window had none.
func (q *quota) resupply(s *sighting, told float64) {
	bounds := span{s.remaining + s.included.lo*q.price.scale, s.remaining + s.included.hi*q.price.scale}
	best := max(q.supply, told)
	if q.supply = bounds.lo; best <= bounds.hi+tiny && !q.price.crowded() && q.price.certain() {
		q.supply = max(best, bounds.lo)
	}
}

// relayed is the credit of a quota whose counts come second hand, with most calls bringing none.
func (q *quota) relayed() float64 {
	s := &q.newest
	included := s.included.lo
	if q.price.certain() {
		included = max(included, (q.supply-s.remaining)/q.price.scale)
	}
	return s.remaining - max(0, q.spent()-included)*q.price.perUnit()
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

// spread keeps members from all asking for the same unit at the same moment.
func (p *pool) spread(others float64) seconds {
	longest := others / 1000
	switch m := p.meter.(type) {
	case *quota:
		if rate := m.refilled(m.levelAt, m.levelAt+1); m.kind.steady() && rate > 0 {
			longest = min(others*m.price.scale, m.size()/4) / rate
		}
	case *tokenBucket:
		longest = min(others, (m.burst-1)/4) / m.rate
	}
	return rand.Float64() * max(longest, 0)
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
