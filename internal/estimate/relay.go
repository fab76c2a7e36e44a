package estimate

import (
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
)

// relayLapse is how long, in seconds, a relayed quota waits for another reading before it tries its
// last units. It is the longest that a member keeps news to itself while quota is scarce.
const relayLapse = 0.1

// NewestAt is when the call that brought the newest count was sent and answered.
func (q *Quota) NewestAt() (sent, heard moment.Seconds) { return q.newest.Sent, q.newest.Heard }

// Reading returns the newest count, with what relay knows of its window. relay may be nil.
func (q *Quota) Reading(relay *Relay) measure.Reading {
	s := &q.newest
	r := measure.Reading{
		Size: q.size(), Remaining: s.Remaining, Cost: s.Own, Included: s.Included.Lo, Window: s.Window, Refill: s.Refill,
		Took: s.Heard - s.Sent, Rejected: s.Rejected, Retry: max(0, s.RetryAt-s.Sent),
	}
	if s.HasReset {
		r.Told, r.Precision, r.Due = s.Told, s.Precision, max(0, q.cycle.SafeEnd-s.Sent)
		r.Reset, r.Left = [2]seconds{s.Reset.Lo - s.Sent, s.Reset.Hi - s.Sent}, [2]seconds{s.UntilReset.Lo, s.UntilReset.Hi}
		if relay != nil && s.Heard < relay.q.cycle.Reset.Lo {
			r.Supply, r.Due = max(0, relay.q.supply), max(r.Due, relay.q.cycle.SafeEnd-s.Sent)
		}
	}
	return r
}

// EmptyUntil is how long a window is empty by this process's own count, or long ago.
func (q *Quota) EmptyUntil(d Demand) moment.Seconds {
	if q.model != window || !q.newest.HasReset || q.recent.Lowest() >= q.cost(d) {
		return longAgo
	}
	return min(q.cycle.Reset.Lo, q.probeAt(q.cost(d)))
}

// plentifulShare is the fraction of a quota that leaves room for every member to spend a lease twice over.
const plentifulShare = 0.25

// Plentiful reports a count that would stay above plentifulShare with held spent.
func (q *Quota) Plentiful(held float64) bool {
	return q.seen() && q.recent.Lowest() > plentifulShare*q.size()+held*q.fallPerUnit()
}

// Uncounted is what has been sent that the server may not have counted.
func (q *Quota) Uncounted(now seconds) float64 {
	if q.model.steady() {
		return min(q.ledger.InFlight, max(0, q.sent.Since(now-measure.Transit)))
	}
	return q.ledger.InFlight
}

// A Relay follows a quota from readings that come second hand, and from the totals of all who spend it.
type Relay struct {
	q           *Quota
	mostMembers int // the most that have been in the totals at once
}

// NewRelay starts from what local has learned, and from the totals so far. Among neighbours, as the other
// members are while the store is lost, local can be sure of the wrong model, so its lead is kept small.
func NewRelay(local *Quota, totals measure.Ledger) *Relay {
	q := NewQuota(local.price.Source)
	q.ledger = totals
	q.secondHand, q.model, q.doubts, q.cycle.Period = true, local.model, local.doubts, local.cycle.Period
	if local.crowd.Present() {
		for m := range models {
			q.doubts[m] = min(q.doubts[m], shortfall)
		}
	}
	return &Relay{q: q}
}

// Follow takes in new totals.
func (r *Relay) Follow(now seconds, totals measure.Ledger) {
	q := r.q
	if more := totals.Spent() - q.ledger.Spent(); more > tiny {
		q.take(now, more)
	} else {
		q.settle(now, -more, 0)
	}
	q.answered.Add(now, max(0, totals.Settled-q.ledger.Settled), q.horizon())
	q.ledger = totals
}

