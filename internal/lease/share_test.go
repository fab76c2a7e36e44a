package lease

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/policy"
)

// near is the round trip to a store in which nothing is booked.
const near seconds = 0.0001

func TestHowLongACallWaitsForTheStore(t *testing.T) {
	for name, tt := range map[string]struct{ deadline, trip, want seconds }{
		"no deadline":                 {never, 0, 0.08},
		"a tenth of a short deadline": {0.2, 0, 0.02},
		"a store known to be slower":  {never, 0.1, 0},
	} {
		play(t, name, declaredRate(10, 10), func(t *testing.T, r *rig) {
			r.fleet.trips.add(tt.trip)
			d := &limiter.Demand{Cost: 1, Call: &limiter.Call{Began: start, Deadline: start + tt.deadline}}
			until := max(r.Check(start, d).Until, start)
			assert.InDelta(t, tt.want, until-start, tiny)
			assert.Zero(t, r.Check(until, d))
		})
	}
}

func TestALostRaceIsNotHeldAgainstAPromptStore(t *testing.T) {
	for trip, waits := range map[seconds]bool{0.01: true, 0.03: false} {
		play(t, fmt.Sprint(trip), declaredRate(0.1, 10), func(t *testing.T, r *rig) {
			r.connect(trip, policy.Tally{})
			for r.now < start+0.1 && !r.goes() {
				r.answer(trip, policy.Tally{}, nil)
			}
			assert.Equal(t, waits, !r.goes())
		})
	}
}

func TestALeaseTooSmallForTheCallInLineIsNoReasonToAskAtOnce(t *testing.T) {
	play(t, "5 held, 10 wanted and none to spare", reportedQuota(), func(t *testing.T, r *rig) {
		r.lease(near, noted, 5)
		r.waiting = 1
		r.Check(r.now, &limiter.Demand{Cost: 10})
		r.Unlock(r.now)
		spent := noted
		spent.Held = 900
		r.answer(near, spent, nil)
		assert.Greater(t, r.askAt, r.now)
	})
}

func TestALeasePaysUntilItExpires(t *testing.T) {
	for name, tt := range map[string]struct {
		after seconds
		calls int
	}{"in time": {1.9, 5}, "too late": {2.1, 0}} {
		play(t, name, declaredRate(1000, 1000), func(t *testing.T, r *rig) {
			r.lease(near, policy.Tally{}, 5)
			r.now += tt.after
			assert.Equal(t, tt.calls, r.drain())
			assert.Equal(t, hooks.WaitStore, r.check().Reason)
		})
	}
	play(t, "a new record voids it", declaredRate(1000, 1000), func(t *testing.T, r *rig) {
		r.lease(near, policy.Tally{}, 5)
		r.step(r.now)
		r.Unlock(r.now)
		r.answer(near, policy.Tally{Epoch: "another"}, nil)
		assert.Zero(t, r.drain())
	})
	play(t, "calls that went ahead of it are taken off", declaredRate(1000, 1000), func(t *testing.T, r *rig) {
		r.connect(near, policy.Tally{})
		r.check()
		r.take()
		r.take()
		r.answer(near, policy.Tally{Granted: 5, Held: 5}, nil)
		assert.Equal(t, 3, r.drain())
	})
}

func TestTheSizeOfALease(t *testing.T) {
	for name, tt := range map[string]struct {
		spare, pace      float64
		members, waiting int
		want             float64
	}{
		"plenty":                 {spare: 1e6, members: 8, want: 64},
		"a second's use":         {spare: 1e6, pace: 500, members: 8, want: 500},
		"half a part":            {spare: 160, members: 8, want: 10},
		"a long line, the whole": {spare: 160, members: 8, waiting: 99, want: 20},
		"the last unit":          {spare: 1, members: 8, waiting: 3, want: 1},
	} {
		play(t, name, reportedQuota(), func(t *testing.T, r *rig) {
			r.pace, r.members, r.waiting = tt.pace, tt.members, tt.waiting
			assert.Equal(t, tt.want, r.batchSize(start, &offer{spare: tt.spare}, demand{Cost: 1}))
		})
	}
}

func TestSupply(t *testing.T) {
	s := share{cost: 2, members: 5}
	for name, tt := range map[string]struct {
		offer     offer
		fleetPace float64
		want      supply
	}{
		"under 16 calls each":  {offer{spare: 159}, 0, scarce},
		"over":                 {offer{spare: 161}, 0, ample},
		"gone in five seconds": {offer{spare: 500}, 100, draining},
		"gone in seven":        {offer{spare: 700}, 100, ample},
		"no lease may lapse":   {offer{spare: 700, tight: true}, 0, draining},
	} {
		assert.Equal(t, tt.want, s.supplyOf(&tt.offer, tt.fleetPace), name)
	}
}

