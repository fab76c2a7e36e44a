package jobtest

import (
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
)

// admits counts how many of n calls to a URL are sent without waiting.
func admits(rt http.RoundTripper, url string, n int) (sent int) {
	for range n {
		if fake.Send(rt, with(Request(url), headroom.NoWait())).Err == nil {
			sent++
		}
	}
	return sent
}

func hourly(host string, n float64) headroom.Limit {
	return headroom.Limit{Host: host, Rate: n, Burst: n, Per: time.Hour}
}

func TestWildcardGivesEachHostItsOwnBudget(t *testing.T) {
	t.Parallel()
	type step struct {
		url  string
		sent int
	}
	for host, steps := range map[string][]step{
		"*":          {{"https://a.test/", 2}, {"https://b.test/", 2}, {"http://A.test./other", 0}, {"https://a.test:8443/", 0}, {"http://[::1]:81/", 2}},
		"*.Sub.test": {{"https://a.sub.test/", 2}, {"https://b.a.SUB.test/", 2}, {"https://sub.test/", 5}, {"https://nosub.test/", 5}},
		"*:443":      {{"https://a.test/", 2}, {"https://a.test:443/", 0}, {"http://a.test/", 5}},
	} {
		bubble(t, host, func(t *testing.T) {
			s := headroom.NewTransport(fake.Answer(200), headroom.WithLimit(hourly(host, 2)))
			for _, step := range steps {
				assert.Equal(t, step.sent, admits(s, step.url, 5), step.url)
			}
			assert.NotContains(t, s.Budgets()[0].Host, "*")
		})
	}
	for _, host := range []string{"**", "*.", "*example.com", "a.*.com", "*.*.com", "*:"} {
		assert.Error(t, hourly(host, 1).Validate(), host)
	}
}

func TestWildcardForgetsHostsButNotThoseThatMustWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := headroom.Limit{Host: "*", Rate: 1}
		rt := headroom.NewTransport(fake.Answer(200), headroom.WithLimit(limit), headroom.WithLimit(hourly("*.slow.test", 1)), headroom.WithMaxPartitions(10))
		require.Equal(t, 1, admits(rt, "https://www.slow.test/", 1))
		crawl := func(from, to int) (heap int64) {
			for i := from; i < to; i++ {
				require.Equal(t, 1, admits(rt, fmt.Sprintf("https://site%d.test/", i), 1))
			}
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		before := crawl(0, 100)
		assert.Less(t, crawl(100, 2100)-before, int64(300_000), "a budget takes over 500 bytes")
		assert.Zero(t, admits(rt, "https://www.slow.test/", 1))
	})
}

func TestSetLimitsKeepsWhatWasSpent(t *testing.T) {
	t.Parallel()
	const url = "https://api.test/items/1"
	perSecond := headroom.Limit{Host: "api.test", Rate: 100, Burst: 100}
	for name, c := range map[string]struct {
		limits []headroom.Limit
		left   int
	}{
		"unchanged":          {[]headroom.Limit{hourly("api.test", 10), perSecond}, 4},
		"raised":             {[]headroom.Limit{hourly("API.test", 15)}, 9},
		"lowered":            {[]headroom.Limit{hourly("api.test", 8)}, 2},
		"below the spending": {[]headroom.Limit{hourly("api.test", 3)}, 0},
		"removed":            {nil, 20},
		"for other calls":    {[]headroom.Limit{hourly("*", 10)}, 10},
		"for one id":         {[]headroom.Limit{{Host: "api.test", Path: "/items/1", Rate: 1}}, 1},
		"for another id":     {[]headroom.Limit{{Host: "api.test", Path: "/items/2", Rate: 1}}, 20},
	} {
		bubble(t, name, func(t *testing.T) {
			rt := headroom.NewTransport(fake.Answer(200), headroom.WithLimit(perSecond), headroom.WithLimit(hourly("api.test", 10)))
			require.Equal(t, 6, admits(rt, url, 6))
			time.Sleep(time.Second)
			require.NoError(t, rt.SetLimits(c.limits...))
			assert.Equal(t, c.left, admits(rt, url, 20))
			assert.LessOrEqual(t, len(rt.Budgets()), len(c.limits))
		})
	}
}

