package jobtest

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
)

func urgent(req *http.Request) *http.Request { return with(req, headroom.Priority(policy.High)) }

func TestPriorities(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "order the line, and equals keep their places", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(1, 10*second))
		c.goes(1, req)
		var wait func() []fake.Result
		for i, p := range []policy.Priority{policy.Low, policy.Normal, policy.High, policy.Normal, policy.High, policy.Low} {
			wait = c.start(1, with(Request("/items?"+strconv.Itoa(i)), headroom.Priority(p)))
		}
		succeed(t, wait())
		order := ""
		for _, r := range srv.Requests() {
			order += r.URL.RawQuery
		}
		assert.Equal(t, "241305", order)
	})
	bubble(t, "only high priority spends the reserve", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(100, minute), headroom.WithReserve(0.3))
		batch := c.start(100, req)
		time.Sleep(second)
		assert.InDelta(t, 69, srv.Stats().Requests, 1, "70, less at most two probes")
		c.goes(28, urgent(req))
		succeed(t, batch())
		assert.Zero(t, srv.Stats().Rejected)
	})
	bubble(t, "a declared limit has a reserve too", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{}, Declare(policy.Limit{Rate: 10, Per: minute, Burst: 10}), headroom.WithReserve(0.3))
		c.goes(7, req)
		c.holds(req)
		c.goes(3, urgent(req))
		c.holds(urgent(req))
	})
	bubble(t, "a reserve never takes the only call", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(1, minute), headroom.WithReserve(0.5))
		c.goes(1, req)
		between(t, 3*minute, 3*minute+5*second, succeed(t, c.start(3, req)()))
		assert.Zero(t, srv.Stats().Rejected)
	})
}

func TestWaitQueue(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "has a bound on request", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Limit(50, minute), headroom.WithMaxWaiters(100))
		c.goes(50, req)
		wait := c.start(1000, req)
		c.refuses(hooks.LineFull, req)
		succeed(t, c.start(1, urgent(req))())
		refused := 0
		for _, r := range wait() {
			if r.Err != nil {
				refused++
				assert.ErrorContains(t, r.Err, "WithMaxWaiters")
				assert.Zero(t, r.Took)
			}
		}
		assert.Equal(t, 900, refused)
	})
	bubble(t, "that moves is not bounded by the longest wait", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Limit(10, 5*minute))
		between(t, 45*minute, 46*minute, succeed(t, c.start(100, req)()))
	})
	bubble(t, "is left at once by a cancelled call, which spends nothing", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(1, minute))
		c.goes(1, req)
		ctx, cancel := context.WithCancel(t.Context())
		first, next := c.start(1, req.WithContext(ctx)), c.start(1, req)
		time.AfterFunc(50*ms, cancel)
		r := first()[0]
		assert.ErrorIs(t, r.Err, context.Canceled)
		assert.Equal(t, 50*ms, r.Took)
		between(t, minute, minute+second, succeed(t, next()))
		assert.Equal(t, 2, srv.Stats().Requests)
		assert.Zero(t, c.Budgets()[0].Waiting)
	})
	bubble(t, "refuses a call that would miss its deadline", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(1, minute))
		c.goes(1, req)
		refusal := c.refuses(hooks.Deadline, within(t, second, req))
		assert.ErrorIs(t, &refusal, context.DeadlineExceeded)
		assert.WithinDuration(t, time.Now().Add(minute), refusal.RetryAt, second)
		between(t, minute, minute+second, refusal.Wait)
		assert.Equal(t, 1, srv.Stats().Requests)
	})
	bubble(t, "counts the usual latency against a deadline", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{Latency: 2 * second}, Declare(policy.Limit{Rate: 1, Per: 10 * second}))
		c.goes(1, req)
		c.refuses(hooks.Deadline, within(t, 9*second, req))
		c.waits(10*second, 13*second, within(t, 14*second, req))
	})
	bubble(t, "counts the calls ahead against a deadline", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{}, Declare(policy.Limit{Rate: 1}))
		ahead := c.start(20, req)
		c.refuses(hooks.Deadline, within(t, 15*second, req))
		c.waits(0, 2*second, urgent(within(t, 15*second, req)))
		succeed(t, ahead())
	})
	bubble(t, "counts the windows ahead against a deadline", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Limit(10, minute))
		c.goes(10, req)
		ahead := c.start(25, req)
		c.refuses(hooks.Deadline, within(t, 90*second, req))
		c.waits(3*minute, 190*second, within(t, 200*second, req))
		succeed(t, ahead())
	})
	bubble(t, "does not refuse a call that need not wait", func(t *testing.T) {
		c := newClient(t, fake.NewScript(slow(5*second, fake.Answer(200, left(9)...)), fake.Answer(200, left(8)...)))
		c.goes(1, req)
		c.goes(1, within(t, second, req))
	})
}

