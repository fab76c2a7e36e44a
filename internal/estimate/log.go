package estimate

import "github.com/headroom/headroom/internal/measure"

// A log gives each unit back one period after it was spent, and its reset is that of the oldest
// unit. It credits our own spending, as that turns a period old.

const (
	// slowTrips is how many usual round trips before its answer a call may have been counted.
	slowTrips = 2
	// costlyTrip is the part of a period from which waiting for each probe's answer loses a third of the pace.
	costlyTrip = 0.5
)

// judgeLog returns the evidence that the quota is not a log. It checks the count against our own
// spending of the last period, which in a log is all of it, apart from what strangers spent.
func (q *Quota) judgeLog(ch *change) float64 {
	cy, p, doubt := &q.cycle, &q.price, ch.judgeFixedReset()+ch.judgeEarlyGain()
	if cy.Period == 0 || !ch.measured {
		return doubt
	}
	// Our units that were counted after this are surely still in the log.
	young := ch.Heard - cy.Period + slowTrips*q.latency.Usual() + q.horizon()/measure.TrailGrid
	if ch.Absolute && ch.Window == 0 && cy.Period > ch.Precision {
		young += ch.Precision // the period may have been rounded up
	}
	least := measure.Positive(q.answered.Since(young)-(q.ledger.Settled-ch.Included.Lo)) * p.Scale
	most := q.oursSince(ch.Sent - cy.Period - ch.Precision)
	switch {
	case least >= ch.Used()+1 && p.Certain() && !q.secondHand: // a relay's spending is dated too loosely
		doubt += contradiction
	case p.Exceeds(ch.Used()-cy.Strangers, most):
		doubt += shortfall
		cy.Strangers = never
	}
	cy.Strangers = span{Lo: 0, Hi: cy.Strangers}.Clamp(ch.Used() - least)
	if !ch.HasReset {
		cy.Strangers = 0 // with the period only inferred as well, strangers could explain any count
	}
	return doubt
}

// spentBefore is the moment up to which our spending must have come back for so many units to be left.
func (q *Quota) spentBefore(left float64) seconds {
	return q.answered.Within((q.size()-left)/q.price.Scale - q.ledger.InFlight)
}

// expiryAt is when enough of our own spending is a whole period old to leave want, or never. That is
// how a log refills. It is safe for a window too, where it saves the wait for a probe's answer, or for
// a reset that was rounded up.
func (q *Quota) expiryAt(want float64) seconds {
	cy, period, roundsUp := &q.cycle, q.period(), q.roundsUp()
	worthwhile := q.model == log || roundsUp && cy.SafeEnd == longAgo || q.latency.Usual() > cheapShare*period
	// Any other model may take longer than the period, as we know it, to give everything back.
	noRival := q.doubts[drip] > 0 && !q.plausible(counter) && (q.model == window || !q.plausible(bucket) && !q.plausible(gcra))
	trusted := cy.Trusted() && period > 0 && !q.crowd.Present() && q.price.Source != measure.Estimated
	slow := q.latency.Usual() > max(costlyTrip*period, measure.Transit) // and so worth that risk
	if !worthwhile || !trusted || !noRival && !slow {
		return never
	}
	if cy.Late && q.newest.Window == 0 {
		period += q.newest.Precision
	}
	at := q.spentBefore(want+cy.Strangers) + period - q.headStart()
	if q.model == window && !roundsUp {
		return max(at, q.dueAt())
	}
	return at
}
