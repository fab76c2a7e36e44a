package estimate

import (
	"math"

	"github.com/headroom/headroom/internal/measure"
)

// repeats reports a count that the models cannot tell from the newest that they were judged on, so that it
// says only how much is left. It came within a millisecond, which is the finest step that a reset is written
// in, and has the same reset. And it is lower, but by a very small part of what remains.
//
// In a brief window every count is needed to see a reset pass, and with uncertain costs to price them.
func (q *Quota) repeats(claim Claim, o *measure.Observation) bool {
	last := &q.newest
	if o.Heard-last.Heard >= measure.Millisecond || q.cycle.Period <= measure.BriefPeriod || !q.price.Certain() || q.price.Guessing() {
		return false
	}
	if o.Throttled || o.MaybeFree || !claim.Taken || o.Cost != claim.Cost || q.sizeStated && o.Size != last.Size {
		return false
	}
	fall := last.Remaining - o.Remaining
	return fall > 0 && fall < rateTolerance*o.Remaining && math.Abs(measure.Positive(o.ResetIn)-last.Told) < resetJitter
}

// noteRepeat ends the call that brought such a count.
func (q *Quota) noteRepeat(claim Claim, o *measure.Observation) {
	q.ledger.Close(claim.Cost, claim.Cost)
	q.answered.Add(o.CountedBy, claim.Cost, q.cycle.Period)
	q.recent.Add(o.Sent, o.Heard, o.Remaining)
	q.optimisticCredit = q.recent.Lowest()
	q.rebase(o.Heard)
}
