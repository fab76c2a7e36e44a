package estimate

import "github.com/headroom/headroom/internal/measure"

// A Quota follows one limit that a server reports. It is not safe for concurrent use.
type Quota struct {
	// What we have spent.
	ledger      measure.Ledger
	answered    measure.Trail // by when it was counted at the latest
	sent        measure.Trail // by when it was sent
	unconfirmed float64       // all that was booked for calls that brought no count, and may not have been charged
	price       measure.Price
	crowd       measure.Crowd
	latency     measure.Latency

	// What the server has said.
	newest     count // of the call sent last
	recent     measure.RecentCounts
	sizeStated bool
	highest    float64 // the most that it has shown: a bucket may hold less than its quota
	rejections int     // of probes, in a row
	retryAt    seconds // when it said to come back, or zero

	rejectedAt          seconds // when it last rejected a call, or zero
	blank, contradicted int     // see checkBlank

	// What has been learned of the refill.
	model    model
	doubts   doubts
	rates    [models]span // units a second, for drip, bucket and gcra
	rate     float64      // the lowest of those among the models not in doubt
	cycle    measure.Cycle
	run      measure.Run
	baseline count // the start of the stretch being measured; it was heard never if there is none

	level            float64 // the credit at levelAt
	levelAt          seconds
	optimisticCredit float64 // the credit if every call in flight at the last count was already in it
	wanted           float64 // the credit that the last call to be held needed

	secondHand bool    // the ledger and the counts are a [Relay]'s
	supply     float64 // see resupply
}

// sentHorizon is how far back, in seconds, the times of sending are kept: beyond the time that most
// answers take, in steps well under measure.Transit.
const sentHorizon = 16

// NewQuota returns a quota of which no count has been seen, and whose calls' costs come from source.
func NewQuota(source measure.Source) *Quota {
	return &Quota{
		ledger: measure.NewLedger(), price: measure.NewPrice(source), cycle: measure.NewCycle(),
		newest: count{Sent: longAgo}, baseline: count{Heard: never},
	}
}

func (q *Quota) size() float64         { return q.newest.Size }
func (q *Quota) seen() bool            { return len(q.recent) > 0 }
func (q *Quota) cost(d Demand) float64 { return d.Cost * q.price.Scale }

// horizon is how far back our own spending can matter.
func (q *Quota) horizon() seconds {
	if q.cycle.Period == 0 {
		return sentHorizon
	}
	return max(q.cycle.Period, 1)
}

// oursSince is the most of our spending that the server can have counted after a moment.
func (q *Quota) oursSince(at seconds) float64 { return q.answered.Since(at) + q.ledger.InFlight }

// Ledger returns our spending on q.
func (q *Quota) Ledger() measure.Ledger { return q.ledger }

// A Claim is what a call took from a quota when it left.
type Claim struct {
	// Taken is false for a call that was not known to draw on the quota.
	Taken bool
	// SettledBefore is the ledger's settled total at that moment.
	Cost, SettledBefore float64
}

// Take spends for a call that is leaving.
func (q *Quota) Take(now seconds, cost float64) Claim {
	q.take(now, cost)
	q.ledger.Open(now, cost)
	return Claim{Taken: true, Cost: cost, SettledBefore: q.ledger.Settled}
}

func (q *Quota) take(now seconds, cost float64) {
	q.sent.Add(now, cost, sentHorizon)
	q.level, q.levelAt = q.credit(now)-cost*q.fallPerUnit(), now
	q.optimisticCredit -= cost * q.price.Scale
}

// Refund ends a call that brought no count and was not charged.
func (q *Quota) Refund(now seconds, claim Claim) { q.release(now, claim, 0) }

// Presume ends a call that brought no count. It is presumed to have been charged, until a count says.
func (q *Quota) Presume(now seconds, claim Claim) {
	if claim.Taken {
		q.unconfirmed += claim.Cost
	}
	q.release(now, claim, claim.Cost)
}

// ObserveAtLeast ends a call whose response had no count, but shows that at least left remains.
func (q *Quota) ObserveAtLeast(now, sent seconds, claim Claim, left float64) {
	q.recent.Add(sent, now, left+claim.Cost*q.price.Scale)
	q.release(now, claim, claim.Cost)
}

func (q *Quota) release(now seconds, claim Claim, charged float64) {
	if claim.Taken {
		q.ledger.Close(claim.Cost, charged)
		q.settle(now, claim.Cost, charged)
	}
}

// settle follows the ledger's closing of a call that brought no count.
func (q *Quota) settle(now seconds, expected, charged float64) {
	q.answered.Add(now, charged, q.horizon())
	q.sent.Add(now, charged-expected, sentHorizon)
	q.recent.Deduct(charged * q.price.Scale)
	q.optimisticCredit += (expected - charged) * q.price.Scale
	if q.seen() {
		q.rebase(now)
	}
}

// A Verdict is what a quota makes of a response.
type Verdict struct {
	// Refused reports that this quota rejected the call for want of credit.
	Refused bool
	// Oversized reports a rejected call that costs more than the whole quota.
	Oversized bool
	// Worsened reports that earlier forecasts may have been too early.
	Worsened bool
}

