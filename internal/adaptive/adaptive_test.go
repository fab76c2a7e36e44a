package adaptive

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

// A simServer says what comes of a call that arrives while it is busy with some others, and how soon.
type simServer func(now seconds, busy int) (limiter.Result, seconds)

// A sim is workers that call a server through an adaptive limiter as fast as it lets them.
type sim struct {
	*Limiter
	now     seconds
	flights []simFlight
	streak  int
	// early, unless it is nil, says whether a call goes in spite of its hold, as a probe does.
	early func() bool
}

type simFlight struct {
	limiter.Claim
	limiter.Outcome
	ends seconds
}

// A simTally is the calls that left in a stretch of time.
type simTally struct {
	served, failed float64
	// sent is when each left.
	sent []seconds
}

func (t simTally) failedShare() float64 { return t.failed / (t.served + t.failed) }

func newSim(a *Limiter) *sim { return &sim{Limiter: a, now: 1} }

func (s *sim) run(server simServer, workers int, length seconds) (tally simTally) {
	for end := s.now + length; s.now < end; {
		next := moment.Never
		if len(s.flights) < workers {
			next = max(s.now, s.Check(s.now, &limiter.Demand{}).Until)
			if s.early != nil && s.early() {
				next = s.now
			}
		}
		switch {
		case len(s.flights) > 0 && s.flights[0].ends <= min(next, end):
			s.land()
		case next > s.now:
			s.now = min(next, end)
		default:
			s.send(server, &tally)
		}
	}
	return tally
}

func (s *sim) send(server simServer, tally *simTally) {
	busy := 0
	for i := range s.flights {
		if s.flights[i].Result == limiter.Answered {
			busy++
		}
	}
	result, took := server(s.now, busy)
	f := simFlight{Result: result, Sent: s.now, Responded: result != limiter.TimedOut, ends: s.now + took}
	s.Take(s.now, &f.Claim)
	s.flights = append(s.flights, f)
	slices.SortStableFunc(s.flights, func(a, b simFlight) int { return cmp.Compare(a.ends, b.ends) })
	tally.sent = append(tally.sent, s.now)
	if result == limiter.Answered {
		tally.served++
	} else {
		tally.failed++
	}
}

func (s *sim) land() limiter.Finding {
	f := s.flights[0]
	s.now, s.flights = f.ends, s.flights[1:]
	s.streak++
	if f.Result == limiter.Answered {
		s.streak = 0
	}
	f.Streak = s.streak
	return s.Settle(s.now, &f.Claim, &f.Outcome)
}

// drain lets the calls in flight end.
func (s *sim) drain() {
	for len(s.flights) > 0 {
		s.land()
	}
}

func always(result limiter.Result, took seconds) simServer {
	return func(seconds, int) (limiter.Result, seconds) { return result, took }
}

// limited is a server that takes 50 ms over any call, and throttles those that it has no room for.
func limited(hasRoom func(now seconds) bool) simServer {
	return func(now seconds, _ int) (limiter.Result, seconds) {
		if hasRoom(now) {
			return limiter.Answered, 0.05
		}
		return limiter.Throttled, 0.05
	}
}

func hiddenBucket(perSecond, burst float64) simServer {
	level, at := burst, 0.0
	return limited(func(now seconds) bool {
		level, at = min(burst, level+(now-at)*perSecond), now
		if level < 1 {
			return false
		}
		level--
		return true
	})
}

func fixedWindow(quota int, period seconds) simServer {
	used, ends := 0, 0.0
	return limited(func(now seconds) bool {
		if now >= ends {
			used, ends = 0, now+period
		}
		used++
		return used <= quota
	})
}

func shedding(slots int, served, rejected seconds) simServer {
	return func(_ seconds, busy int) (limiter.Result, seconds) {
		if busy < slots {
			return limiter.Answered, served
		}
		return limiter.Throttled, rejected
	}
}

// queueing does one call at a time, even for a caller that has left.
func queueing(each, timeout seconds) simServer {
	free := 0.0
	return func(now seconds, _ int) (limiter.Result, seconds) {
		free = max(free, now) + each
		if took := free - now + 0.1; took < timeout {
			return limiter.Answered, took
		}
		return limiter.TimedOut, timeout
	}
}

func noisy(share float64, seed uint64) simServer {
	random := rand.New(rand.NewPCG(seed, 0))
	return limited(func(seconds) bool { return random.Float64() >= share })
}