func TestSetLimitsKeepsTheLineInOrder(t *testing.T) {
	t.Parallel()
	fast := headroom.Limit{Host: "api.test", Rate: 1}
	for name, c := range map[string]struct {
		limit headroom.Limit
		store bool
	}{
		"new numbers":  {limit: fast},
		"with a store": {limit: fast, store: true},
		"a new limit":  {limit: headroom.Limit{Host: "*", Rate: 1}},
		"one id":       {limit: headroom.Limit{Host: "api.test", Path: "/items/1", Rate: 1}},
	} {
		bubble(t, name, func(t *testing.T) {
			opts := []headroom.Option{headroom.WithLimit(headroom.Limit{Host: "api.test", Rate: 1, Per: time.Minute})}
			if c.store {
				opts = append(opts, headroom.WithStore(newMemoryStore()))
			}
			s := fake.NewScript(fake.Answer(200))
			rt := headroom.NewTransport(s, opts...)
			var calls sync.WaitGroup
			for i := range 6 {
				calls.Go(func() {
					assert.NoError(t, fake.Send(rt, Request("https://api.test/items/1?"+strconv.Itoa(i))).Err)
				})
				time.Sleep(100 * time.Millisecond)
			}
			start := time.Now()
			require.NoError(t, rt.SetLimits(c.limit))
			calls.Wait()
			assert.InDelta(t, 4.5, time.Since(start).Seconds(), 0.6)
			time.Sleep(time.Minute) // lets the store's last steps end
			for i, a := range s.Arrivals() {
				assert.Equal(t, strconv.Itoa(i), a.Request.URL.RawQuery)
			}
		})
	}
}

func TestSetLimitsKeepsSlotsThatAreTaken(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		rt := headroom.NewTransport(fake.Answer(200), headroom.WithLimit(headroom.Limit{Host: "api.test", Concurrency: 1}))
		open, err := rt.RoundTrip(Request("https://api.test/"))
		require.NoError(t, err)
		require.NoError(t, rt.SetLimits(headroom.Limit{Host: "api.test", Concurrency: 1, Rate: 100, Burst: 100}))
		assert.Zero(t, admits(rt, "https://api.test/", 1))
		var waiter sync.WaitGroup
		waiter.Go(func() { assert.Equal(t, time.Minute, fake.Send(rt, Request("https://api.test/")).Took) })
		time.Sleep(time.Minute)
		require.NoError(t, rt.SetLimits(headroom.Limit{Host: "api.test", Concurrency: 2}))
		waiter.Wait()
		require.NoError(t, open.Body.Close())
		assert.InDelta(t, 2, rt.Budgets()[0].Remaining, 0)
	})
}

func TestSetLimitsKeepsWhatWasLearned(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := headroom.NewTransport(fake.Answer(200, "X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 3000"))
		require.Equal(t, 1, admits(s, "https://api.test/items/1", 1))
		require.NoError(t, s.SetLimits(headroom.Limit{Host: "api.test", Path: "/items", Rate: 100}))
		assert.Zero(t, admits(s, "https://api.test/items/1", 1))
	})
}

func TestSetLimitsRefusesAnInvalidLimitAndChangesNothing(t *testing.T) {
	t.Parallel()
	rt := headroom.NewTransport(fake.Answer(200), headroom.WithLimit(hourly("api.test", 1)))
	require.ErrorContains(t, rt.SetLimits(hourly("api.test", 5), headroom.Limit{Host: "api.test"}), "limit number 2: the Rate must be set")
	assert.Equal(t, 1, admits(rt, "https://api.test/", 5))
}

// BenchmarkWildcard calls a new host each time, and reports the memory that is in use at the end.
func BenchmarkWildcard(b *testing.B) {
	rt := headroom.NewTransport(fake.Answer(200), headroom.WithLimit(headroom.Limit{Host: "*", Rate: 1}))
	for i := 0; b.Loop(); i++ {
		require.NoError(b, fake.Send(rt, Request(fmt.Sprintf("https://site%d.test/", i))).Err)
	}
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	b.ReportMetric(float64(m.HeapAlloc)/1e6, "MB-live")
	runtime.KeepAlive(rt)
}
