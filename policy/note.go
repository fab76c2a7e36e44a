package policy

import (
	"encoding/json"
	"time"
)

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

func (p *pool) hear(local *quota, t *Tally, asked, now seconds) {
	q, _ := p.meter.(*quota)
	var n note
	if t.Note != p.lastNote && json.Unmarshal([]byte(t.Note), &n) == nil && n.valid() {
		if p.lastNote = t.Note; q == nil {
			q = newQuota(&p.ledger, local.price.source)
			q.secondHand, q.kind, q.doubts, q.cycle.period = true, local.kind, local.doubts, local.cycle.period
			p.meter = q
		}
		s := n.sighting(t, asked, now)
		s.sent = max(s.sent, q.newest.sent) // the store keeps only newer notes
		q.price.adopt(local.price.source)
		if q.price.certain() {
			// Notes are too few to show a weight, so that comes from this member's own counts.
			q.price.scale, q.price.most, q.price.divisor = local.price.scale, 1, 1
		}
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