func TestLongestWait(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "is 65 minutes", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Limit(1, 66*minute))
		c.goes(1, req)
		refusal := c.refuses(hooks.MaxWait, req)
		assert.ErrorContains(t, &refusal, "WithMaxWait")
		assert.NotErrorIs(t, &refusal, context.DeadlineExceeded)
		assert.WithinDuration(t, time.Now().Add(66*minute), refusal.RetryAt, second)
		time.Sleep(62 * second)
		between(t, 65*minute-2*second, 65*minute+10*second, succeed(t, c.start(1, req)()))
		patient := c.start(1, with(req, headroom.MaxWait(2*time.Hour)))
		between(t, 66*minute, 66*minute+10*second, succeed(t, patient()))
	})
	bubble(t, "ends the calls already in line", func(t *testing.T) {
		c, srv := serve(t, WithLatency(100*ms, 0, mocksrv.Limit(10, 2*time.Hour)))
		failed := 0
		for _, r := range c.start(30, req)() {
			assert.Less(t, r.Took, minute)
			if r.Err != nil {
				failed++
			}
		}
		// One may go as a probe, if the reset has not been seen to stand still.
		assert.LessOrEqual(t, srv.Stats().Rejected, 1)
		assert.Equal(t, 20, failed+srv.Stats().Rejected)
	})
	for name, bogus := range map[string]fake.RoundTripper{
		"Retry-After": fake.Answer(429, "Retry-After: 864000"),
		"reset":       fake.Answer(429, "X-Ratelimit-Limit: 1", "X-Ratelimit-Remaining: 0", "X-Ratelimit-Reset: 864000"),
	} {
		bubble(t, "lets a probe through each hour of a bogus "+name, func(t *testing.T) {
			c := newClient(t, fake.NewScript(bogus, bogus, fake.Answer(200, left(9)...)))
			for range 2 {
				assert.Equal(t, http.StatusTooManyRequests, c.send(req).Status)
				time.Sleep(59 * minute)
				c.holds(req)
				time.Sleep(2 * minute)
			}
			c.goes(1, req)
			c.waits(0, 2*second, req)
		})
	}
}

func TestNoWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(2, minute))
		req := Request("/items")
		hasty := with(req, headroom.NoWait())
		c.goes(2, hasty)
		refusal := c.refuses(hooks.NoWait, hasty)
		assert.WithinDuration(t, time.Now().Add(minute), refusal.RetryAt, second)
		c.waits(minute, minute+second, req)
		c.goes(1, hasty)
		assert.Equal(t, mocksrv.Stats{Requests: 4, Accepted: 4}, srv.Stats())

		c, _ = serve(t, mocksrv.Script(http.StatusTooManyRequests))
		r := c.send(hasty)
		assert.Equal(t, http.StatusTooManyRequests, r.Status)
		assert.Zero(t, r.Took)
	})
}

func TestStartJitter(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		waits := map[time.Duration]bool{}
		for range 20 {
			c := newClient(t, fake.Answer(200), headroom.WithStartJitter(minute))
			waited := succeed(t, c.start(3, Request("/items"))())
			require.LessOrEqual(t, waited, minute)
			waits[waited.Round(second)] = true
			c.goes(1, Request("https://other.test/"))
			assert.Equal(t, hooks.WaitStart, fake.Events[hooks.Wait](c.log)[0].Reason)
		}
		assert.Greater(t, len(waits), 5, "transports should not start together")
	})
}

func TestObserveOnly(t *testing.T) {
	t.Parallel()
	req, watch := Request("/items"), headroom.WithObserveOnly()
	for reason, build := range map[hooks.WaitReason]func(*testing.T) client{
		hooks.WaitQuota: func(t *testing.T) client {
			return newClient(t, fake.Answer(200, "X-Ratelimit-Limit: 1", "X-Ratelimit-Remaining: 0", "X-Ratelimit-Reset: 60"), watch)
		},
		hooks.WaitPaused: func(t *testing.T) client {
			return newClient(t, fake.Answer(429, "Retry-After: 60"), watch, headroom.WithMaxAttempts(1))
		},
		hooks.WaitDeclared: func(t *testing.T) client {
			return newClient(t, fake.Answer(200), watch, Declare(policy.Limit{Rate: 1, Per: minute}))
		},
	} {
		bubble(t, string(reason), func(t *testing.T) {
			c := build(t)
			for range 3 {
				r := c.send(within(t, second, req))
				require.NoError(t, r.Err)
				assert.Zero(t, r.Took)
			}
			waits := fake.Events[hooks.Wait](c.log)
			require.Len(t, waits, 2)
			assert.True(t, waits[0].Observed)
			assert.Equal(t, reason, waits[0].Reason)
			between(t, minute, 66*second, waits[0].Expected)
			assert.Empty(t, fake.Events[hooks.Released](c.log))
		})
	}
}
