package mocksrv_test

import (
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

func TestAlgorithmTimelines(t *testing.T) {
	// Each allows 10 in 10 s. Four are spent at 2 s, and then as many as fit at each later time.
	at := []time.Duration{5 * time.Second, 10 * time.Second, 12 * time.Second, 15 * time.Second, time.Minute}
	for algorithm, want := range map[mocksrv.Algorithm][]int{
		mocksrv.FixedWindow:    {6, 0, 10, 0, 10},
		mocksrv.CalendarWindow: {6, 10, 0, 0, 10},
		mocksrv.SlidingLog:     {6, 0, 4, 6, 10},
		mocksrv.SlidingWindow:  {6, 0, 2, 3, 10},
		mocksrv.TokenBucket:    {9, 5, 2, 3, 10},
		mocksrv.GCRA:           {9, 5, 2, 3, 10},
	} {
		bubble(t, string(algorithm), one(mocksrv.Policy{Algorithm: algorithm, Quota: 10, Window: 10 * time.Second}), func(t *testing.T, srv *mocksrv.Server) {
			start := time.Now()
			time.Sleep(2 * time.Second)
			for range 4 {
				get(t, srv, "/")
			}
			var got []int
			for _, d := range at {
				time.Sleep(time.Until(start.Add(d)))
				got = append(got, drain(t, srv, "/"))
			}
			assert.Equal(t, want, got)
		})
	}
}

func headerCost(r *http.Request) int {
	n, _ := strconv.Atoi(r.Header.Get("Cost"))
	return n
}

// The wait that a refusal names is exact, and no algorithm lets more through than its rate and one burst.
func TestRetryAfterIsExact(t *testing.T) {
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.FixedWindow, mocksrv.CalendarWindow, mocksrv.SlidingLog, mocksrv.SlidingWindow, mocksrv.TokenBucket, mocksrv.GCRA} {
		for seed := range uint64(12) {
			random := rand.New(rand.NewPCG(seed, 1))
			quota := 1 + random.IntN([]int{5, 1000, math.MaxInt32}[seed%3])
			window := time.Duration(1+random.Int64N([]int64{3000, 30 * 86_400_000}[seed%2])) * time.Millisecond
			cfg := one(mocksrv.Policy{Algorithm: algorithm, Quota: quota, Window: window, CostFunc: headerCost})
			cfg.Dialect = mocksrv.OpenAIDialect // for Retry-After-Ms
			bubble(t, string(algorithm), cfg, func(t *testing.T, srv *mocksrv.Server) {
				start, spent := time.Now(), 0.0
				for range 60 {
					time.Sleep(time.Duration(random.Int64N(int64(window / 8))))
					n := 1 + random.IntN(quota)
					cost := strconv.Itoa(n)
					if a := get(t, srv, "/", "Cost", cost); a.status != http.StatusOK {
						wait, err := time.ParseDuration(a.header.Get("Retry-After-Ms") + "ms")
						require.NoError(t, err)
						time.Sleep(wait - time.Millisecond)
						require.Equal(t, http.StatusTooManyRequests, get(t, srv, "/", "Cost", cost).status)
						time.Sleep(time.Millisecond)
						require.Equal(t, http.StatusOK, get(t, srv, "/", "Cost", cost).status)
					}
					spent += float64(n)
					windows := float64(time.Since(start)) / float64(window)
					require.LessOrEqual(t, spent, float64(quota)*(math.Ceil(windows)+1))
				}
			})
		}
	}
}

// together sends n requests at once and returns when each accepted one was answered.
func together(t *testing.T, srv *mocksrv.Server, n int) (answered []time.Duration) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	start := time.Now()
	for range n {
		wg.Go(func() {
			if get(t, srv, "/").status == http.StatusOK {
				mu.Lock()
				defer mu.Unlock()
				answered = append(answered, time.Since(start))
			}
		})
	}
	wg.Wait()
	return answered
}

func TestLeakyBucketQueues(t *testing.T) {
	bubble(t, "", one(mocksrv.Policy{Algorithm: mocksrv.LeakyBucket, Quota: 2, Window: time.Second, Burst: 3}), func(t *testing.T, srv *mocksrv.Server) {
		assert.Equal(t, []time.Duration{0, 500 * time.Millisecond, time.Second}, together(t, srv, 5))
	})
}