func TestLimiterFindsAHiddenLimit(t *testing.T) {
	for name, c := range map[string]struct {
		server  simServer
		workers int
		// perSecond is the most that the server can take, and failed the share of calls that may fail.
		perSecond, failed float64
		length            seconds
		concurrency       bool
	}{
		"a bucket":       {hiddenBucket(10, 10), 8, 10, 0.05, 200, false},
		"a slow bucket":  {hiddenBucket(0.5, 3), 4, 0.5, 0.2, 1000, false},
		"a short window": {fixedWindow(20, 2), 8, 10, 0.05, 200, false},
		"a long window":  {fixedWindow(100, 60), 8, 100.0 / 60, 0.05, 1200, false},
		"a capacity":     {shedding(6, 0.5, 0.02), 20, 12, 0.05, 100, true},
		"a queue":        {queueing(0.05, 1), 40, 20, 0.01, 60, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(ForThrottles(true))
			s.run(c.server, c.workers, c.length/2)
			tally := s.run(c.server, c.workers, c.length)
			assert.Greater(t, tally.served, 0.85*c.perSecond*c.length)
			assert.Less(t, tally.failedShare(), c.failed)
			state := s.State(s.now)
			assert.Equal(t, c.concurrency, state.Concurrency > 0)
			assert.Equal(t, !c.concurrency, state.Rate > 0)

			// The limit is lifted.
			for range 400 {
				if s.State(s.now).Alert >= limiter.Limiting {
					s.run(always(limiter.Answered, 0.05), c.workers, c.length/100)
				}
			}
			if !c.concurrency {
				assert.Equal(t, limiter.Calm, s.State(s.now).Alert)
			}
		})
	}
}

func TestLimiterHoldsLittleForNoise(t *testing.T) {
	for _, share := range []float64{0, 0.01, 0.05, 0.2} {
		sent := 0
		for seed := range uint64(4) {
			sent += len(newSim(ForThrottles(true)).run(noisy(share, seed), 2, 30).sent)
		}
		assert.Greater(t, float64(sent), 0.8*4*2*30/0.05, "noise of %v", share)
	}
}

func TestLimiterDropsALimitThatTurnsIntoNoise(t *testing.T) {
	s := newSim(ForThrottles(true))
	s.run(hiddenBucket(10, 10), 4, 100)
	s.run(noisy(0.1, 1), 4, 60)
	assert.Greater(t, s.run(noisy(0.1, 2), 4, 10).served, 500.0)
}

// blocked returns a sim whose server has answered for a while and then failed every call for a length of time,
// and the calls that were sent meanwhile.
func blocked(a *Limiter, result limiter.Result, length seconds) (*sim, []seconds) {
	s := newSim(a)
	if a.answered {
		s.run(always(limiter.Answered, 0.01), 1, 2)
	}
	sent := s.run(always(result, 0.01), 1, length).sent
	s.drain()
	return s, sent
}

func TestProbesComeEverMoreRarely(t *testing.T) {
	// Each gap is that of the probes around an age.
	for name, c := range map[string]struct {
		subject *Limiter
		result  limiter.Result
		gaps    map[seconds]seconds
	}{
		"an outage":  {ForFailures(true), limiter.Failed, map[seconds]seconds{3: 1, 10: 1, 36: 3, 900: 5}},
		"a throttle": {ForThrottles(true), limiter.Throttled, map[seconds]seconds{45: 15, 900: 60}},
	} {
		_, sent := blocked(c.subject, c.result, 1000)
		for age, gap := range c.gaps {
			i, _ := slices.BinarySearch(sent, sent[0]+age)
			assert.InDelta(t, 0, math.Log2((sent[i]-sent[i-1])/gap), 1.2, "%s, %v s old: %v", name, age, sent[i]-sent[i-1])
		}
	}
	s, _ := blocked(ForThrottles(true), limiter.Throttled, 0.04)
	assert.InDelta(t, 0.17, s.Check(s.now, &limiter.Demand{}).Until-s.now, 0.12, "the first comes soon")
	s, _ = blocked(ForThrottles(true), limiter.Throttled, 100)
	assert.InDelta(t, 5, s.Check(s.now, &limiter.Demand{}).ProbeEvery, 3, "for calls that would otherwise be refused")
}

