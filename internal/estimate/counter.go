package estimate

import (
	"math"

	"github.com/headroom/headroom/internal/measure"
)

// A counter, or sliding window, adds to this window's spending the part of the last one's that lies
// within a period of now. Its reset stands still, and frees nothing. It credits the last window's
// spending, spread over this one.

// briefCheapShare takes the place of cheapShare over a second, where the pause after a rejection would
// cost a whole period.
const briefCheapShare = 0.125

// judgeCounter returns the evidence that the quota is not a counter.
func (q *Quota) judgeCounter(ch *change) (doubt float64) {
	doubt = ch.judgeFixedReset() + q.judgeNextReset(ch) + ch.judgeThroughput()
	if ch.rate*q.cycle.Period > ch.Size {
		doubt += contradiction // it frees no more than its size in a period
	}
	if ch.HasReset && ch.move == passed {
		faded := (ch.Heard - q.cycle.LastReset.Lo) / max(q.cycle.Period-ch.Precision, ch.Precision)
		if ch.Used() < ch.endedSpent*(1-faded)-1 {
			doubt += contradiction
		}
	}
	return doubt
}

// mayBeBriefCounter reports a quota that whole-second resets cannot tell from a bucket. A counter frees
// less than its size in a period, so only a measured rate is safe for it, but slow answers measure none, and
// nor do counts that neighbours lower.
func (q *Quota) mayBeBriefCounter(c *count) bool {
	return c.HasReset && q.cycle.Brief(c) && q.doubts[counter] < mostDoubt && q.latency.Usual() <= measure.Transit && !q.crowd.Present()
}

// counterRefill is the least that a counter frees between two moments: of the last window's spending
// until the reset, and of this one's after it.
func (q *Quota) counterRefill(from, to seconds) float64 {
	cy, c, asked := &q.cycle, &q.newest, span{Lo: from, Hi: to}
	period, turn := q.counterPeriod(), cy.Reset.Hi
	if cy.Late {
		turn += c.Precision
	}
	turn = max(turn, cy.SafeEnd)
	before := cy.Previous * asked.Overlap(span{Lo: cy.LastReset.Hi, Hi: turn})
	after := cy.Spent * asked.Overlap(span{Lo: turn, Hi: turn + period})
	return (before + after) / period
}

// counterPeriod is the longest that a counter's window can be. Its windows follow one another without
// a gap, so two resets give the period, where one may have been seen from partway through.
func (q *Quota) counterPeriod() seconds {
	cy, c := &q.cycle, &q.newest
	switch {
	case c.Window > 0:
		return c.Window
	case cy.Previous > 0:
		return max(cy.Period, math.Round(cy.Reset.Hi-cy.LastReset.Hi))
	}
	return cy.Period + c.Precision
}

// counterProbeAt moves a probe that is due at a reset to where it suits a counter too.
func (q *Quota) counterProbeAt(due seconds, need float64) seconds {
	c := &q.newest
	freed := func(units float64, by seconds) seconds {
		return span{Lo: c.Heard, Hi: by}.First(func(t seconds) bool { return q.counterRefill(c.Heard, t) >= units })
	}
	// Only a call tells a counter, which is refilling now, from the models that wait for the reset.
	if soon := freed(testRefill*need, due); soon < never && q.model != window {
		return soon
	}
	// A counter has nothing at the reset itself, so wait for its first unit if that costs a window little.
	cheap := max(cheapShare*q.cycle.Period, briefCheapShare*min(q.cycle.Period, 1))
	first := freed(need, due+c.Precision+2*cheap)
	if first < never && need*q.cycle.Period <= cheap*(q.cycle.Spent+1)+tiny {
		return max(due, first)
	}
	return due
}

// tallyWindow keeps a lower bound on what all callers have spent in this window.
func (q *Quota) tallyWindow(c *count) {
	cy, own := &q.cycle, c.Own*q.price.Scale
	cy.Peak = max(cy.Peak, c.Remaining+own)
	cy.Ours += own
	cy.Spent = max(cy.Spent, cy.Ours, cy.Peak-c.Remaining)
	if q.model == counter {
		// Towards its end, a counter holds little but this window's spending.
		cy.Spent = max(cy.Spent, c.Used()-1-c.Size*c.UntilReset.Hi/cy.Period)
	}
}