func TestConcurrency(t *testing.T) {
	cfg := one(mocksrv.Policy{Algorithm: mocksrv.Concurrency, Quota: 3})
	cfg.Latency = time.Second
	bubble(t, "slots come back", cfg, func(t *testing.T, srv *mocksrv.Server) {
		assert.Len(t, together(t, srv, 10), 3)
		assert.Len(t, together(t, srv, 10), 3)
	})
	cfg = one(mocksrv.Policy{Algorithm: mocksrv.Concurrency, Quota: 1})
	bothWays(t, "one caller is never refused", cfg, func(t *testing.T, srv *mocksrv.Server) {
		for range 100 {
			get(t, srv, "/")
		}
		assert.Equal(t, mocksrv.Stats{Requests: 100, Accepted: 100}, srv.Stats())
	})
	cfg.Stream = mocksrv.Stream{Events: 2, Interval: time.Hour}
	bubble(t, "a stream holds its slot until it is closed", cfg, func(t *testing.T, srv *mocksrv.Server) {
		resp, err := srv.Client().Get(srv.URL)
		require.NoError(t, err)
		assert.Equal(t, http.StatusTooManyRequests, get(t, srv, "/").status)
		require.NoError(t, resp.Body.Close())
		time.Sleep(time.Millisecond)
		assert.Equal(t, http.StatusOK, get(t, srv, "/").status)
	})
}

func TestResetMeanings(t *testing.T) {
	// Each allows 10 in 100 s. One is spent at 20 s and three at 25 s.
	for _, c := range []struct {
		algorithm mocksrv.Algorithm
		reset     mocksrv.Reset
		want      string
	}{
		{mocksrv.FixedWindow, "", "r=6;t=95"},
		{mocksrv.CalendarWindow, "", "r=6;t=75"},
		{mocksrv.SlidingWindow, "", "r=6;t=75"},
		{mocksrv.SlidingWindow, mocksrv.ResetFull, "r=6;t=175"},
		{mocksrv.SlidingLog, "", "r=6;t=95"},
		{mocksrv.SlidingLog, mocksrv.ResetFull, "r=6;t=100"},
		{mocksrv.TokenBucket, "", "r=6;t=35"},
		{mocksrv.TokenBucket, mocksrv.ResetNext, "r=6;t=5"},
		{mocksrv.GCRA, "", "r=6;t=65"},
	} {
		cfg := one(mocksrv.Policy{Algorithm: c.algorithm, Reset: c.reset, Quota: 10, Window: 100 * time.Second, CostFunc: headerCost})
		bubble(t, string(c.algorithm)+" "+string(c.reset), cfg, func(t *testing.T, srv *mocksrv.Server) {
			time.Sleep(20 * time.Second)
			get(t, srv, "/", "Cost", "1")
			time.Sleep(5 * time.Second)
			assert.Equal(t, `"default";`+c.want, get(t, srv, "/", "Cost", "3").header.Get("RateLimit"))
		})
	}
}

func TestSetPolicies(t *testing.T) {
	bubble(t, "spending carries over", mocksrv.Limit(10, time.Minute), func(t *testing.T, srv *mocksrv.Server) {
		assert.Equal(t, 10, drain(t, srv, "/"))
		require.NoError(t, srv.SetPolicies(mocksrv.Policy{Quota: 4, Window: time.Minute}))
		assert.Equal(t, `"default";r=0;t=60`, get(t, srv, "/").header.Get("RateLimit"))
		require.NoError(t, srv.SetPolicies(mocksrv.Policy{Quota: 13, Window: time.Minute}))
		require.Error(t, srv.SetPolicies(mocksrv.Policy{Quota: 99}))
		assert.Equal(t, 3, drain(t, srv, "/"))
		require.NoError(t, srv.SetPolicies(mocksrv.Policy{Name: "new", Quota: 13, Window: time.Minute}))
		assert.Equal(t, 13, drain(t, srv, "/"))
	})
	bucket := mocksrv.Policy{Algorithm: mocksrv.TokenBucket, Quota: 1, Window: time.Second, Burst: 100}
	bubble(t, "a new rate counts from the change", one(bucket), func(t *testing.T, srv *mocksrv.Server) {
		drain(t, srv, "/")
		time.Sleep(3 * time.Second)
		bucket.Quota = 10
		require.NoError(t, srv.SetPolicies(bucket))
		time.Sleep(2 * time.Second)
		assert.Equal(t, 23, drain(t, srv, "/"))
	})
}
