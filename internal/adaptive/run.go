package adaptive

import "math"

// A run is the calls from the end of one spell of failures to the end of the next. The calls that
// got through in it, over its length, are a rate that the server has proved it allows, whatever its
// algorithm.
type run struct {
	began, last seconds // when its first and latest calls left
	serial      uint64  // of the last call before it
	accepted    float64 // the calls sent, less those that failed
	rejected    float64

	// resumed reports that it began as failures ended. Otherwise it began with an unknown amount in hand.
	resumed bool
	// previous and previousPeriod are the accepted calls and the length of the run before.
	previous       float64
	previousPeriod seconds
	// previousSpell is how long the failures lasted that ended it.
	previousSpell seconds
	// headStart is how long before it began the server was last known to have no room.
	headStart seconds
}

const (
	// lull is the quiet after which a run starts anew, since the server has had time to refill.
	lull seconds = 2
	// lullTrips is the number of round trips added to that, since a worker is quiet while it waits for an answer.
	lullTrips = 2
	// runMemory is the age at which a run with no failures forgets its first half.
	runMemory seconds = 120
	// repeatTolerance is the fraction by which two runs may differ and still be the same quota.
	repeatTolerance = 0.2
)

// age keeps a run with no failures to the calls that may still weigh on a quota. It is called as a
// call leaves.
func (r *run) age(now, latency seconds, serial uint64) {
	switch {
	case r.last == 0 || now > r.last+(lull+lullTrips*latency) && now > r.last+r.previousPeriod:
		*r = run{began: now, serial: serial}
	case now > r.began+runMemory && now > r.began+r.previousPeriod:
		*r = run{began: (r.began + now) / 2, serial: r.serial, accepted: math.Floor(r.accepted / 2)}
	}
}

// reject takes back a call that did not get through.
func (r *run) reject(serial uint64) {
	if serial > r.serial {
		r.accepted = max(r.accepted-1, 0)
		r.rejected++
	}
}

// soon is how long a run may go well, beyond the length of the failures that end it, and still show a
// limit. Failures after longer than that are more likely another outage.
const soon seconds = 10

// failedSoon reports whether the failures that lasted from since until resumed are those of the run before.
func (r *run) failedSoon(since, resumed seconds) bool {
	return since-r.began <= soon+resumed-since
}

// savingsShare is the longest, as a part of the failures before it, that a run may last and only have spent savings.
const savingsShare = 0.2

// spentSavings reports a run of the given length that got through on what came back during a long spell of
// failures before it. Its rate then means something only together with the run that the spell ended.
func (r *run) spentSavings(took seconds) bool {
	return r.resumed && r.previousSpell > soon && took < savingsShare*r.previousSpell && r.accepted < r.previous && r.previous <= largestWindow
}

// isWorthPacing reports a run whose failures were more than pacing would cause, with its tests and its gaps.
func (r *run) isWorthPacing() bool { return r.rejected >= trialShare*r.accepted }

// repeats reports a run that got as far as the one before, as happens when a window gives back its
// whole quota at once.
func (r *run) repeats() bool {
	return r.resumed && r.accepted >= 2 && math.Abs(r.accepted-r.previous) <= repeatTolerance*r.previous
}

// leastWindowSpell is the least part of a window's period for which calls must fail. With less, they were
// hardly faster than an even rate, which then does as well and is safe for a bucket too.
const leastWindowSpell = 0.25

// showsWindow reports a run that is best taken for one period of a window, given how long its failures lasted.
// A period that is not in whole seconds is only a bound, and may be far too long.
func (r *run) showsWindow(spell, period seconds) bool {
	return r.repeats() && r.accepted <= largestWindow && spell > leastWindowSpell*period && period == math.Round(period)
}
