package adaptive

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

// call sends one call at a moment, whatever holds it, and settles it 10 ms later.
func (a *Limiter) call(at seconds, o limiter.Outcome) limiter.Finding {
	var c limiter.Claim
	a.Take(at, &c)
	o.Sent, o.Responded = at, true
	return a.Settle(at+0.01, &c, &o)
}

func tenASecond() evenRate { return newEvenRate(tally{calls: 100, took: 10}) }

func TestLimitThatIsStatedWithoutACountBecomesTheFirstRate(t *testing.T) {
	a := ForThrottles(true)
	for i := range 5 {
		a.call(1, limiter.Outcome{Result: limiter.Throttled, Streak: i + 1, SuggestedRate: 3})
	}
	assert.InDelta(t, 3, a.State(1).Rate, 0.01)
}

func TestBriefWaitPausesNobodyOnceACapacityIsConfirmed(t *testing.T) {
	for wait, pauses := range map[seconds]bool{1: false, 30: true} {
		a := &Limiter{throttles: true, inFlight: 3, holds: &holds{capacity: capacityLimit{limit: 8, proved: 8, confirmed: true}}}
		assert.Equal(t, pauses, a.call(1, limiter.Outcome{Result: limiter.Throttled, RetryAt: 1 + wait}).Pause, wait)
	}
}

func TestWhatAProbeShows(t *testing.T) {
	open := func() *Limiter {
		return &Limiter{serial: 5, signalSerial: 5, holds: &holds{breaker: breaker{since: 1, nextProbe: 2}}}
	}
	a := open()
	a.call(2, limiter.Outcome{Result: limiter.Inconclusive})
	assert.LessOrEqual(t, a.Check(2.1, &limiter.Demand{}).Until, 2.1, "one that was cancelled keeps no other waiting")

	a = open()
	assert.Equal(t, limiter.Blocking, a.Settle(2, &limiter.Claim{Serial: 5}, &limiter.Outcome{Result: limiter.Reached}).Alert, "this one left before the failures")
	assert.Equal(t, limiter.Limiting, a.call(2, limiter.Outcome{Result: limiter.Reached}).Alert, "a throttle shows that the server is up")
}

func TestEarlyCallThatSucceedsRaisesTheRate(t *testing.T) {
	a := &Limiter{holds: &holds{even: tenASecond()}}
	a.even.restart(1)
	a.call(1.01, limiter.Outcome{})
	assert.Greater(t, a.even.speed(), 10.5)
}

func TestFailureInARampPutsOffItsCheckpoint(t *testing.T) {
	a := &Limiter{holds: &holds{ramp: newRamp(1, 0, 50)}}
	left := a.ramp.left
	a.call(1, limiter.Outcome{Result: limiter.Failed})
	assert.Equal(t, left, a.ramp.left)
}

func TestScatteredFailuresBeginATrial(t *testing.T) {
	a := &Limiter{throttles: true, noise: noiseOf(900, 90)}
	for i := 0; i < 200 && a.holds == nil; i++ {
		result := limiter.Answered
		if i%10 == 0 {
			result = limiter.Throttled
		}
		a.call(1+0.1*float64(i), limiter.Outcome{Result: result})
	}
	if assert.NotNil(t, a.holds) {
		assert.Positive(t, a.trial.left)
	}
	before := a.Settle(30, &limiter.Claim{Serial: 1}, &limiter.Outcome{Result: limiter.Throttled})
	assert.Equal(t, limiter.Finding{Alert: limiter.Limiting, Noise: true}, before, "a call from before it is no evidence")
}

func TestWhichFailuresCountAsNoise(t *testing.T) {
	a := &Limiter{holds: &holds{even: tenASecond()}}
	a.weigh(&limiter.Claim{Testing: true}, &limiter.Outcome{Result: limiter.Failed})
	assert.Zero(t, a.noise.failures, "not a test beyond the limit")
	a.failedLast = false
	a.weigh(new(limiter.Claim), &limiter.Outcome{Result: limiter.Failed})
	assert.InDelta(t, 1, a.noise.failures, 0, "one within it")

	a = ForFailures(true)
	for i := 1; a.holds == nil; i++ {
		a.call(1, limiter.Outcome{Result: limiter.Failed, Streak: i})
	}
	assert.Positive(t, a.noise.alarms, "those that led to a signal may have been")

	n := noiseOf(900, 9)
	n.adopt(100, 1)
	assert.Less(t, n.share(), 0.01)
	n.adopt(100, 24)
	assert.InDelta(t, 0.2, n.share(), 0.01, "an audit raises it to what was seen under the hold")
}

func TestAuditLetsCallsPastAnyLimit(t *testing.T) {
	slots := &Limiter{inFlight: 4, holds: &holds{capacity: capacityLimit{limit: 4}}}
	window := &Limiter{holds: &holds{window: begunWindow(1, 60)}}
	for _, a := range []*Limiter{slots, window} {
		assert.Greater(t, a.Check(2, &limiter.Demand{}).Until, 2.0)
		a.audit.running = true
		assert.LessOrEqual(t, a.Check(2, &limiter.Demand{}).Until, 2.0)
	}
}

func TestDoubtfulHoldIsAuditedASignalSooner(t *testing.T) {
	var a audit
	assert.False(t, a.suspect(true))
	assert.True(t, a.suspect(true))
}

func TestCallBeyondACapacityIsEarly(t *testing.T) {
	a := &Limiter{inFlight: 4, holds: &holds{capacity: capacityLimit{limit: 4}}}
	a.call(1, limiter.Outcome{Result: limiter.Throttled})
	assert.Equal(t, 4, a.capacity.limit, "its failure was to be expected")
}

func TestSlowProbeThatIsNotRejectedLetsTheNextCallGo(t *testing.T) {
	a := &Limiter{holds: &holds{even: tenASecond(), breaker: breaker{since: 1, lastProbe: 10, responded: true}}}
	a.latency.Add(30)
	a.Take(11, new(limiter.Claim))
	assert.Equal(t, limiter.Limiting, a.State(11).Alert)
}

func TestForecast(t *testing.T) {
	for name, c := range map[string]struct {
		holds holds
		want  seconds
	}{
		"a breaker":  {holds{breaker: breaker{since: 1, nextProbe: 9}}, 9},
		"four slots": {holds{capacity: capacityLimit{limit: 4}}, 2 + 5*0.5},
		"a rate":     {holds{even: tenASecond()}, 20 / (10 * caution)},
	} {
		a := &Limiter{holds: &c.holds}
		a.latency.Add(0.5)
		assert.InDelta(t, c.want, a.Forecast(2, nil, 20), 0.001, name)
	}
}

func TestWhoOutwaitsAnOutage(t *testing.T) {
	a := &Limiter{answered: true, holds: &holds{breaker: breaker{since: 1}}}
	retry := &limiter.Call{Began: 1, Deadline: moment.Never, OwnAttempts: true, Failures: 1}
	assert.Equal(t, moment.Never, a.Check(2, &limiter.Demand{Call: retry}).GiveUpAt, "the user's number of attempts is all its patience")
	assert.InDelta(t, 121, OutageGiveUpAt(1, &limiter.Call{Began: 5}), 0)
	assert.InDelta(t, 20, OutageGiveUpAt(1, &limiter.Call{Began: 5, Serving: true}), 0)
}

func TestQueueLimitTakesItsFirstAnswerForTheUnloadedLatency(t *testing.T) {
	q := queueLimit{limit: 1, timeout: 2}
	q.succeeded(0.4)
	assert.InDelta(t, 0.4, q.unloaded, 0)
}
