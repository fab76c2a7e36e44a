package lease

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/policy"
)

func TestWhenTheStoreIsLost(t *testing.T) {
	for name, tt := range map[string]struct {
		took seconds
		err  error
		lost bool
	}{
		"slow":     {0.45, nil, false},
		"too slow": {1.5, nil, true},
		"failing":  {0.001, errDown, true},
	} {
		play(t, name, declaredRate(10, 10), func(t *testing.T, r *rig) {
			r.check()
			r.answer(tt.took, policy.Tally{}, tt.err)
			assert.Equal(t, tt.lost, r.fleet.lost())
		})
	}
	play(t, "silent", declaredRate(10, 10), func(t *testing.T, r *rig) {
		r.check()
		r.now += 1.5
		r.check()
		assert.Equal(t, []hooks.StoreChanged{{Err: errStoreSlow}}, r.fleet.Changes())
	})
	play(t, "a step left from before the return says nothing", declaredRate(10, 10), func(t *testing.T, r *rig) {
		r.check()
		r.now += 1.5
		r.fleet.judge(nil, r.now)
		r.check()
		assert.False(t, r.fleet.lost())
	})
	play(t, "an old failure says nothing", declaredRate(10, 10), func(t *testing.T, r *rig) {
		r.fleet.judge(nil, 2)
		r.fleet.judge(errDown, 1)
		assert.Empty(t, r.fleet.Changes())
	})
	play(t, "only the last changes are kept", declaredRate(10, 10), func(t *testing.T, r *rig) {
		for range 50 {
			r.fleet.judge(errDown, 1)
			r.fleet.judge(nil, 1)
		}
		assert.Equal(t, []hooks.StoreChanged{{Err: errDown}, {}, {Err: errDown}, {}}, r.fleet.Changes())
	})
}

func TestTheUsualTrip(t *testing.T) {
	for name, tt := range map[string]struct {
		trips []seconds
		want  seconds
	}{
		"a new connection is ignored": {[]seconds{3, 1}, 1},
		"so are a few stalls":         {[]seconds{1, 1, 1, 1, 9, 9, 9}, 1},
		"a lasting change is not":     {[]seconds{1, 1, 1, 1, 1, 1, 1, 1, 9, 9, 9, 9}, 9},
	} {
		var r roundTrips
		for _, trip := range tt.trips {
			r.add(trip)
		}
		assert.Equal(t, tt.want, r.usual, name)
	}
}

func TestTheLeastTrip(t *testing.T) {
	var r roundTrips
	r.add(9)
	r.add(2)
	assert.Zero(t, r.least, "the first ones include connecting")
	r.add(5)
	assert.Equal(t, 2.0, r.least)
}

func TestAnnouncingPauses(t *testing.T) {
	for name, tt := range map[string]struct {
		lengths []seconds
		trip    seconds
		want    []time.Duration
	}{
		"a burst is announced once": {[]seconds{2, 2.125}, 0, []time.Duration{2 * time.Second}},
		"a longer pause is news":    {[]seconds{2, 3}, 0, []time.Duration{2 * time.Second, 3 * time.Second}},
		"a bogus one is cut":        {[]seconds{1e6}, 0, []time.Duration{time.Hour}},
		"the way there is left out": {[]seconds{2}, 0.5 + storeTimeout, []time.Duration{1750 * time.Millisecond}},
	} {
		play(t, name, reportedQuota(), func(t *testing.T, r *rig) {
			r.fleet.trips.least = tt.trip
			for _, length := range tt.lengths {
				r.fleet.Announce(r.now, r.now+length, reqkey.DigestOf("route"))
				r.Unlock(r.now)
			}
			require.Len(t, r.announced, len(tt.want))
			for i, want := range tt.want {
				assert.InDelta(t, want, r.announced[i], float64(time.Microsecond))
			}
		})
	}
}

