package soak

import (
	"cmp"
	"context"
	"flag"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/retry"
)

var callsFlag = flag.Int("calls", 0, "how many calls to make, from 50000 (default: a million, or 50000 with -short)")

const (
	workers    = 256
	leastCalls = 50_000
	rounds     = 5
)

func TestSoak(t *testing.T) {
	calls := cmp.Or(*callsFlag, 1_000_000)
	if testing.Short() {
		calls = cmp.Or(*callsFlag, leastCalls)
	}
	require.GreaterOrEqual(t, calls, leastCalls, "-calls is too few to meet every fault")
	each := calls / rounds
	// A million calls run with the default bound.
	partitions := min(10_000, calls/50)

	w := &witness{throttled: make([]atomic.Bool, calls), ran: make([]atomic.Bool, calls)}
	server := startServer(t, w, partitions)
	c := &caller{url: server.URL, endings: make(map[ending]int)}
	var waits, throttles, retries atomic.Int64
	transport := headroom.NewTransport(&http.Transport{DialContext: c.dial, MaxIdleConnsPerHost: workers},
		headroom.WithMaxPartitions(partitions),
		headroom.WithAttemptTimeout(patience),
		headroom.WithBackoff(retry.FullJitter(5*time.Millisecond, 100*time.Millisecond)),
		headroom.WithHooks(hooks.Hooks{
			OnWait:      func(context.Context, hooks.Wait) { waits.Add(1) },
			OnThrottled: func(context.Context, hooks.Throttled) { throttles.Add(1) },
			OnRetry:     func(context.Context, hooks.Retry) { retries.Add(1) },
		}),
	)
	c.client = &http.Client{Transport: transport}

	goroutines := runtime.NumGoroutine()
	var heaps []int
	t.Log("    calls  seconds  heap KiB  pooled  goroutines  connections")
	for round := range rounds {
		result := job.Run(t.Context(), each, workers, func(ctx context.Context, i int) error { return c.call(ctx, round*each+i) })
		require.NoError(t, result.Err)

		// With the pool emptied, whatever is still open or running has leaked.
		pooled := c.conns.Load()
		for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(10 * time.Millisecond) {
			transport.CloseIdleConnections()
			if c.conns.Load() == 0 && c.bodies.Load() == 0 && runtime.NumGoroutine() <= goroutines {
				break
			}
		}
		heaps = append(heaps, liveHeap())
		t.Logf("%9d %8.1f %9d %7d %11d %12d", (round+1)*each, result.Took.Seconds(), heaps[round]>>10, pooled, runtime.NumGoroutine(), c.conns.Load())
		require.Zero(t, c.conns.Load(), "connections left open")
		require.Zero(t, c.bodies.Load(), "request bodies left open")
		require.LessOrEqual(t, runtime.NumGoroutine(), goroutines, "goroutines")
		for _, budget := range transport.Budgets() {
			require.Zero(t, budget.InFlight+budget.Waiting, "a budget still counts a call: %+v", budget)
		}
	}
	t.Logf("endings: %v", c.endings)
	t.Logf("%d waits, %d throttles, %d retries, %d dials; server: %+v", waits.Load(), throttles.Load(), retries.Load(), c.dials.Load(), server.Stats())

	// The first two rounds fill the transport's and the server's tables. The allowance is for their growing in
	// steps, and at a million calls is about 6 bytes a call.
	settled := heaps[1]
	assert.LessOrEqual(t, slices.Max(heaps[2:]), settled+settled/25+512<<10, "heap")
	assert.Less(t, int(c.dials.Load()), calls/10, "connections are not being reused")

	assert.Zero(t, w.repeated.Load(), "POSTs that ran twice")
	assert.Zero(t, w.misshapen.Load(), "requests that arrived with the wrong body")
	assert.Zero(t, c.endings[wrongAnswer], wrongAnswer)
	assert.Greater(t, c.endings[succeeded], calls*9/10, succeeded)
	for _, end := range []ending{errorStatus, broken, brokenBody, cancelled, pastDue} {
		assert.Positive(t, c.endings[end], "no call ended: %s", end)
	}
	assert.Positive(t, min(waits.Load(), throttles.Load(), retries.Load()), "the faults missed a part of the transport")
}

// liveHeap collects twice, since pools keep their items through one collection.
func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