// Observe ends a call with the server's own figures.
func (q *Quota) Observe(claim Claim, o *measure.Observation) Verdict {
	if q.price.Adopt(o.Source) {
		q.crowd = measure.Crowd{}
	}
	q.sizeStated = o.Size > 0 && o.Size != o.Refill // a rate given as a size says nothing of the burst
	if q.repeats(claim, o) {
		q.noteRepeat(claim, o)
		return Verdict{}
	}
	if o.Throttled && q.sizeStated && q.seen() && o.Cost > q.maxCost() {
		q.Refund(o.Heard, claim)
		return Verdict{Oversized: true}
	}
	c := q.place(claim, o)
	if o.Throttled && !q.disbelieved() && q.tooLowFor(o.Cost, &c) {
		c.Rejected, c.RetryAt = true, o.RetryAt
	}
	return q.book(claim, &c)
}

// ObserveRejection ends a call that was throttled with no count. If q was known to be spent, that is
// taken for a count of zero.
func (q *Quota) ObserveRejection(now, sent, retryAt seconds, claim Claim) Verdict {
	if !claim.Taken || !q.seen() || q.disbelieved() || q.optimisticCredit+q.ledger.InFlight*q.price.Scale >= claim.Cost*q.price.Scale {
		q.Refund(now, claim)
		return Verdict{}
	}
	c := q.newest
	c.Sent, c.CountedBy, c.Heard = sent, now, now
	c.Remaining, c.Own, c.Rejected, c.RetryAt = 0, 0, true, retryAt
	c.Included = q.included(claim, &c)
	c.MeasureUntilReset()
	return q.book(claim, &c)
}

// book closes a call in the ledger, and takes in its count.
func (q *Quota) book(claim Claim, c *count) Verdict {
	if !claim.Taken {
		// Until now this call looked like a neighbour's.
		claim.Cost = 0
		q.crowd.Dismiss()
		q.ledger.Open(q.ledger.TookAt, 0)
	}
	q.ledger.Close(claim.Cost, c.Own)
	q.sent.Add(c.Heard, c.Own-claim.Cost, sentHorizon)
	if c.Own > claim.Cost {
		q.dropBaseline() // counts taken meanwhile were read against too low a cost
	}
	if !c.Rejected {
		q.latency.Add(c.Heard - c.Sent)
	}
	model, hadRate := q.model, q.rate > 0
	q.observe(c, q.sizeStated)
	return Verdict{Refused: c.Rejected, Worsened: c.Rejected || model != q.model || hadRate != (q.rate > 0)}
}

// observe takes in a count whose call the ledger has closed.
func (q *Quota) observe(c *count, sizeStated bool) {
	if !sizeStated {
		c.Size = q.size()
	}
	c.Size, c.Unconfirmed = max(c.Size, c.Remaining+c.Own), q.unconfirmed
	q.discountService(c)
	if !q.secondHand {
		q.answered.Add(c.CountedBy, c.Own, max(q.horizon(), c.Told, c.Window))
	}
	if !q.ofAnEndedWindow(c) {
		q.learn(c, sizeStated)
		q.recent.Add(c.Sent, c.Heard, c.Remaining)
		q.followRejections(c)
		q.optimisticCredit = q.recent.Lowest()
	}
	q.rebase(c.Heard)
}

func (q *Quota) followRejections(c *count) {
	newest, alone := c.Sent >= q.newest.Sent, q.ledger.Calls == 0
	if !c.Rejected {
		if newest {
			q.rejections, q.retryAt = 0, 0
		}
		return
	}
	q.retryAt, q.rejectedAt = max(q.retryAt, c.RetryAt), c.Heard
	if newest && alone {
		q.rejections++
	}
	if cy := &q.cycle; cy.Trusted() && (!alone || c.Sent < cy.Reset.Lo) {
		// This was no probe, so the credit was wrong. It is distrusted for twice as long each time.
		cy.Distrust = max(1, 2*cy.Distrust)
		cy.DistrustedUntil = cy.Passed + cy.Distrust
	}
}

func (q *Quota) maxCost() float64 { return max(q.size(), 1) / q.price.Scale }

// A Summary describes a quota.
type Summary struct {
	// Size is the whole quota. Unless SizeStated, it is only the most that has been seen.
	Size       float64
	SizeStated bool
	// Remaining is the lowest recent count. MaxCost is the cost of a call that takes all of Size.
	Remaining, MaxCost float64
	// Model names the way in which the quota comes back.
	Model string
	// Reset is when the server said that the quota resets, or zero. ResetDue is when that has passed
	// for certain, or long ago.
	Reset, ResetDue seconds
	// Resets counts the resets that have passed.
	Resets int
}

// Summary describes q.
func (q *Quota) Summary() Summary {
	s := Summary{
		Size: q.size(), SizeStated: q.sizeStated, MaxCost: q.maxCost(),
		Model: q.model.String(), ResetDue: q.dueAt(), Resets: q.cycle.Passed,
	}
	if q.seen() {
		s.Remaining = measure.Positive(q.recent.Lowest())
	}
	if q.newest.HasReset {
		s.Reset = q.cycle.Reset.Hi
	}
	return s
}
