package estimate

import "math"

const (
	// resetSlack is how long, in seconds, a probe waits past a reset, against the ticks of two clocks.
	resetSlack = 0.005
	// mostLateness is the longest, in seconds, that a server which rounds up is allowed to be late. One
	// that is later still is taken to round down.
	mostLateness = 0.2
	// latenessStep is what each rejection adds to the allowance, so that it costs two at most.
	latenessStep = 0.1
	// roundPeriod, in seconds, divides nearly every period that is longer than it.
	roundPeriod = 5
)

// dueAt is when the reset is taken to have passed, or long ago if none is known.
func (q *Quota) dueAt() seconds {
	cy, c := &q.cycle, &q.newest
	switch {
	case !c.HasReset:
		return q.inferredDueAt()
	case q.model.steady() && q.model != counter:
		// This reset moves with every call, so only the newest reading says anything.
		return c.Reset.Hi + c.Precision + q.latency.Fixed()
	case cy.Late:
		return max(cy.SafeEnd, cy.Reset.Hi+c.Precision+q.latency.Fixed())
	case q.roundsUp() && cy.SafeEnd > longAgo:
		return cy.SafeEnd - 1 - q.headStart() + resetSlack
	case !c.Absolute && cy.Opened > longAgo && cy.Trusted():
		return min(cy.Reset.Hi, cy.Opened+cy.Period-q.headStart()) + cy.Lateness + resetSlack
	}
	return max(cy.SafeEnd, cy.Reset.Hi) + cy.Lateness + resetSlack
}

// roundsUp guesses that windows begin with their first call and that the server rounds their end
// up, so that it comes a second sooner than it reads. Only trying can tell, so the guess is made
// where it is nearly certain, or where a second is worth more calls than the one 429 that it risks.
func (q *Quota) roundsUp() bool {
	cy, c := &q.cycle, &q.newest
	length := cy.OpeningTold - 1
	switch {
	case cy.Refuted, cy.Late, !c.Absolute, c.Precision != 1, length < 1, cy.Period > cy.OpeningTold:
		return false
	case c.Window > 0:
		return length == c.Window
	case length <= roundPeriod && c.Size > length*q.price.Scale:
		return cy.Passed > 0 || length == 1 // the first reading may be of the end of a long window on the calendar
	}
	return cy.Alike > 1 && math.Mod(length, roundPeriod) == 0
}

// learnRounding takes in a count. named is the reset that was known before it.
func (q *Quota) learnRounding(ch *change, named seconds) {
	cy, guessing := &q.cycle, q.roundsUp()
	switch {
	case !ch.Rejected || ch.move != stood:
		accepted := func() float64 { return q.answered.Since(ch.Heard-q.period()-ch.Precision/2) * q.price.Scale }
		cy.BorneOut = cy.BorneOut || guessing && cy.Trusted() && accepted() > ch.Size
	case guessing && ch.Sent >= cy.SafeEnd-1-q.headStart():
		// After successes, one burst of rejections is only jitter.
		if ch.Sent > q.rejectedAt {
			cy.Refuted, cy.BorneOut = !cy.BorneOut, false
		}
	case ch.Sent < named:
	case !ch.Absolute && ch.Told > 0 && cy.Lateness < mostLateness:
		cy.Lateness = min(cy.Lateness+latenessStep, mostLateness) // it still names a wait, so it rounds up
	default:
		cy.Late = true
	}
}
