package jobtest

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func TestUnknownServer(t *testing.T) {
	t.Parallel()
	req, ok := Request("/items"), fake.Answer(200)
	for name, tc := range map[string]struct {
		first fake.RoundTripper
		most  time.Duration
	}{
		"answers": {slow(100*ms, ok), 100 * ms},
		"fails":   {slow(100*ms, fake.Fail(io.ErrUnexpectedEOF)), second},
		"hangs":   {fake.Hang, second + ms},
	} {
		bubble(t, "gets 4 calls until it "+name, func(t *testing.T) {
			script := fake.NewScript(tc.first, tc.first, tc.first, tc.first, ok)
			c := newClient(t, script, headroom.WithMaxAttempts(1))
			c.start(4, within(t, minute, req))
			rest := c.start(96, req)
			assert.Len(t, script.Arrivals(), 4)
			between(t, 100*ms, tc.most, succeed(t, rest()))
		})
	}
	bubble(t, "gets the rest if the first calls are cancelled", func(t *testing.T) {
		c := newClient(t, fake.NewScript(fake.Hang, fake.Hang, fake.Hang, fake.Hang, ok))
		ctx, cancel := context.WithCancel(t.Context())
		c.start(4, req.WithContext(ctx))
		time.AfterFunc(100*ms, cancel)
		between(t, 100*ms, second, succeed(t, c.start(96, req)()))
	})
	bubble(t, "gets 4 calls over all routes", func(t *testing.T) {
		script := fake.NewScript(slow(100*ms, ok))
		c := newClient(t, script)
		for i := range 20 {
			defer c.start(1, Request("/"+Word(i)))()
		}
		assert.Len(t, script.Arrivals(), 4)
	})
	bubble(t, "that shows no limit is not paced", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{Latency: 100 * ms})
		c.goes(1, req)
		assert.Equal(t, 100*ms, succeed(t, c.start(500, req)()))
	})
}

func TestRemainingQuotaIsNotOverspent(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	for name, tc := range map[string]struct {
		before []int
		most   int
	}{
		"calls in flight are counted":  {[]int{3}, 3},
		"somebody else spent the rest": {[]int{90, 2}, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			var steps []fake.RoundTripper
			for _, n := range tc.before {
				steps = append(steps, fake.Answer(200, left(n)...))
			}
			script := fake.NewScript(append(steps, fake.Hang)...)
			c := newClient(t, script)
			c.goes(len(steps), req)
			c.start(50, req.WithContext(t.Context()))
			time.Sleep(59 * second)
			assert.LessOrEqual(t, len(script.Arrivals())-len(steps), tc.most)
		})
	}
	for _, late := range []int{1, 50} {
		bubble(t, fmt.Sprint("a late response with ", late, " left adds none"), func(t *testing.T) {
			c := newClient(t, fake.NewScript(slow(500*ms, fake.Answer(200, left(late)...)), fake.Answer(200, left(0)...)))
			earlier := c.start(1, req)
			time.Sleep(100 * ms)
			c.goes(1, req)
			earlier()
			c.holds(req)
		})
	}
	bubble(t, "a reset is tested with one call", func(t *testing.T) {
		script := fake.NewScript(fake.Answer(200, left(0)...), slow(500*ms, fake.Answer(200, left(0)...)))
		c := newClient(t, script)
		c.goes(1, req)
		c.start(50, req.WithContext(t.Context()))
		time.Sleep(90 * second)
		assert.Len(t, script.Arrivals(), 2)
	})
	bubble(t, "replicas overspend by no more than they have in flight", func(t *testing.T) {
		const replicas, workers = 3, 4
		srv := mocksrv.InMemory(t, WithLatency(40*ms, 20*ms, mocksrv.Limit(30, minute)))
		for range replicas {
			c := newClient(t, srv)
			for range workers {
				go func() {
					for t.Context().Err() == nil {
						c.send(req.WithContext(t.Context()))
					}
				}()
			}
		}
		time.Sleep(59 * second)
		assert.GreaterOrEqual(t, srv.Stats().Accepted, 30-2*replicas, "each may keep two probes")
		assert.LessOrEqual(t, srv.Stats().Rejected, replicas*workers)
	})
}

func TestSkewedAndRoundedResets(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	for _, dialect := range []mocksrv.Dialect{xRateLimit, mocksrv.XRateLimitMillis, mocksrv.XRateLimitISO, mocksrv.XRateLimitDate} {
		for _, skew := range []time.Duration{5 * minute, -5 * minute} {
			bubble(t, fmt.Sprint(dialect, " off by ", skew), func(t *testing.T) {
				cfg := Limits(dialect, Window(1, 3*second))
				cfg.ClockSkew = skew
				c, _ := serve(t, cfg)
				c.goes(1, req)
				c.waits(3*second, 4100*ms, req)
			})
		}
	}
	for _, length := range []time.Duration{2900 * ms, 900 * ms} {
		bubble(t, fmt.Sprint("a reset in ", length, " is rounded down"), func(t *testing.T) {
			cfg := Limits(xRateLimit, Window(1, length))
			cfg.RoundDown = true
			c, _ := serve(t, cfg)
			for range 10 {
				r := c.send(req)
				assert.Equal(t, 200, r.Status)
				assert.LessOrEqual(t, headroom.StatsOf(r.Response).Attempts, 2)
			}
		})
	}
}
