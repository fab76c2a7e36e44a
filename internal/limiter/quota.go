package limiter

import (
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/estimate"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
)

// A Quota is a limit that the server reports. Package estimate does its arithmetic.
type Quota struct{ estimate *estimate.Quota }

// NewQuota returns a quota whose calls' costs come from source.
func NewQuota(source measure.Source) *Quota { return &Quota{estimate.NewQuota(source)} }

// Estimate returns the estimate behind q.
func (q *Quota) Estimate() *estimate.Quota { return q.estimate }

// Ledger returns our spending on q.
func (q *Quota) Ledger() measure.Ledger { return q.estimate.Ledger() }

// Check implements [Limiter].
func (q *Quota) Check(now seconds, d *Demand) Hold {
	hold := q.estimate.Check(now, estimate.Demand{Cost: d.Cost, Reserve: d.Reserve})
	switch {
	case hold.Until <= now:
		return Hold{}
	case hold.Learning:
		return Hold{Until: hold.Until, Reason: hooks.WaitLearning, Guess: hold.Guess}
	}
	return Hold{Until: hold.Until, Reason: hooks.WaitQuota, Guess: hold.Guess}
}

// Forecast implements [Limiter].
func (q *Quota) Forecast(now seconds, d *Demand, ahead float64) moment.Seconds {
	asked := estimate.Demand{Cost: d.Cost, Reserve: d.Reserve}
	if d.Likely {
		return q.estimate.Expect(now, asked, ahead)
	}
	return q.estimate.Forecast(now, asked, ahead)
}

// Take implements [Limiter].
func (q *Quota) Take(now seconds, c *Claim) {
	c.Taken, c.SettledBefore = true, q.estimate.Take(now, c.Cost).SettledBefore
}

// Settle implements [Limiter].
func (q *Quota) Settle(now seconds, c *Claim, o *Outcome) (f Finding) {
	claim := c.onQuota()
	var verdict estimate.Verdict
	switch {
	case o.Result == Misrouted:
		q.estimate.Forgive()
		q.estimate.Refund(now, claim)
	case o.Count != nil:
		var observed measure.Observation
		o.observe(&observed, now)
		verdict = q.estimate.Observe(claim, &observed)
	case o.Result == Throttled:
		verdict = q.estimate.ObserveRejection(now, o.Sent, o.RetryAt, claim)
	case o.AtLeast > 0:
		q.estimate.ObserveAtLeast(now, o.Sent, claim, o.AtLeast)
	case o.mayBeCharged():
		q.estimate.Presume(now, claim)
	default:
		q.estimate.Refund(now, claim)
	}
	f.Explains, f.Pause, f.Worsened = verdict.Refused || verdict.Oversized, verdict.Refused, verdict.Worsened
	return f
}

// Compare implements [Limiter].
func (q *Quota) Compare(now seconds, c *Claim, o *Outcome) Match {
	var observed measure.Observation
	o.observe(&observed, now)
	switch {
	case q.estimate.Overflows(c.onQuota(), &observed):
		return Impossible
	case q.estimate.Fits(c.onQuota(), &observed):
		return Likely
	}
	return Unlikely
}

// State implements [Limiter].
func (q *Quota) State(seconds) State {
	s := q.estimate.Summary()
	state := State{
		Kind: s.Model, Size: parse.Unknown, Remaining: s.Remaining, MostSeen: s.Size,
		Refill: q.estimate.Refill(), Reset: s.Reset, ResetDue: s.ResetDue, Resets: s.Resets, InFlight: q.Ledger().Calls,
	}
	if s.SizeStated {
		state.Size, state.MaxCost = s.Size, s.MaxCost
	}
	return state
}

func (c *Claim) onQuota() estimate.Claim {
	return estimate.Claim{Taken: c.Taken, Cost: c.Cost, SettledBefore: c.SettledBefore}
}

// mayBeCharged reports whether the server may have counted the attempt.
func (o *Outcome) mayBeCharged() bool {
	return o.Result != Throttled && o.Result != Withdrawn && !o.NeverSent
}

// observe fills in what an outcome with a count says about the quota.
func (o *Outcome) observe(to *measure.Observation, now seconds) {
	c := o.Count
	to.Sent, to.Heard, to.CountedBy = o.Sent, now, c.CountedBy
	to.Size, to.Remaining = c.Quota, c.Remaining
	to.Window, to.Refill = moment.Of(max(0, c.Window)), c.Refill
	to.ResetIn, to.Precision = moment.Of(c.Reset), moment.Of(c.Precision)
	to.ResetAt, to.Clock = c.ResetAt, c.Clock
	to.Cost, to.Source, to.MaybeFree = c.Charged, c.Source, c.NotModified
	to.Throttled, to.RetryAt = o.Result == Throttled, o.RetryAt
}
