package jobtest

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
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

// batch has 30 workers make n calls, and returns how long that took.
func batch(t *testing.T, rt http.RoundTripper, req *http.Request, n int) time.Duration {
	var next atomic.Int64
	var workers sync.WaitGroup
	start := time.Now()
	for range 30 {
		workers.Go(func() {
			for next.Add(1) <= int64(n) {
				assert.Equal(t, http.StatusOK, fake.Send(rt, cloneRequest(req)).Status)
			}
		})
	}
	workers.Wait()
	return time.Since(start)
}

func TestForecastIsWithinFifteenPercent(t *testing.T) {
	t.Parallel()
	type job struct {
		server  mocksrv.Config
		option  headroom.Option
		request *http.Request
	}
	chat := requestWith("POST /v1/chat/completions", `{"model":"m","max_tokens":50,"messages":[{"role":"user","content":"`+strings.Repeat("word ", 1500)+`"}]}`)
	tiers := Limits(ietf, Keyed(mocksrv.ByAPIKey, Window(5, minute)))
	tiers.Accounts, tiers.Policies[0].Tiers = []mocksrv.Account{{Name: "b", Tier: "big", Keys: []string{"b"}}}, map[string]int{"big": 15}
	member := func(name string) headroom.Member {
		return headroom.Member{Name: name, Header: http.Header{"X-Api-Key": {name}}}
	}
	jobs := map[string]job{
		"tokens":        {server: mocksrv.OpenAI(), request: chat},
		"two quotas":    {server: Limits(ietf, Named("burst", Bucket(5, second)), Named("long", Window(20, minute)))},
		"dear calls":    {server: Limits(xRateLimit, Weighted(Window(100, minute))), request: Request("/dear")},
		"declared rate": {option: Declare(headroom.Limit{Rate: 2})},
		"slots":         {option: Declare(headroom.Limit{Concurrency: 3})},
		"pool":          {server: tiers, option: headroom.WithPool(host, member("a"), member("b"))},
	}
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.FixedWindow, mocksrv.CalendarWindow, mocksrv.SlidingLog, mocksrv.SlidingWindow, mocksrv.TokenBucket, mocksrv.GCRA} {
		jobs[string(algorithm)] = job{server: Limits(xRateLimit, mocksrv.Policy{Algorithm: algorithm, Quota: 20, Window: minute})}
	}
	for name, j := range jobs {
		bubble(t, name, func(t *testing.T) {
			opts := []headroom.Option{headroom.WithHooks(hooks.Hooks{})}
			if j.option != nil {
				opts = append(opts, j.option)
			}
			rt := headroom.NewTransport(mocksrv.InMemory(t, WithLatency(200*time.Millisecond, 50*time.Millisecond, j.server)), opts...)
			req := cmp.Or(j.request, Request("/items"))
			batch(t, rt, req, 50)
			forecast, known := rt.Forecast(req, 170)
			require.True(t, known)
			took := batch(t, rt, req, 170)
			t.Logf("forecast %v, took %v: %+.1f%%", forecast, took, 100*(forecast.Seconds()/took.Seconds()-1))
			assert.InEpsilon(t, took, forecast, 0.15)
		})
	}
}

func TestForecastCountsTheLineAndSpendsNothing(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Answer(200), Declare(headroom.Limit{Rate: 2}))
		req := Request("/items")
		_, known := c.Forecast(req, 10)
		assert.False(t, known, "nothing has been answered")
		c.goes(1, req)
		own, other := c.start(4, req), c.start(6, Request("/users"))
		forecast, _ := c.Forecast(req, 10)
		assert.InDelta(t, 10*second, forecast, float64(time.Millisecond))
		forever, _ := c.Forecast(req, math.MaxInt)
		assert.GreaterOrEqual(t, forever, 100*365*24*time.Hour)
		between(t, 5*second, 5100*time.Millisecond, succeed(t, append(own(), other()...)))
		assert.InDelta(t, 2, c.Budgets()[0].Refill, 0)

		_, known = c.Forecast(req, -1)
		assert.False(t, known)
		_, known = c.Forecast(nil, 1)
		assert.False(t, known)
	})
}

func TestLabelShowsWhoseBudgetItIs(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		tenant := headroom.WithLabel(func(req *http.Request) string { return req.Header.Get("Tenant") })
		c, _ := serve(t, Limits(ietf, Keyed(mocksrv.ByAPIKey, Window(60, minute))), tenant, Declare(headroom.Limit{Rate: 100, Burst: 100}))
		c.goes(1, Request("/items", Bearer("one"), "Tenant: acme"))
		c.goes(1, with(Request("/items", Bearer("two"), "Tenant: acme"), headroom.Label("night\nshift")))
		refills := map[string]float64{}
		for _, b := range c.Budgets() {
			refills[b.Label] = b.Refill
		}
		assert.Equal(t, map[string]float64{"": 100, "acme": 1, "night?shift": 1}, refills)
		assert.Equal(t, "acme", fake.Events[hooks.Attempt](c.log)[0].Label)
		assert.Equal(t, "night?shift", fake.Events[hooks.Done](c.log)[1].Label)
	})
}

func TestPoolsOfAFleetShareEachMembersQuota(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cfg := WithLatency(20*time.Millisecond, 20*time.Millisecond, Limits(ietf, Keyed(mocksrv.ByAPIKey, Bucket(40, 10*second))))
		var members []headroom.Member
		for _, name := range []string{"a", "b", "c"} {
			members = append(members, headroom.Member{Name: name, Header: http.Header{"X-Api-Key": {name}}})
		}
		f := newFleet(t, cfg, 4, headroom.WithPool(host, members...))
		took := f.work(t, 360)
		assert.Less(t, took, 22*second)
		assert.LessOrEqual(t, f.srv.Stats().Rejected, 3)
	})
}
