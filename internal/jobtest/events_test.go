package jobtest

import (
	"context"
	"fmt"
	"net/http"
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

func TestWaitIsAnnouncedAndThenReleased(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var c client
		// A hook that ran under the pacer's lock would deadlock here.
		c, _ = serve(t, mocksrv.Limit(2, minute), headroom.WithHooks(hooks.Hooks{
			OnWait:          func(context.Context, hooks.Wait) { c.Budgets() },
			OnReleased:      func(context.Context, hooks.Released) { c.Budgets() },
			OnBudgetUpdated: func(context.Context, hooks.BudgetUpdated) { c.Budgets() },
		}))
		c.goes(2, Request("/items"))
		assert.Empty(t, fake.Events[hooks.Wait](c.log))

		ctx, cancel := context.WithCancel(t.Context())
		sent := c.start(1, Request("/items"))
		c.start(1, Request("/items").WithContext(ctx))
		waits := fake.Events[hooks.Wait](c.log)
		require.Len(t, waits, 2)
		assert.Equal(t, hooks.Call{Host: host, Method: "GET", Attempt: 1}, waits[0].Call)
		assert.Equal(t, hooks.WaitQuota, waits[0].Reason)
		assert.Equal(t, c.Budgets()[0].ID, waits[0].Budget.ID)
		between(t, minute, minute+second, waits[0].Expected)
		assert.Empty(t, fake.Events[hooks.Released](c.log))

		time.AfterFunc(second, cancel)
		took := succeed(t, sent())
		released := fake.Events[hooks.Released](c.log)
		require.Len(t, released, 2)
		assert.Equal(t, second, released[0].Waited)
		assert.Equal(t, took, released[1].Waited)
		assert.Equal(t, hooks.WaitQuota, released[1].Reason)
	})
}

func TestBudgetUpdatedFollowsEachReport(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, _ := serve(t, SecondAndMinute(ietf))
		c.goes(3, Request("/items"))
		remaining, ids := map[string][]float64{}, map[string]bool{}
		for _, e := range fake.Events[hooks.BudgetUpdated](c.log) {
			remaining[e.Budget.Policy] = append(remaining[e.Budget.Policy], e.Budget.Remaining)
			ids[e.Budget.ID] = true
		}
		assert.Equal(t, map[string][]float64{"second": {9, 8, 7}, "minute": {99, 98, 97}}, remaining)
		assert.Len(t, ids, 2)
	})
}

func TestLimitNearFiresOnceForEachCrossing(t *testing.T) {
	t.Parallel()
	bubble(t, "three windows", crossings(3, 0.1, 1, mocksrv.Limit(100, minute)))
	bubble(t, "another threshold", crossings(3, 0.5, 1, mocksrv.Limit(100, minute)))
	bubble(t, "a bucket that stays empty", crossings(1, 0.1, 1, Limits(ietf, Bucket(100, minute))))
	bubble(t, "at once", crossings(3, 0.1, 300, mocksrv.Limit(100, minute)))
	bubble(t, "answers out of order", crossings(3, 0.5, 300, WithLatency(40*ms, 200*ms, mocksrv.Limit(100, minute))))
	bubble(t, "never near", crossings(0, 0.1, 300, mocksrv.Limit(1000, minute)))
}

// crossings makes 300 calls, atOnce at a time, and expects OnLimitNear to run n times.
func crossings(n int, fraction float64, atOnce int, server mocksrv.Config) func(*testing.T) {
	return func(t *testing.T) {
		c, _ := serve(t, server, headroom.WithLimitNear(fraction))
		for range 300 / atOnce {
			succeed(t, c.start(atOnce, Request("/items"))())
		}
		events := fake.Events[hooks.LimitNear](c.log)
		assert.Equal(t, n, len(events))
		for _, e := range events {
			assert.LessOrEqual(t, e.Budget.Remaining, fraction*e.Budget.Quota)
		}
	}
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	bubble(t, "show the state of a quota", func(t *testing.T) {
		c, _ := serve(t, WithLatency(second, 0, Limits(ietf, Named("core", Window(3, minute)))))
		assert.Empty(t, c.Budgets())
		c.goes(2, Request("/items"))
		reset := time.Now().Add(58500 * ms)
		time.Sleep(10 * second)
		wait := c.start(3, Request("/items"))
		budgets := c.Budgets()
		require.Len(t, budgets, 1)
		b := budgets[0]
		assert.Equal(t, []string{host, "core", "requests"}, []string{b.Host, b.Policy, b.Unit})
		assert.Equal(t, []float64{3, 1}, []float64{b.Quota, b.Remaining})
		assert.Equal(t, 3, b.InFlight+b.Waiting)
		assert.GreaterOrEqual(t, b.Waiting, 2)
		assert.WithinDuration(t, reset, b.Reset, 1500*ms)
		succeed(t, wait())
	})
	bubble(t, "show a pause", func(t *testing.T) {
		c := newClient(t, fake.Answer(429, "Retry-After: 30"))
		c.rejected(429, Request("/items"))
		require.Len(t, c.Budgets(), 1)
		between(t, 30*second, 33*second, time.Until(c.Budgets()[0].PausedUntil))
	})
	bubble(t, "hold no secret, nor do events and errors", func(t *testing.T) {
		const secret, encoded = "hunter", "aHVudGVy"
		c := newClient(t, fake.Answer(200, `RateLimit: "core";r=0;t=60;pk=:`+encoded+`:`))
		req := Request("https://hunter:hunter@api.test/hunter?key=hunter", Bearer(secret))
		for _, req := range []*http.Request{req, with(req, headroom.Partition(secret))} {
			succeed(t, c.start(1, req)())
			refusal := c.holds(req)
			text := fmt.Sprintf("%v %#v %+v %+v", &refusal, refusal, c.Budgets(), c.log)
			assert.Contains(t, text, host)
			assert.NotContains(t, text, secret)
			assert.NotContains(t, text, encoded)
		}
	})
}
