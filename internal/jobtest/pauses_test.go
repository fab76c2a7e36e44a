package jobtest

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func TestRetryAfterPausesEveryCaller(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	for _, tc := range []struct {
		status      int
		headers     []string
		least, most time.Duration
	}{
		{429, []string{"Retry-After: 20"}, 20 * second, 22 * second},
		{503, []string{"Retry-After: 20"}, 20 * second, 22 * second},
		{403, []string{"Retry-After: 20"}, 20 * second, 22 * second},
		{418, []string{"Retry-After: 20"}, 20 * second, 22 * second},
		{429, []string{"Retry-After: 300"}, 300 * second, 305 * second},
		{429, left(0, "Retry-After: 20"), 20 * second, 22 * second},
		{429, left(56, "Retry-After: 90"), 90 * second, 95 * second},
		{429, []string{"Date: Sat, 01 Jan 2000 00:05:00 GMT", "Retry-After: Sat, 01 Jan 2000 00:05:20 GMT"}, 20 * second, 23 * second},
		{200, []string{"Retry-After: 20"}, 0, 0},
		{503, []string{"Retry-After: 0"}, 0, 0},
		{503, []string{"Retry-After: soon"}, 0, 0},
		{503, []string{"Retry-After: Fri, 31 Dec 1999 00:00:00 GMT"}, 0, 0},
	} {
		bubble(t, fmt.Sprint(tc.status, tc.headers), func(t *testing.T) {
			c := newClient(t, fake.NewScript(fake.Answer(tc.status, tc.headers...), fake.Answer(200)))
			c.rejected(tc.status, req)
			c.goes(1, Request("/items", Bearer("another")))
			c.waits(tc.least, tc.most, req)
		})
	}
}

func TestPauses(t *testing.T) {
	t.Parallel()
	req, ok := Request("/items"), fake.Answer(200)
	bubble(t, "a global one holds every route of its credential", func(t *testing.T) {
		c := newClient(t, fake.NewScript(ok, fake.Answer(429, "Retry-After: 20", "X-Ratelimit-Global: true"), ok))
		c.goes(1, Request("/seen"))
		c.rejected(429, req)
		c.holds(Request("/seen"))
		c.holds(Request("POST /unseen"))
		c.goes(1, Request("/items", Bearer("another")))
	})
	bubble(t, "one budget's leaves another's alone", func(t *testing.T) {
		core := fake.Answer(200, `RateLimit: "core";r=50;t=60`)
		c := newClient(t, fake.NewScript(core, fake.Answer(429, "Retry-After: 20", `RateLimit: "search";r=0;t=20`), core))
		c.goes(1, req)
		c.rejected(429, Request("/search"))
		c.goes(3, req)
		c.holds(Request("/search"))
	})
	for name, late := range map[string]fake.RoundTripper{"success": fake.Answer(200, left(50)...), "shorter pause": fake.Answer(429, "Retry-After: 1")} {
		bubble(t, "a late "+name+" does not shorten one", func(t *testing.T) {
			c := newClient(t, fake.NewScript(slow(second, late), fake.Answer(429, "Retry-After: 20"), ok), headroom.WithMaxAttempts(1))
			earlier := c.start(1, req)
			c.rejected(429, req)
			earlier()
			c.waits(19*second, 22*second, req)
		})
	}
	bubble(t, "an SDK's own retries respect one", func(t *testing.T) {
		script := fake.NewScript(fake.Answer(429, "Retry-After: 2"))
		c := newClient(t, script)
		for range 3 {
			c.rejected(429, req)
		}
		assert.Len(t, script.Gaps(), 2)
		for _, gap := range script.Gaps() {
			assert.GreaterOrEqual(t, gap, 2*second)
		}
	})
}

func TestBurstsOfRejections(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "callers paused together return without a second wave", func(t *testing.T) {
		cfg := WithLatency(40*ms, 0, mocksrv.Limit(10, second))
		srv := mocksrv.InMemory(t, cfg)
		var sent atomic.Int64
		c := newClient(t, fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
			switch n := sent.Add(1); {
			case n == 1:
				return fake.Reply(200), nil
			case n <= 101:
				return slow(40*ms, fake.Answer(429, "Retry-After: 1"))(req)
			}
			return srv.RoundTrip(req)
		}))
		c.goes(1, req)
		start := time.Now()
		assert.Less(t, succeed(t, c.start(100, req)()), 20*second)
		assert.GreaterOrEqual(t, srv.Requests()[0].Time.Sub(start), second)
		assert.LessOrEqual(t, srv.Stats().Rejected, 2)
	})
	bubble(t, "50 bare rejections at once are one slowdown", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{Latency: 100 * ms, Faults: []mocksrv.Fault{{Reply: mocksrv.Reply{Status: 429}, After: second, For: 100 * ms}}})
		var wg sync.WaitGroup
		var lately atomic.Int64
		start := time.Now()
		for range 50 {
			wg.Go(func() {
				// Unhindered, 50 workers make 500 calls in the last second.
				for time.Since(start) < 31*second && lately.Load() < 400 {
					r := c.send(req)
					assert.Equal(t, 200, r.Status)
					if r.Took > 110*ms || time.Since(start) < 2*second {
						lately.Store(0)
					} else {
						lately.Add(1)
					}
				}
			})
		}
		wg.Wait()
		assert.Less(t, time.Since(start), 30*second, "the time until 400 calls in a row go without a wait")
	})
	bubble(t, "one rejection for each call fails none", func(t *testing.T) {
		var seen sync.Map
		c := newClient(t, slow(40*ms, func(req *http.Request) (*http.Response, error) {
			if _, before := seen.LoadOrStore(req.URL.RawQuery, true); !before {
				return fake.Reply(429, "Retry-After: 1"), nil
			}
			return fake.Reply(200), nil
		}))
		var wg sync.WaitGroup
		results := make([]fake.Result, 500)
		for i := range results {
			wg.Go(func() { results[i] = c.send(Request("/items?" + Word(i))) })
		}
		wg.Wait()
		t.Log("the slowest took", succeed(t, results))
	})
}
