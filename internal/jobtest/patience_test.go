package jobtest

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func TestLongestWaitInAHandler(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "is a minute", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Limit(1, 70*second))
		c.goes(1, req)
		c.refuses(hooks.MaxWait, inHandler(req))
		time.Sleep(12 * second)
		c.waits(58*second, minute, inHandler(req))
	})
	bubble(t, "gives way to the user's", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Limit(1, 5*minute), headroom.WithMaxWait(10*minute))
		c.goes(1, req)
		c.waits(5*minute, 301*second, inHandler(req))
	})
	bubble(t, "bounds a run of throttles", func(t *testing.T) {
		c, srv := serveFlaky(t, 20*ms, fake.Answer(429))
		c.goes(5, req)
		srv.failFor(time.Hour)
		r := c.send(inHandler(req))
		assert.Equal(t, http.StatusTooManyRequests, r.Status)
		between(t, 20*second, 61*second, r.Took)
	})
}

// The subtests share the default logger, so they do not run in parallel.
func TestLongHoldIsLogged(t *testing.T) {
	for name, tt := range map[string]struct {
		period time.Duration
		opts   []headroom.Option
		lines  int
	}{
		"once for the budget":   {period: 20 * minute, lines: 1},
		"not if it is short":    {period: 50 * second},
		"not if hooks are told": {period: 20 * minute, opts: []headroom.Option{headroom.WithHooks(new(fake.Log).Hooks())}},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
			synctest.Test(t, func(t *testing.T) {
				rt := headroom.NewTransport(mocksrv.InMemory(t, mocksrv.Limit(10, tt.period)), tt.opts...)
				require.Zero(t, runBatch(rt, 10, 1, overRoutes).lost)
				require.Zero(t, runArrivals(rt, 10, second, overRoutes).lost)
			})
			assert.Equal(t, tt.lines, strings.Count(out.String(), "\n"), out.String())
			assert.Equal(t, tt.lines, strings.Count(out.String(), "host="+host))
			assert.NotContains(t, out.String(), "/v2")
		})
	}
}

func TestAttempts(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	throttled := func(times int, headers ...string) *fake.Script {
		steps := []fake.RoundTripper{fake.Answer(200)}
		for range times {
			steps = append(steps, fake.Answer(429, headers...))
		}
		return fake.NewScript(append(steps, fake.Answer(200))...)
	}
	for name, headers := range map[string][]string{"bare": nil, "timed": {"Retry-After: 3"}} {
		bubble(t, "are not used by "+name+" throttles", func(t *testing.T) {
			c := newClient(t, throttled(12, headers...))
			c.goes(1, req)
			assert.Equal(t, http.StatusOK, c.send(req).Status)
		})
		bubble(t, "that the user set count "+name+" throttles", func(t *testing.T) {
			c := newClient(t, throttled(12, headers...), headroom.WithMaxAttempts(5))
			c.goes(1, req)
			assert.Equal(t, 5, headroom.StatsOf(c.send(req).Response).Attempts)
		})
		bubble(t, "end within 20 sends and the longest wait of "+name+" throttles", func(t *testing.T) {
			c := newClient(t, throttled(100, headers...))
			c.goes(1, req)
			r := c.send(req)
			assert.Equal(t, http.StatusTooManyRequests, r.Status)
			assert.LessOrEqual(t, headroom.StatsOf(r.Response).Attempts, 20)
			assert.LessOrEqual(t, r.Took, 65*minute)
		})
	}
	bubble(t, "outlast an hourly quota that shows only as bare throttles", func(t *testing.T) {
		c, _ := serve(t, WithLatency(50*ms, 0, Limits(mocksrv.NoHeaders, Window(30, time.Hour))))
		job := runBatch(c, 45, 1, byNumber)
		assert.Zero(t, job.lost, job)
	})
	bubble(t, "are five for a call that fails while others succeed", func(t *testing.T) {
		c, srv := serveFlaky(t, 30*ms, fake.Answer(500))
		srv.failIf(sameURL(byNumber(0)))
		keepCalling(t, c, 1, byNumber(1))
		time.Sleep(second)
		assert.Equal(t, 5, headroom.StatsOf(c.send(byNumber(0)).Response).Attempts)
	})
}

func TestServerThatHasNeverAnswered(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]fake.RoundTripper{"errors": fake.Fail(syscall.ECONNREFUSED), "5xx": fake.Answer(502)} {
		bubble(t, "gets 15 s of "+name, func(t *testing.T) {
			c, srv := serveFlaky(t, 10*ms, failure)
			srv.failFor(time.Hour)
			job := runBatch(c, 60, 30, overRoutes)
			assert.Equal(t, 60, job.lost)
			assert.LessOrEqual(t, job.slowest, 25*second)
			assert.Less(t, srv.failures(), 120, "go-retryablehttp would send 300")
		})
		bubble(t, "may be starting up, through "+name, func(t *testing.T) {
			c, srv := serveFlaky(t, 10*ms, failure)
			srv.failFor(8 * second)
			job := runBatch(c, 40, 10, byNumber)
			assert.Zero(t, job.lost, job)
		})
	}
	inEveryShape(t, "gets 90 s of bare throttles, and then 15 s", func(t *testing.T, s shape) {
		c, srv := serveFlaky(t, 30*ms, fake.Answer(429))
		srv.failFor(time.Hour)
		between(t, 65*second, 110*second, runBatch(c, 40, 40, s).slowest)
		assert.LessOrEqual(t, runBatch(c, 40, 40, s.from(40)).slowest, 20*second)
		// Throttles are watched for each credential, so where each has one call only its own backoff spaces them.
		most := 400 // what go-retryablehttp would send
		if s(0).Header.Get("Authorization") != s(1).Header.Get("Authorization") {
			most = 800
		}
		assert.Less(t, srv.failures(), most)
	})
	bubble(t, "may have a quota for the minute that is spent", func(t *testing.T) {
		c, srv := serveFlaky(t, 30*ms, fake.Answer(429))
		srv.failFor(59 * second)
		job := runBatch(c, 30, 3, byNumber)
		assert.Zero(t, job.lost, job)
	})
}

func TestSlowStart(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "doubles each second without an answer", func(t *testing.T) {
		c, srv := serveFlaky(t, minute, nil)
		results := c.start(40, req)
		for _, inFlight := range []int64{4, 8, 16, 32, 40} {
			time.Sleep(500 * ms)
			assert.Equal(t, inFlight, srv.sent.Load())
			time.Sleep(500 * ms)
		}
		succeed(t, results())
	})
	bubble(t, "takes a tenth of a deadline at most", func(t *testing.T) {
		c, _ := serveFlaky(t, 1700*ms, nil)
		assert.LessOrEqual(t, succeed(t, c.start(100, within(t, 2*second, req))()), 1901*ms)
	})
	for name, opts := range map[string][]headroom.CallOption{"NoWait": {headroom.NoWait()}, "MaxWait": {headroom.MaxWait(ms)}, "a full line": nil} {
		bubble(t, "refuses no call for "+name, func(t *testing.T) {
			c, _ := serveFlaky(t, 5*second, nil, headroom.WithMaxWaiters(1))
			succeed(t, c.start(30, with(req, opts...))())
		})
	}
	bubble(t, "ends when its calls are cancelled", func(t *testing.T) {
		c := newClient(t, fake.NewScript(fake.Hang, fake.Hang, fake.Hang, fake.Hang, fake.Answer(200)))
		ctx, cancel := context.WithCancel(t.Context())
		abandoned := c.start(4, req.WithContext(ctx))
		cancel()
		abandoned()
		c.goes(1, req)
	})
}
