package adaptive

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/limiter"
)

// callsToDouble counts the calls of a run until they go at twice the rate.
func callsToDouble(e evenRate) (calls float64) {
	for e.restart(1); e.speed() < 2*e.rate; calls++ {
		e.take(e.next)
	}
	return calls
}

func TestEvenRateStartsJustBelowWhatWasProved(t *testing.T) {
	e := newEvenRate(tally{calls: 100, took: 10})
	assert.InDelta(t, 9.5, e.speed(), 0.49)
	assert.False(t, e.isTesting())
	e.hurry(1)
	assert.InDelta(t, 11.5, e.speed(), 1, "a call that went early and succeeded shows that it is a little too low")
	for range 6 {
		e.hurry(1)
	}
	assert.Greater(t, e.speedUp(), float64(freeAt), "and several that it is gone")
}

func TestEvenRateSpeedsUpAsSlowlyAsItWasMeasuredWell(t *testing.T) {
	for calls, want := range map[float64]float64{1: 8, 30: 90, 5000: 360} {
		assert.InEpsilon(t, want, callsToDouble(newEvenRate(tally{calls: calls, took: 10})), 0.4, "after %v calls", calls)
	}

	confirmed := newEvenRate(tally{calls: 200, took: 100})
	for range 20 {
		confirmed.measure(tally{calls: 202, took: 100})
	}
	assert.InEpsilon(t, 1200, callsToDouble(confirmed)/confirmed.rate, 0.6, "one that keeps being confirmed doubles in some 20 minutes")

	costly := newEvenRate(tally{calls: 200, took: 2})
	costly.allowFor(1)
	assert.InEpsilon(t, 30, callsToDouble(costly)/costly.rate, 0.6, "a rejection that loses a second is risked twice a minute")
}

func TestEvenRateIsDroppedFarAboveWhatWasProved(t *testing.T) {
	a := ForThrottles(true)
	a.holds = &holds{even: newEvenRate(tally{calls: 10, took: 10})}
	speed := 0.0
	for now := 1.0; a.rate() > 0; now = a.even.next {
		speed = a.even.speed()
		a.Take(now, new(limiter.Claim))
	}
	assert.InDelta(t, 150, speed, 120)
}

func TestEvenRateGrowsStaleInALull(t *testing.T) {
	for quiet, stale := range map[seconds]bool{1.5: false, 10: true} {
		e := newEvenRate(tally{calls: 10, took: 1})
		e.restart(1)
		e.take(1 + quiet)
		assert.Equal(t, stale, e.isTesting(), "%v s", quiet)
	}
}

func TestEvenRateTakesInRuns(t *testing.T) {
	// A rate of 10 a second has been measured over 500 calls. Each run has 200 calls.
	for name, c := range map[string]struct {
		rates       []float64
		least, most float64
	}{
		"one that confirms it":          {[]float64{10.2}, 10, 10.1},
		"a faster one replaces it":      {[]float64{12}, 11.9, 12.1},
		"one slow run may be an outage": {[]float64{5}, 9.9, 10.1},
		"a second is believed in part":  {[]float64{5, 5}, 6, 8},
		"and more of them in full":      {[]float64{5, 5, 5, 5, 5, 5}, 5, 6},
	} {
		e := newEvenRate(tally{calls: 500, took: 50})
		for _, rate := range c.rates {
			e.measure(tally{calls: 200, took: 200 / rate})
		}
		assert.InDelta(t, (c.least+c.most)/2, e.proved(), (c.most-c.least)/2, name)
	}

	e := newEvenRate(tally{calls: 500, took: 50})
	for range 100 {
		e.measure(tally{calls: 200, took: 20})
	}
	e.measure(tally{calls: 200, took: 25})
	assert.InDelta(t, 9.6, e.rate, 0.25, "one run a little slower counts for something, but not for all")
}

func TestEvenRateGuessesBetweenARunsMeanSpeedAndItsLast(t *testing.T) {
	e := newEvenRate(tally{calls: 200, took: 20})
	e.sent = 2 * e.patience
	e.measure(tally{calls: 200, took: 20})
	assert.InDelta(t, 18, e.rate, 7)
	e.restart(1)
	e.measure(tally{calls: 10, took: 1})
	assert.InDelta(t, 10, e.rate, 0.1, "and goes back if the guess fails at once")
}

