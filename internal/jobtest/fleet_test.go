package jobtest

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
)

// bench/sweeps has the jobs that measure a fleet's pace, with a store that works and with one that fails.

func TestFleetSeldomAsksTheStoreWithQuotaToSpare(t *testing.T) {
	t.Parallel()
	for name, gap := range map[string]time.Duration{"flat out": 0, "a call a second": time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFleet(t, FleetServer(mocksrv.FixedWindow, mocksrv.XRateLimit, 100_000, time.Hour), 8)
				var wg sync.WaitGroup
				for member := range s.members {
					wg.Go(func() {
						for range 400 {
							assert.True(t, s.call(t.Context(), member))
							time.Sleep(gap)
						}
					})
				}
				wg.Wait()
				assert.LessOrEqual(t, s.store.steps.Load(), int64(8*400/20))
			})
		})
	}
}

func TestFleetLendsABusyMemberWhatIdleOnesLeave(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newFleet(t, FleetServer(mocksrv.FixedWindow, mocksrv.Draft08, 1000, time.Minute), 8)
		for i := range 16 {
			require.True(t, s.call(t.Context(), i/2))
		}
		s.members = s.members[:1]
		assert.Less(t, s.work(t, 1000-16), policy.LeaseTime+time.Second)
		assert.Zero(t, s.srv.Stats().Rejected)
	})
}

// One unit left over in any window would cost such a job a whole window more.
func TestFleetSpendsEveryUnitOfAWindow(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newFleet(t, FleetServer(mocksrv.FixedWindow, mocksrv.Draft08, 400, 2*time.Second), 8)
		start := time.Now()
		var wg sync.WaitGroup
		for w := range 64 {
			wg.Go(func() {
				for range 25 {
					assert.True(t, s.call(t.Context(), w%8))
				}
			})
		}
		wg.Wait()
		assert.Less(t, time.Since(start), 8*time.Second)
		assert.LessOrEqual(t, s.srv.Stats().Rejected, 3)
	})
}

func TestFleetSharesAPause(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newFleet(t, mocksrv.Config{Script: []mocksrv.Reply{{Status: 429, RetryAfter: 30 * time.Second}}}, 2, headroom.WithMaxAttempts(1))
		start := time.Now()
		require.False(t, s.call(t.Context(), 0))
		time.Sleep(10 * time.Millisecond)
		require.True(t, s.call(t.Context(), 1))
		assert.InDelta(t, 30, time.Since(start).Seconds(), 0.1)
	})
}

func TestFleetHoldsNoCallForASlowStore(t *testing.T) {
	t.Parallel()
	for _, latency := range []time.Duration{70 * time.Millisecond, 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newFleet(t, mocksrv.Limit(1000, time.Minute), 1)
			s.store.latency = latency
			for range 300 {
				start := time.Now()
				require.True(t, s.call(t.Context(), 0))
				require.LessOrEqual(t, time.Since(start), 100*time.Millisecond)
			}
		})
	}
}

// bench/sweeps has other limits and latencies.
func TestASlowStoreCostsUnderATenth(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		job := SlowStoreJob{Server: mocksrv.Config{Latency: 10 * ms}, Limit: policy.Limit{Rate: 40, Burst: 10}, Members: 4, Workers: 16, For: 5 * time.Second}
		job.Run(t, 45*ms)
	})
}

func TestAnOutageAfterAQuietTimeSplitsADeclaredLimit(t *testing.T) {
	t.Parallel()
	const members, flood = 4, 5 * time.Second
	for name, tt := range map[string]struct {
		limit policy.Limit
		// callers is how many members make a call before the outage, gap apart.
		callers int
		gap     time.Duration
		allowed float64
	}{
		"all have called together": {policy.Limit{Rate: 10, Burst: 10}, members, 0, 60},
		"each has called alone":    {policy.Limit{Rate: 10, Burst: 10}, members, time.Minute, 60},
		"one has called":           {policy.Limit{Rate: 10, Burst: 10}, 1, 0, 60},
		"none has called":          {policy.Limit{Rate: 10, Burst: 10}, 0, 0, 60},
		"concurrency":              {policy.Limit{Concurrency: 8}, members, time.Minute, 8 * 25},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newFleet(t, mocksrv.Config{Latency: 200 * ms}, members, Declare(tt.limit))
			for member := range tt.callers {
				require.True(t, s.call(t.Context(), member))
				time.Sleep(tt.gap)
			}
			time.Sleep(2 * policy.LeaseTime)
			s.store.fail(StoreDown)
			done := s.flood(t, 4*members, flood+100*ms)
			assert.LessOrEqual(t, done, tt.allowed)
			assert.GreaterOrEqual(t, done, 0.85*tt.allowed)
		})
	}
}

func TestAnOutageLeavesAMemberItsPartOfTheBurst(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newFleet(t, mocksrv.Config{}, 2, Declare(policy.Limit{Rate: 1, Per: time.Hour, Burst: 1000}))
		require.True(t, s.call(t.Context(), 0))
		time.Sleep(2 * policy.LeaseTime)
		s.store.fail(StoreDown)
		s.members = s.members[:1]
		assert.Less(t, s.work(t, 400), time.Second)
	})
}

func TestACallHeldByOneBudgetLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newFleet(t, mocksrv.Config{}, 1, Declare(policy.Limit{Rate: 1, Per: time.Minute}), Declare(policy.Limit{Rate: 5, Burst: 5}))
		start := time.Now()
		require.True(t, s.call(t.Context(), 0))
		require.True(t, s.call(t.Context(), 0))
		assert.InDelta(t, 60, time.Since(start).Seconds(), 0.1)
		const rollCalls = 3 * 32
		assert.Less(t, s.store.steps.Load(), int64(rollCalls+30))
	})
}