func TestHowLongACallWaitsForTheBreaker(t *testing.T) {
	const never = -1
	for name, c := range map[string]struct {
		subject *Limiter
		// The call comes when the failures are so old, and has toGo, or no deadline.
		age, toGo, want seconds
		serving         bool
	}{
		"until an outage is two minutes old":    {subject: ForFailures(true), age: 20, want: 100},
		"and at least 15 s":                     {subject: ForFailures(true), age: 300, want: 15},
		"no more while serving a request":       {subject: ForFailures(true), age: 20, serving: true, want: 15},
		"or for a server that never answered":   {subject: ForFailures(false), age: 20, want: 15},
		"not at all with little time":           {subject: ForFailures(true), age: 20, toGo: 4, want: 0},
		"unless the outage is younger":          {subject: ForFailures(true), age: 2, toGo: 4, want: 118},
		"or it has more":                        {subject: ForFailures(true), age: 20, toGo: 8, want: 100},
		"for throttles, as long as it may":      {subject: ForThrottles(true), age: 300, want: never},
		"for nothing but throttles, about 90 s": {subject: ForThrottles(false), age: 20, want: 70},
	} {
		s, _ := blocked(c.subject, limiter.Failed, c.age)
		call := &limiter.Call{Began: s.now, Deadline: s.now + cmp.Or(c.toGo, moment.Never), Serving: c.serving}
		giveUpAt := s.Check(s.now, &limiter.Demand{Call: call}).GiveUpAt
		if c.want == never {
			assert.Equal(t, moment.Never, giveUpAt, name)
		} else {
			assert.InDelta(t, c.want, giveUpAt-s.now, 3, name)
		}
	}
}

func TestCallOfABatchIsNotRefusedAtOnce(t *testing.T) {
	s, _ := blocked(ForFailures(true), limiter.Failed, 20)
	call := &limiter.Call{Began: s.now, Deadline: s.now + 2}
	assert.LessOrEqual(t, s.Check(s.now, &limiter.Demand{Call: call}).GiveUpAt, s.now)
	assert.Greater(t, s.Check(s.now, &limiter.Demand{Call: call, InBatch: true}).GiveUpAt, call.Deadline)
}

func TestCallsReturnGraduallyAfterAnOutage(t *testing.T) {
	s, _ := blocked(ForFailures(true), limiter.Failed, 10)
	assert.Equal(t, "outage", s.State(s.now).Kind)
	slow := always(limiter.Answered, 0.1)
	for s.State(s.now).Alert == limiter.Blocking {
		s.run(slow, 100, 0.01)
	}
	assert.InDelta(t, 0.5, s.Check(s.now, &limiter.Demand{}).YieldsAfter, 0.3, "a call keeps time for a retry")
	assert.Less(t, s.run(slow, 100, 0.25).served, 20.0)
	assert.Equal(t, limiter.Limiting, s.State(s.now).Alert)
	assert.Greater(t, s.run(slow, 100, 1.5).served, 400.0)
	assert.Equal(t, limiter.Calm, s.State(s.now).Alert)
}

func TestSecondOutageTeachesARateOnlyIfItComesSoon(t *testing.T) {
	for between, learns := range map[seconds]bool{4: true, 40: false} {
		s, _ := blocked(ForFailures(true), limiter.Failed, 1.5)
		s.run(always(limiter.Answered, 0.4), 1, between)
		s.run(always(limiter.Failed, 0.1), 1, 1.5)
		s.run(always(limiter.Answered, 0.1), 1, 2)
		assert.Equal(t, learns, s.State(s.now).Rate > 0, "%v s later", between)
	}
}

func TestWhatWasLearnedOutlastsAnHourOfQuiet(t *testing.T) {
	for quiet, kept := range map[seconds]bool{3700: true, 5 * 3600: false} {
		s, _ := blocked(ForThrottles(true), limiter.Throttled, 10)
		s.Take(s.now+quiet, new(limiter.Claim))
		assert.Equal(t, kept, s.State(s.now+quiet).Alert == limiter.Blocking, "%v s", quiet)
	}
}

func TestWhatIsReadAsACapacity(t *testing.T) {
	for name, c := range map[string]struct {
		served, rejected, wait seconds
		want                   bool
	}{
		"quick rejections":              {served: 0.1, rejected: 0.02, want: true},
		"on a fast network":             {served: 0.02, rejected: 0.001, want: true},
		"that name a second":            {served: 0.1, rejected: 0.02, wait: 1, want: true},
		"not those that name many":      {served: 0.1, rejected: 0.02, wait: 10},
		"nor rejections nearly as slow": {served: 0.1, rejected: 0.08},
		"nor a difference too small":    {served: 0.002, rejected: 0.0002},
	} {
		a := ForThrottles(true)
		a.holds = new(holds)
		a.latency.Add(c.served)
		a.failureLatency.Add(c.rejected)
		assert.Equal(t, c.want, a.mayBeCapacity(1, &limiter.Outcome{RetryAt: 1 + c.wait}), name)
	}
}