func TestWhatABucketSavedBeforeARunProvesNoRate(t *testing.T) {
	// The bucket gains 10 a second. It was left alone for a second before the first run, and after the second.
	first, second := tally{calls: 20, took: 1.1, saved: 0.9}, tally{calls: 10, took: 1.9, saved: -0.9}
	assert.InDelta(t, 10, first.rate(), 1e-9)
	assert.Less(t, second.rate(), 10.0)
	assert.InDelta(t, 10, second.after(first, 1).rate(), 1e-9, "no wait is counted twice")
}

func TestAuditThatFindsALimitDiscardsTheRateAndTheNoise(t *testing.T) {
	a := &Limiter{noise: noise{calls: 50, failures: 3}}
	a.holds = &holds{even: newEvenRate(tally{calls: 200, took: 100}), audit: audit{running: true, unexplained: 3}}
	for !a.failedInAudit() {
	}
	assert.Zero(t, a.noise.share())
	a.even.measure(tally{calls: 16, took: 10})
	assert.InDelta(t, 1.6, a.even.rate, 1e-9)
}

func TestFirstMeasurement(t *testing.T) {
	for name, c := range map[string]struct{ calls, least, most, want float64 }{
		"is the calls over the time":              {30, 9.8, 10, 3},
		"is no less than about one a second":      {2, 59, 60, 1},
		"of a fast rate allows for whole seconds": {100, 4.5, 6.1, 21},
		"of a slow one does not":                  {12, 4.5, 6.1, 2},
	} {
		a := &Limiter{holds: new(holds)}
		a.measureRate(tally{calls: c.calls, took: c.most}, c.least, 0)
		assert.InEpsilon(t, c.want, a.rate(), 0.1, name)
	}
}

func TestRunKeepsToTheCallsThatMayWeighOnAQuota(t *testing.T) {
	var r run
	for now := 1.0; now < 1000; now++ {
		r.age(now, 0, 0)
		r.last = now
		r.accepted++
	}
	assert.InDelta(t, 120, r.accepted, 80, "a minute or two of them")
	assert.InEpsilon(t, 1000-r.began, r.accepted, 0.1)
	r.age(1010, 0, 0)
	assert.Zero(t, r.accepted, "none from before a lull")
}

func TestRunRepeatsIfItGetsAboutAsFar(t *testing.T) {
	for accepted, want := range map[float64]bool{100: true, 92: true, 108: true, 50: false, 200: false} {
		r := run{resumed: true, previous: 100, accepted: accepted}
		assert.Equal(t, want, r.repeats(), "%v calls after 100", accepted)
	}
}

func TestRunShowsAWindowOnlyIfCallsFailedForMuchOfIt(t *testing.T) {
	r := run{resumed: true, previous: 100, accepted: 100}
	assert.True(t, r.showsWindow(30, 60))
	assert.False(t, r.showsWindow(6, 60))
	assert.False(t, r.showsWindow(1, 1.9), "nor if no round period fits")
}

func TestRoundest(t *testing.T) {
	for _, c := range [][3]seconds{{52, 71, 60}, {3400, 3700, 3600}, {8.2, 12, 10}, {1.2, 3.9, 2}, {0.2, 0.7, 0.7}, {-5, 1.5, 1}, {60, 61, 61}} {
		assert.InDelta(t, c[2], roundest(c[0], c[1]), 0, "%v", c)
	}
}

func TestALateProbeDoesNotLengthenAShortRun(t *testing.T) {
	a := ForThrottles(true)
	a.holds = &holds{breaker: breaker{since: 1.1, nextProbe: 1.2}}
	a.measureRate(tally{calls: 1, took: 1}, 0.1, 2)
	assert.InDelta(t, 5, a.even.rate, 0.01, "one call in the 0.2 s until the probe was due")
}

func TestAShortRunThatEndedFarAboveItsMeanRaisesTheStart(t *testing.T) {
	e := newEvenRate(tally{calls: 1, took: 1})
	e.sent = 3 * e.patience
	e.measure(tally{calls: 30, took: 10})
	assert.InDelta(t, 6, e.rate, 0.01)
}

func TestRunThatSpentSavings(t *testing.T) {
	r := run{resumed: true, accepted: 14, previous: 40, previousSpell: 40}
	assert.True(t, r.spentSavings(2))
	assert.False(t, r.spentSavings(20), "it lasted long enough to measure")
	r.previousSpell = 5
	assert.False(t, r.spentSavings(0.1), "little was saved")
}

func TestWaitingForASlowAnswerIsNoLull(t *testing.T) {
	const latency = 5
	for quiet, accepted := range map[seconds]float64{8: 7, 30: 0} {
		r := run{began: 1, last: 2, accepted: 7}
		r.age(2+quiet, latency, 7)
		assert.InDelta(t, accepted, r.accepted, 0, "after %v s", quiet)
	}
}