// Hear takes in a reading whose call left at sent, or up to twice blur earlier. total is the most
// of the ledger that its count can include.
func (r *Relay) Hear(local *Quota, n *measure.Reading, now, sent, blur seconds, total float64) {
	q := r.q
	s := count{
		Sent: max(sent, q.newest.Sent), Heard: min(sent+n.Took, now), Size: n.Size, Remaining: n.Remaining, Own: n.Cost,
		Included: span{Lo: min(n.Included, total), Hi: total}, Window: n.Window, Refill: n.Refill,
		HasReset: n.Precision > 0, Told: n.Told, Precision: n.Precision, Rejected: n.Rejected,
		Reset: span{Lo: sent + n.Reset[0] - 2*blur, Hi: sent + n.Reset[1]}, UntilReset: span{Lo: n.Left[0], Hi: n.Left[1]},
	}
	s.CountedBy = s.Heard
	if n.Retry > 0 {
		s.RetryAt = sent + n.Retry
	}
	q.price.Adopt(local.price.Source)
	if q.price.Certain() {
		q.price.Borrow(&local.price, s.Used())
	}
	q.latency, q.cycle.Late = local.latency, q.cycle.Late || local.cycle.Late
	if q.evenlyRefilled(&s) {
		q.doubts[log] += shortfall
	}
	q.observe(&s, true)
	q.cycle.SafeEnd = max(q.cycle.SafeEnd, s.Sent+n.Due)
	q.resupply(&s, n.Supply)
}

// evenRateSpread is the ratio within which the bounds of a measured refill show it to be constant.
const evenRateSpread = 2

// evenlyRefilled reports a supposed log that would be better taken for a bucket. One process tells the
// two apart by when it spent, but a fleet's spending is dated too loosely, and over a second or two so
// are the resets. A log wins that tie and is then credited nothing, although its refill has been measured.
func (q *Quota) evenlyRefilled(c *count) bool {
	measured := q.rates[drip]
	// A real log that is spent in bursts comes back in bursts, and so leaves a window in little doubt.
	flowing := q.doubts[window] >= mostDoubt && measured.Hi < evenRateSpread*measured.Lo
	return flowing && q.model == log && q.plausible(bucket) && q.cycle.Brief(c)
}

// Rebase works the credit out afresh, after Follow and Hear. members is how many the totals are of.
//
// A newcomer's first call is in the server's count before it is in the totals, where it then looks like
// a unit that came back. So nothing is measured from a count that was taken before the fleet grew.
func (r *Relay) Rebase(now seconds, members int) {
	if members > r.mostMembers {
		r.mostMembers = members
		r.q.dropBaseline()
	}
	r.q.rebase(now)
}

// ReadyAt is when a call may go if nothing else is heard first.
func (r *Relay) ReadyAt(now seconds, d Demand) moment.Seconds {
	return r.q.Check(now, d).Until
}

// Spare is what may be spent now. A bucket does not refill beyond its size while held lies unspent.
func (r *Relay) Spare(now seconds, d Demand, held float64) float64 {
	q := r.q
	return (min(q.credit(now), q.size()-held*q.price.Scale) - q.margin(d) - q.need(d) + q.cost(d)) / q.fallPerUnit()
}

// Steady reports a quota that comes back steadily with time.
func (r *Relay) Steady() bool { return r.q.model.steady() }

// Period is the length of a window, or zero.
func (r *Relay) Period() moment.Seconds { return r.q.period() }

// Size is the whole quota, in the ledger's units.
func (r *Relay) Size() float64 { return r.q.size() / r.q.price.Scale }

// Rate is what a steady quota gains in a second, in the ledger's units.
func (r *Relay) Rate() float64 { return r.q.refilled(r.q.levelAt, r.q.levelAt+1) / r.q.price.Scale }

// resupply keeps the best bound on all that the fleet may have spent by the end of this window.
// Each count leaves the leases of its moment in doubt, but the count that opened the window had none.
func (q *Quota) resupply(s *count, told float64) {
	bounds := span{Lo: s.Remaining + s.Included.Lo*q.price.Scale, Hi: s.Remaining + s.Included.Hi*q.price.Scale}
	best := max(q.supply, told)
	switch {
	case q.price.Scale != 1:
		q.supply = 0 // Others' spending can pass for a weight, and a bound that rests on one would outlive it.
	case best <= bounds.Hi+tiny && !q.crowd.Present() && q.price.Certain():
		q.supply = max(best, bounds.Lo)
	default:
		q.supply = bounds.Lo
	}
}

// relayed is the credit of a quota whose counts come second hand, with most calls bringing none.
func (q *Quota) relayed() (credit, optimistic float64) {
	s := &q.newest
	included := s.Included.Lo
	if q.price.Certain() {
		included = max(included, (q.supply-s.Remaining)/q.price.Scale)
	}
	credit = s.Remaining - max(0, q.ledger.Spent()-included)*q.fallPerUnit()
	// The last units are in doubt only if the window's opening was missed, or it may be a bucket.
	if q.cycle.Passed > 0 && !q.plausible(bucket) {
		return credit, longAgo
	}
	return credit, s.Remaining - max(0, q.ledger.Spent()-s.Included.Hi)*q.price.Scale
}