func TestCallAboutToBeLostMayTryForASlotThatIsIdleInTransit(t *testing.T) {
	for name, c := range map[string]struct {
		served, rejected seconds
		tries            bool
	}{
		"a long way to the server": {1, 0.3, true},
		"a short one":              {1, 0.01, false},
		"before any answer":        {100, 0.01, false},
	} {
		s := newSim(ForThrottles(true))
		s.run(shedding(6, c.served, c.rejected), 20, 5.5)
		hold := s.Check(s.now, &limiter.Demand{})
		require.Equal(t, moment.Never, hold.Until, name)
		assert.Equal(t, c.tries, hold.YieldsAfter > 0, name)
	}
}

func TestWindowLeavesAMarginForCallsThatOvertake(t *testing.T) {
	s := newSim(ForThrottles(true))
	server := fixedWindow(20, 10)
	s.run(server, 1, 35)
	tally := s.run(server, 1, 22)
	require.Zero(t, tally.failed)
	assert.InDelta(t, 10.05, tally.sent[20]-tally.sent[0], 0.035, "about a round trip")
}

func TestStatedRateIsFollowedAsAFact(t *testing.T) {
	s := newSim(ForThrottles(true))
	s.suggestedRate = 3
	s.run(hiddenBucket(3, 3), 1, 10)
	assert.InDelta(t, 3, s.State(s.now).Rate, 0.1)
	assert.False(t, s.Check(s.now, &limiter.Demand{}).Guess)
}

func TestMisattributedFailuresTeachNothing(t *testing.T) {
	s, _ := blocked(ForThrottles(true), limiter.Throttled, 10)
	s.send(always(limiter.Misattributed, 0.1), new(simTally))
	assert.Equal(t, limiter.Calm, s.land().Alert)
}

func TestEarlyCallMayFailAfterItsHoldIsDropped(t *testing.T) {
	a := &Limiter{holds: &holds{even: newEvenRate(tally{calls: 10, took: 10})}}
	var first, early limiter.Claim
	a.Take(1, &first)
	a.Take(1, &early)
	require.True(t, early.Early)
	a.Settle(2, &first, &limiter.Outcome{Result: limiter.Misattributed, Sent: 1})
	assert.Equal(t, limiter.Calm, a.Settle(2, &early, &limiter.Outcome{Result: limiter.Throttled, Sent: 1}).Alert)
}

func TestLimiterStaysSaneWhateverTheServerDoes(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		servers := []simServer{
			always(limiter.Answered, 0.2), always(limiter.Failed, 0.001), always(limiter.TimedOut, 2), always(limiter.Reached, 0.2), always(limiter.Inconclusive, 0.2),
			always(limiter.Misattributed, 0.01), noisy(0.05, seed),
			hiddenBucket(3, 2), fixedWindow(5, 3), fixedWindow(30, 10), shedding(2, 0.4, 0), queueing(0.2, 1), noisy(0.3, seed),
		}
		s := newSim(ForFailures(seed%2 == 0))
		s.early = func() bool { return random.IntN(10) == 0 }
		for range 12 {
			s.run(servers[random.IntN(len(servers))], 1+random.IntN(6), 30*random.Float64())
			s.drain()
			state, note := s.State(s.now), fmt.Sprint("seed ", seed)
			require.Zero(t, state.InFlight, note)
			require.True(t, state.Rate >= 0 && state.Rate < 1e6, note)
			require.Less(t, s.Check(s.now, &limiter.Demand{}).Until, s.now+300, "with no answer to wait for, %s", note)
			require.Less(t, s.Forecast(s.now, &limiter.Demand{}, 100), moment.Never, note)
		}
	}
}

func TestOnlyARateCloseToTheStatedOneIsAFact(t *testing.T) {
	for rate, want := range map[float64]bool{9.5: true, 10.5: true, 7: false, 13: false} {
		a := &Limiter{suggestedRate: 10, holds: &holds{even: evenRate{rate: rate}}}
		assert.Equal(t, want, a.followsStatedRate(), rate)
	}
}

func TestProbeOfASlowServerIsTakenAsAcceptedOnceARejectionIsOverdue(t *testing.T) {
	a := &Limiter{holds: &holds{even: evenRate{rate: 1}, breaker: breaker{since: 1, lastProbe: 10}}}
	a.latency.Add(30)
	a.failureLatency.Add(0.5)
	assert.InDelta(t, 12.5, a.probeAcceptedAt(), 1.5)
}
