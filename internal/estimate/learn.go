package estimate

import "github.com/headroom/headroom/internal/measure"

const (
	// leastStretch is how many units we must have spent before the count's fall is compared with them.
	// Over fewer, one unit of rounding looks like a neighbour.
	leastStretch = 8
	// mostUncertain is the part of that spending which may be in doubt, from calls that were in flight.
	mostUncertain = 1.0 / 3
)

// A change is a count together with what has happened since earlier ones. The models are judged on it.
type change struct {
	*count
	move       resetMove
	overfull   bool    // see [measure.Run.Extend]
	endedSpent float64 // if the reset has passed: the least that all callers spent in the window that it ended

	// The rest is set only if the call left after the baseline was heard.
	measured bool
	ours     span    // our spending since the baseline, in our units
	gain     span    // what came back since then, net of what others spent
	early    bool    // something came back before the baseline's reset
	partly   bool    // something came back, but not all that was spent before the baseline
	rate     float64 // the steady refill that the gain proves
}

func (q *Quota) dropBaseline() { q.baseline.Heard = never }

// learn updates the price and the newest count, and has the count weighed.
func (q *Quota) learn(c *count, sizeStated bool) {
	newest := c.Sent >= q.newest.Sent
	dripping := q.doubts[window] > 0 || q.plausible(counter) && c.Heard >= q.cycle.Reset.Lo
	rescaled := q.price.See(c, sizeStated, dripping)
	if rescaled || !q.seen() || newest && c.Size != q.size() {
		q.dropBaseline()
		q.rates = [models]span{drip: {Lo: 0, Hi: never}, bucket: {Lo: 0, Hi: never}, gcra: {Lo: 0, Hi: never}}
	}
	if q.baseline.Heard == never {
		q.baseline = *c
		q.baseline.Heard = max(c.Heard, c.Sent+tiny)
	}
	q.highest = min(c.Size, max(q.highest, c.Remaining+c.Own*q.price.Scale+q.price.Rounding()))
	q.checkBlank(c)
	if newest {
		q.newest = *c
	}
	q.weigh(c)
}

// weigh judges every model on a count, and updates the rates that follow.
func (q *Quota) weigh(c *count) {
	ch := change{count: c}
	q.measure(&ch)
	if q.cycle.Period <= measure.BriefPeriod && c.Precision != measure.Millisecond && q.price.Certain() && !q.secondHand {
		ch.overfull = q.run.Extend(c, q.price.Scale)
	}
	if c.HasReset {
		q.followReset(&ch)
	} else {
		q.inferReset(&ch)
	}
	evidence := doubts{
		window: q.judgeWindow(&ch), log: q.judgeLog(&ch), drip: q.judgeDrip(&ch),
		counter: q.judgeCounter(&ch), bucket: q.judgeBucket(&ch), gcra: q.judgeGCRA(c),
	}
	if c.Refill > 0 && !q.seen() {
		// The server says that the quota comes back steadily.
		evidence[window], evidence[log], evidence[counter] = contradiction, contradiction, contradiction
	}
	short := q.judgePromises(&ch, &evidence)
	if ch.measured {
		q.measureRate(&ch, short[drip])
	}
	q.choose(c, &evidence)
	if ch.measured && q.endStretch(&ch, short[q.model]) {
		q.baseline = *c
	}
	if ch.move != outdated {
		q.tallyWindow(c)
	}
}

// measure compares the count of a new change with the baseline.
func (q *Quota) measure(ch *change) {
	c, base, scale := ch.count, &q.baseline, q.price.Scale
	if c.Sent < base.Heard {
		return
	}
	unconfirmed := c.Unconfirmed - base.Unconfirmed
	ours := span{Lo: measure.Positive(c.Included.Lo - base.Included.Hi - unconfirmed), Hi: c.Included.Hi - base.Included.Lo}
	rise := c.Remaining - base.Remaining
	gain := span{Lo: rise + ours.Lo*scale, Hi: rise + ours.Hi*scale}
	if !q.price.Certain() {
		gain = span{Lo: rise - q.price.Rounding(), Hi: rise + q.price.Rounding() + measure.CostError*ours.Hi*scale}
	}
	ch.measured, ch.ours, ch.gain = true, ours, gain
	if gain.Lo < 1 {
		return
	}
	// Calls that turn out to be free look like a gain, so it counts as early only beyond what remained.
	beyondFree := rise > 0 || ours.Lo*scale > base.Remaining
	ch.early = beyondFree && base.HasReset && c.Heard < base.Reset.Lo
	ch.partly = beyondFree && q.price.Exceeds(c.Used(), ours.Hi)
	ch.rate = (gain.Lo - 1) / max(c.CountedBy-base.Sent, tiny)
}

// judgePromises doubts each model that promised more than came back, and reports which those are.
func (q *Quota) judgePromises(ch *change, evidence *doubts) (short [models]bool) {
	if !ch.measured {
		return short
	}
	stretch := span{Lo: q.baseline.Arrived(), Hi: ch.Sent}
	owed := span{Lo: 0, Hi: q.baseline.Used() - 1} // no more comes back than was spent
	for m := range models {
		promised := 0.0
		if m.steady() && q.possible(m, ch.count) {
			promised = owed.Clamp(q.refillAs(m, ch.count, stretch))
		}
		short[m] = promised-ch.gain.Hi >= 1-tiny
		switch {
		case !short[m]:
		case ch.Rejected:
			evidence[m] += contradiction
		case m == q.model && q.crowd.Present():
			// A known neighbour accounts for the leader's shortfall, or any model that promised less would win.
		default:
			evidence[m] += shortfall
		}
	}
	return short
}

// refillAs is the least that a server of a steady model gives back over a time, if it is never full.
func (q *Quota) refillAs(m model, c *count, during span) float64 {
	if m == counter {
		return q.counterRefill(during.Lo, during.Hi)
	}
	return q.rateAs(m, c) * during.Width()
}

// endStretch learns what the stretch since the baseline says about costs and neighbours, once it is
// long enough, and reports whether a new one should begin. short reports that less came back than
// the leading model promised.
func (q *Quota) endStretch(ch *change, short bool) bool {
	base, back := &q.baseline, 0.0
	if q.model.steady() {
		back = q.refilled(base.Sent, ch.Sent)
	}
	mayHaveFilled := back > base.Used()
	long := ch.ours.Lo*q.price.Scale >= leastStretch && ch.ours.Width() <= mostUncertain*ch.ours.Lo
	switch {
	case !q.model.steady() && (ch.move == passed || base.HasReset && ch.Heard >= base.Reset.Lo):
		// What a reset gave back is not known, so nothing can be measured across it.
	case short && q.model.steady() && (q.model == drip && q.rate != ch.StatedRate() || q.mayBeBriefCounter(ch.count)):
		// The measured rate is already net of what others spend, and may only have been too high.
		if ch.Rejected || ch.gain.Hi < 0 {
			q.crowd.Suspect()
		}
	case mayHaveFilled && q.model != drip:
	case short || long || q.price.Guessing():
		if !mayHaveFilled {
			q.measureFall(ch.ours, back+base.Remaining-ch.Remaining, short)
		}
	default:
		return ch.Included.Width() < base.Included.Width()/2 // it makes a much sharper baseline
	}
	return true
}