func TestWhenTheNextStepIs(t *testing.T) {
	// Each row starts from a lease of 100 that has just come, and makes so many calls.
	for name, tt := range map[string]struct {
		supply supply
		batch  float64
		trip   seconds
		calls  int
		want   seconds
	}{
		"plenty, most of the lease left":     {ample, 100, near, 70, never},
		"plenty, under a quarter left":       {ample, 100, near, 80, 0},
		"a small lease is not fetched ahead": {ample, 4, near, 100, never},
		"a modest one is":                    {ample, 16, near, 100, 0},
		"draining: given back when unused":   {draining, 100, near, 1, 0.1},
		"later if the store is far":          {draining, 100, 0.05, 1, 0.6},
		"scarce: calls in flight are told":   {scarce, 100, 0.05, 1, 0.1},
	} {
		play(t, name, reportedQuota(), func(t *testing.T, r *rig) {
			r.fleet.trips.add(tt.trip)
			r.epoch, r.held, r.expiresAt, r.last.at = "epoch", 100, never, start
			r.supply, r.batch = tt.supply, tt.batch
			for range tt.calls {
				r.Take(start, &limiter.Claim{Cost: 1})
			}
			assert.InDelta(t, min(tt.want, 1e9), min(r.stepAt(start)-start, 1e9), tiny)
		})
	}
	play(t, "a slot in use is renewed", limiter.NewSlots(1000), func(t *testing.T, r *rig) {
		r.lease(near, policy.Tally{}, 64)
		r.take()
		assert.InDelta(t, 1, r.timerAt-r.now, 0.01)
	})
	play(t, "a lost store is tried about twice a second", declaredRate(10, 10), func(t *testing.T, r *rig) {
		r.waiting = 1
		r.check()
		r.answer(0, policy.Tally{}, errDown)
		assert.InDelta(t, 0.5, r.timerAt-r.now, 0.25)
	})
	play(t, "a call in another line wastes one lease at most", declaredRate(1, 5), func(t *testing.T, r *rig) {
		r.lease(near, policy.Tally{}, 1)
		r.now += 0.2
		r.schedule()
		r.Unlock(r.now)
		require.Zero(t, r.sent().Held, "the lease was not given back")
		r.answer(near, policy.Tally{}, nil)
		r.check()
		assert.Nil(t, r.pending)
		r.waiting = 1
		r.check()
		assert.Positive(t, r.sent().Want)
	})
}

func TestWhenAnEmptyPoolIsTriedAgain(t *testing.T) {
	for name, tt := range map[string]struct {
		offer      offer // readyAt counts from now
		members    int
		inFlight   float64
		holdsSlots bool
		// tries is how many have failed. from and to bound the wait after the last.
		tries    int
		from, to seconds
	}{
		"alone, when it refills":       {offer: offer{readyAt: 0.5, rate: 2, size: 1}, members: 1, tries: 1, from: 0.5, to: 0.5},
		"a long wait is looked at":     {offer: offer{readyAt: 60}, members: 1, tries: 1, from: 15, to: 15},
		"at most once a second":        {offer: offer{readyAt: 2}, members: 1, tries: 1, from: 1, to: 1},
		"spread over a quarter bucket": {offer: offer{rate: 100, size: 41}, members: 21, tries: 1, from: 0, to: 0.1},
		"a large fleet, further":       {offer: offer{rate: 100, size: 1}, members: 1021, tries: 1, from: 0, to: 0.5},
		"an answer may come at once":   {offer: offer{readyAt: 60}, members: 2, inFlight: 1, tries: 1, from: 0.002, to: 0.006},
		"or be long in coming":         {offer: offer{readyAt: 60}, members: 2, inFlight: 1, tries: 20, from: 0.05, to: 0.15},
		"a slot is looked for oftener": {offer: offer{readyAt: never}, members: 2, holdsSlots: true, tries: 20, from: 0.01, to: 0.03},
		"but not by a large fleet":     {offer: offer{readyAt: never}, members: 1001, holdsSlots: true, tries: 20, from: 1, to: 3},
	} {
		// The waits are random, so the least and the most of many must come close to the bounds.
		least, most := never, 0.0
		for range 500 {
			s := share{holdsSlots: tt.holdsSlots, members: tt.members}
			s.totals.InFlight = tt.inFlight
			var wait seconds
			for range tt.tries {
				wait = s.retryAt(0, &tt.offer)
			}
			least, most = min(least, wait), max(most, wait)
		}
		assert.InDelta(t, tt.from, least, tiny+(tt.to-tt.from)/10, name)
		assert.InDelta(t, tt.to, most, tiny+(tt.to-tt.from)/10, name)
	}
}

func TestACeilingSurvivesRounding(t *testing.T) {
	for _, used := range []float64{0, 1e6 / 3, 1e11 / 3, 1.1e12, 1e13 / 7} {
		for _, spare := range []float64{0.1, 1.0 / 3, 0.7, 1} {
			o := offer{}.withSpare(spare, spare, used+0.3)
			assert.GreaterOrEqual(t, o.ceiling-used-0.3, spare)
			assert.Less(t, o.ceiling-used-0.3, spare+0.005)
		}
	}
}