func TestHearingPauses(t *testing.T) {
	route := reqkey.DigestOf("route")
	play(t, "another's holds until it ends", reportedQuota(), func(t *testing.T, r *rig) {
		r.fleet.heardPause("not a digest", time.Hour)
		r.fleet.heardPause(route.Hex(), 2*time.Second)
		assert.Equal(t, start+2, r.fleet.PausedUntil(route, start+1))
		assert.False(t, r.fleet.HasPauses(start+2))
	})
	play(t, "the echo of our own does not", reportedQuota(), func(t *testing.T, r *rig) {
		r.fleet.Announce(start, start+2, route)
		r.fleet.heardPause(route.Hex(), 2*time.Second)
		assert.Zero(t, r.fleet.PausedUntil(route, start))
	})
	t.Run("memory is bounded, and freed as they end", func(t *testing.T) {
		p := newPauses()
		nth := func(i int) reqkey.Digest { return reqkey.Digest{byte(i), byte(i >> 8), byte(i >> 16)} }
		for i := range 70_000 {
			p.remember(1, nth(i), pause{known: 2})
		}
		assert.Len(t, p.byDigest, 65_536)
		for range 70_000 {
			p.remember(3, route, pause{known: 4})
		}
		assert.Len(t, p.byDigest, 1)
	})
}

func TestHowManyShareALimit(t *testing.T) {
	for name, tt := range map[string]struct {
		limit, everyone roster
		inRecord        int
		lost            bool
		want            float64
	}{
		"nothing heard yet":                {want: 4},
		"nothing heard, and lost":          {lost: true, want: 1},
		"a first count may be low":         {limit: roster{members: 1}, want: 4},
		"a second is believed":             {limit: roster{members: 1, before: 1}, want: 1},
		"quiet members count":              {limit: roster{members: 6, before: 6}, inRecord: 1, want: 6},
		"so do those that are not listed":  {limit: roster{members: 2, before: 2}, inRecord: 5, want: 5},
		"so do the unused":                 {limit: roster{members: 2, before: 2}, everyone: roster{members: 9, unused: 3}, want: 5},
		"but nobody twice":                 {limit: roster{members: 3, before: 3}, everyone: roster{members: 3, unused: 3}, want: 3},
		"before the first call, all count": {everyone: roster{members: 9, before: 9}, lost: true, want: 9},
		"a flushed store counts from one":  {limit: roster{members: 1, before: 7}, want: 7},
	} {
		play(t, name, declaredRate(10, 10), func(t *testing.T, r *rig) {
			*r.roster, r.fleet.census.everyone, r.members = tt.limit, tt.everyone, tt.inRecord
			if tt.lost {
				r.fleet.judge(errDown, start)
			}
			assert.Equal(t, tt.want, r.parts())
		})
	}
}

func TestRollCalls(t *testing.T) {
	// within counts the roll calls that the census's timer makes in a time.
	within := func(r *rig, d time.Duration) int {
		before := len(r.rolls())
		synctest.Sleep(d)
		return len(r.rolls()) - before
	}
	play(t, "end once a transport is used with no declared limit", reportedQuota(), func(t *testing.T, r *rig) {
		r.fleet.Watch()
		assert.Equal(t, 1.0, r.rolls()[0].Held)
		assert.Equal(t, 5, within(r, 11*time.Second))
		r.fleet.Changes()
		assert.Zero(t, within(r, time.Minute))
	})
	play(t, "go on for a declared limit until the store is closed", declaredRate(10, 10), func(t *testing.T, r *rig) {
		r.fleet.Changes()
		r.check()
		require.Equal(t, 2*5, within(r, 11*time.Second))
		r.rolls()[0].done(policy.Tally{}, policy.ErrStoreClosed)
		assert.Zero(t, within(r, time.Minute))
	})
	play(t, "are bounded", declaredRate(10, 10), func(t *testing.T, r *rig) {
		for i := range 100 {
			r.fleet.census.join(newRoster(reqkey.DigestOf(strconv.Itoa(i))))
		}
		r.fleet.Watch()
		assert.Len(t, r.rolls(), 16+1)
	})
}
