package adaptive

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/limiter"
)

func TestWhenTheNextProbeGoes(t *testing.T) {
	// The failures began at 100, and a call that left at 100.1 has failed at 100.2.
	for name, c := range map[string]struct {
		change func(*Limiter, *limiter.Outcome)
		want   seconds
	}{
		"soon, at first":               {func(*Limiter, *limiter.Outcome) {}, 100.45},
		"a second after one timed out": {func(_ *Limiter, o *limiter.Outcome) { o.Result = limiter.TimedOut }, 101.1},
		"to a server never heard from": {func(a *Limiter, _ *limiter.Outcome) { a.answered = false }, 101.2},
		"no sooner than the rate lets": {func(a *Limiter, _ *limiter.Outcome) { a.even.rate = 0.25 }, 104.2},
		"later if the last spell was long": {func(a *Limiter, _ *limiter.Outcome) {
			a.run.resumed, a.run.previousSpell = true, 48
		}, 104},
		"a period on, if the run was like the last": {func(a *Limiter, _ *limiter.Outcome) {
			a.run.resumed, a.run.accepted, a.run.previous, a.run.previousPeriod = true, 50, 50, 60
		}, 159},
	} {
		a := &Limiter{throttles: true, answered: true, run: run{began: 99}, holds: &holds{breaker: breaker{since: 100}}}
		o := &limiter.Outcome{Result: limiter.Throttled, Sent: 100.1}
		c.change(a, o)
		a.scheduleProbe(100.2, o)
		assert.InDelta(t, c.want, a.breaker.nextProbe, 0.01, name)
	}
}

// recovering returns a limiter whose run of so many calls began at 1, and met failures from 21 until 26.
func recovering(calls float64, h holds) *Limiter {
	h.breaker = breaker{since: 21, spent: 26, responded: true}
	return &Limiter{throttles: true, holds: &h, run: run{began: 1, accepted: calls + 1, rejected: 5, resumed: true}}
}

func TestWhatAMissDoesToAWindow(t *testing.T) {
	for name, c := range map[string]struct {
		sent   int
		calls  float64
		period seconds
	}{
		"at the start of a period, it was too short": {20, 20, 15},
		"partway, after many good ones, is chance":   {44, 44, 10},
		"partway and soon shows that it is none":     {14, 14, 0},
	} {
		w := begunWindow(10, 10)
		w.sent = c.sent
		a := recovering(c.calls, holds{window: w})
		a.resume(32, 32)
		assert.InDelta(t, c.period, a.window.period, 0, name)
		assert.Positive(t, a.rate(), name)
	}
}

func TestWindowThatOneQuickCallMissedGrowsOnlyALittle(t *testing.T) {
	w := begunWindow(2, 10)
	w.take(11)
	w.correct(2, 10.1, 10.8, 11, 0.1)
	assert.InDelta(t, 10.05, w.period, 0.02)
	assert.Less(t, w.sends[1], 1.0, "the call that failed spent nothing")
}

func TestRecoveryFromAQueueTeachesNoRate(t *testing.T) {
	a := recovering(20, holds{queue: queueLimit{limit: 1}})
	a.resume(27, 27)
	assert.Zero(t, a.rate())
	assert.Zero(t, a.ramp.left)
}

func TestRunOnSavingsIsMeasuredWithTheOneBefore(t *testing.T) {
	a := recovering(20, holds{})
	a.run.previous, a.run.previousSpell = 100, 274
	a.resume(27, 27)
	assert.InDelta(t, 120.0/300, a.rate(), 0.01)
}

func TestIdleTimeRaisesARateNoHigherThanWhereItFailed(t *testing.T) {
	a := &Limiter{throttles: true, holds: &holds{even: newEvenRate(tally{calls: 100, took: 100})}}
	a.even.idle = 50
	a.measureRate(tally{calls: 100, took: 100}, 100, 0)
	assert.InDelta(t, 1, a.rate(), 0.05)
}

func TestGuessAboveTheProvedRateIsNotRepeatedUntilTheLimitMoves(t *testing.T) {
	e := newEvenRate(tally{calls: 200, took: 20})
	e.rate = 15
	e.measure(tally{calls: 10, took: 1})
	e.sent = 2 * e.patience
	e.measure(tally{calls: 200, took: 20})
	assert.InDelta(t, 10, e.rate, 0.1)
	e.sent = 2 * e.patience
	e.measure(tally{calls: 600, took: 20})
	assert.Greater(t, e.rate, 1.2*e.proved())
}

func TestGentleRampWidensByOneCallForEachRound(t *testing.T) {
	r := newRamp(1, 0, 0)
	r.successes = 6
	assert.Zero(t, r.readyAt(6))
	r.gentle = true
	assert.Zero(t, r.readyAt(3))
	assert.Positive(t, r.readyAt(4))
}

func TestProbeFallsOnARoundTimeNearItsGap(t *testing.T) {
	a := &Limiter{throttles: true, answered: true, holds: &holds{breaker: breaker{since: 1}}}
	a.scheduleProbe(28, &limiter.Outcome{Result: limiter.Throttled, Sent: 28})
	assert.InDelta(t, 35, a.breaker.nextProbe, 0, "the gap is 9 s, so 30 is too soon and 40 too late")
}
