package jobtest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

var connectionRefused = fake.Fail(syscall.ECONNREFUSED)

func TestBatchRidesOutARestart(t *testing.T) {
	t.Parallel()
	rideOut := func(t *testing.T, failure fake.RoundTripper, outage time.Duration, workers int, s shape) {
		c, srv := serveFlaky(t, 60*ms, failure)
		require.Zero(t, runBatch(c, 60, workers, s).lost)
		srv.failFor(outage)
		job := runBatch(c, 100, workers, s.from(60))
		assert.Zero(t, job.lost, job)
		work := 100 * 60 * ms / time.Duration(workers)
		assert.Less(t, job.took, outage*5/4+work+5*second)
		assert.Less(t, srv.failures(), int(outage.Seconds())+2*workers+10, "about one probe a second")
	}
	inEveryShape(t, "of 45 s", func(t *testing.T, s shape) { rideOut(t, connectionRefused, 45*second, 12, s) })
	inEveryShape(t, "with one worker", func(t *testing.T, s shape) { rideOut(t, fake.Answer(502), 45*second, 1, s) })
	bubble(t, "of nearly two minutes", func(t *testing.T) { rideOut(t, fake.Answer(503), 105*second, 3, byNumber) })
	bubble(t, "that names waits", func(t *testing.T) { rideOut(t, fake.Answer(503, "Retry-After: 2"), 30*second, 8, overRoutes) })
	bubble(t, "with a short deadline on each call", func(t *testing.T) {
		c, srv := serveFlaky(t, 60*ms, connectionRefused)
		s := shape(byNumber).within(t, 3*second)
		require.Zero(t, runBatch(c, 60, 4, s).lost)
		srv.failFor(20 * second)
		job := runBatch(c, 600, 4, s)
		assert.Less(t, job.lost, 150, "the batch burned through its work: %v", job)
	})
}

// goDown returns a transport whose server answered, and has now been failing one caller for a time.
func goDown(t *testing.T, age time.Duration, opts ...headroom.Option) (client, *flaky) {
	c, srv := serveFlaky(t, 20*ms, connectionRefused, opts...)
	c.goes(20, byNumber(0))
	srv.failFor(time.Hour)
	keepCalling(t, c, 3, byNumber(1))
	time.Sleep(age)
	return c, srv
}

func TestWaitInAnOutage(t *testing.T) {
	t.Parallel()
	req := byNumber(2)
	// failsAfter requires most of some calls to fail within the bounds. A probe may end sooner.
	failsAfter := func(c client, least, most time.Duration, req *http.Request) {
		c.t.Helper()
		job := runBatch(c, 5, 5, func(int) *http.Request { return req })
		assert.Equal(c.t, 5, job.lost)
		between(c.t, least, most, job.slowest)
	}
	bubble(t, "lasts until it is two minutes old", func(t *testing.T) {
		c, _ := goDown(t, 30*second)
		failsAfter(c, 85*second, 100*second, req)
	})
	bubble(t, "lasts 15 s after that", func(t *testing.T) {
		c, _ := goDown(t, 10*minute)
		failsAfter(c, 14*second, 20*second, req)
	})
	bubble(t, "lasts 15 s in a handler", func(t *testing.T) {
		c, _ := goDown(t, 10*second)
		failsAfter(c, 14*second, 15100*ms, inHandler(req))
	})
	bubble(t, "ends by the deadline", func(t *testing.T) {
		c, _ := goDown(t, 30*second)
		failsAfter(c, 7*second, 8*second, within(t, 8*second, req))
	})
	bubble(t, "ends by MaxWait", func(t *testing.T) {
		c, _ := goDown(t, 30*second)
		var events fake.Log
		limited := with(req.WithContext(hooks.NewContext(t.Context(), events.Hooks())), headroom.MaxWait(3*second))
		c.start(5, limited)()
		assert.Contains(t, events.Reasons(), hooks.MaxWait)
		for _, e := range fake.Events[hooks.Released](&events) {
			assert.LessOrEqual(t, e.Waited, 3*second+ms)
		}
	})
	bubble(t, "is refused with NoWait", func(t *testing.T) {
		c, _ := goDown(t, 30*second)
		assert.False(t, c.holds(req).Budget.DownSince.IsZero())
	})
	bubble(t, "is refused with 5 s or less to go, but for the probes", func(t *testing.T) {
		start := time.Now()
		c, _ := goDown(t, 30*second)
		c.send(within(t, 50*ms, req)) // This one may be a probe.
		refusal := c.refuses(hooks.ServerDown, within(t, 5*second, req))
		assert.WithinDuration(t, start, refusal.Budget.DownSince, second)
		assert.WithinRange(t, refusal.RetryAt, time.Now(), time.Now().Add(6*second))
		assert.False(t, headroom.MayHaveRun(&refusal))
		assert.ErrorContains(t, &refusal, "down since")
	})
	bubble(t, "is not refused while it is younger than the time to go", func(t *testing.T) {
		c, srv := goDown(t, 2*second)
		srv.failFor(second)
		succeed(t, c.start(3, within(t, 5*second, req))())
	})
	bubble(t, "does not keep callers that never wait from seeing the end", func(t *testing.T) {
		c, srv := serveFlaky(t, 20*ms, connectionRefused)
		impatient := func(i int) *http.Request { return with(byNumber(i), headroom.NoWait()) }
		c.goes(20, req)
		srv.failFor(20 * second)
		runArrivals(c, 130, 200*ms, impatient)
		assert.Less(t, srv.failures(), 40)
		assert.Zero(t, runArrivals(c, 30, 200*ms, impatient).lost)
	})
}

func TestServiceIsWholeSoonAfter(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]fake.RoundTripper{"an outage": connectionRefused, "a spell of throttles": fake.Answer(429)} {
		inEveryShape(t, name, func(t *testing.T, s shape) {
			c, srv := serveFlaky(t, 80*ms, failure)
			s = s.within(t, 1500*ms)
			require.Zero(t, runArrivals(c, 50, 200*ms, s).lost)
			srv.failFor(17 * second)
			runArrivals(c, 125, 200*ms, s.from(50))
			after := runArrivals(c, 80, 40*ms, s.from(175))
			assert.Zero(t, after.lost, "at five times the rate, 8 s after the end: %v", after)
		})
	}
}

func TestOutageIsReported(t *testing.T) {
	t.Parallel()
	bubble(t, "as it begins and ends", func(t *testing.T) {
		c, srv := goDown(t, 20*second)
		assert.Equal(t, []hooks.Health{hooks.Down}, healthsOf(c))
		assert.Equal(t, 1, downBudgets(c))
		assert.Contains(t, waitReasons(c), hooks.WaitOutage)

		srv.failFor(0)
		time.Sleep(6 * second)
		assert.Equal(t, []hooks.Health{hooks.Down, hooks.Healthy}, healthsOf(c))
		assert.Zero(t, downBudgets(c))
	})
	bubble(t, "and no more, with WithObserveOnly", func(t *testing.T) {
		c, srv := goDown(t, 20*second, headroom.WithObserveOnly())
		assert.Equal(t, []hooks.Health{hooks.Down}, healthsOf(c))
		assert.Contains(t, waitReasons(c), hooks.WaitOutage)

		before := srv.failures()
		job := runBatch(c, 30, 30, func(i int) *http.Request { return with(byNumber(i), headroom.NoWait()) })
		assert.Equal(t, srv.latency, job.slowest)
		assert.GreaterOrEqual(t, srv.failures(), before+30)
		assert.Empty(t, fake.Events[hooks.Released](c.log))
	})
	bubble(t, "and calls are retried as before, with WithObserveOnly", func(t *testing.T) {
		c, _ := goDown(t, 20*second, headroom.WithObserveOnly())
		c.send(byNumber(2))
		for _, done := range fake.Events[hooks.Done](c.log) {
			assert.LessOrEqual(t, done.Attempt, 5, "with nothing held, free attempts would multiply the load")
		}
	})
}

func healthsOf(c client) (healths []hooks.Health) {
	for _, e := range fake.Events[hooks.HealthChanged](c.log) {
		healths = append(healths, e.Health)
	}
	return healths
}

func waitReasons(c client) (reasons []hooks.WaitReason) {
	for _, e := range fake.Events[hooks.Wait](c.log) {
		reasons = append(reasons, e.Reason)
	}
	return reasons
}

func downBudgets(c client) (n int) {
	for _, b := range c.Budgets() {
		if !b.DownSince.IsZero() {
			n++
		}
	}
	return n
}

func TestBrokenPartHoldsNoOther(t *testing.T) {
	t.Parallel()
	tenant := func(name string) shape {
		return func(i int) *http.Request { return Request(byNumber(i).URL.Path, Bearer(name)) }
	}
	for name, tt := range map[string]struct{ broken, sound shape }{
		"route":            {func(i int) *http.Request { return Request("/v2/exports/" + strings.Repeat("7", 1+i%9)) }, byNumber},
		"route with names": {func(i int) *http.Request { return Request("/v2/teams/" + Word(i+1) + "/export") }, byName},
		"method":           {func(i int) *http.Request { return Request("DELETE " + byNumber(i).URL.Path) }, byNumber},
		"tenant":           {tenant("suspended"), tenant("paying")},
		"host":             {func(i int) *http.Request { return Request("https://old.test" + byNumber(i).URL.Path) }, byNumber},
	} {
		for how, failure := range map[string]fake.RoundTripper{"500": fake.Answer(500), "429": fake.Answer(429), "timeout": fake.Hang} {
			bubble(t, name+"/"+how, func(t *testing.T) {
				c, srv := serveFlaky(t, 40*ms, failure)
				broken := shape(func(i int) *http.Request {
					req := tt.broken(i)
					req.Header.Set("Fate", "broken")
					return req
				}).within(t, 3*second)
				runArrivals(c, 10, 100*ms, broken)
				runArrivals(c, 10, 100*ms, tt.sound)
				srv.failIf(func(req *http.Request) bool { return req.Header.Get("Fate") != "" })

				ended := make(chan tally, 1)
				go func() { ended <- runArrivals(c, 100, 100*ms, broken.from(10)) }()
				sound := runArrivals(c, 50, 250*ms, tt.sound.from(10).within(t, second))
				<-ended
				assert.Zero(t, sound.lost, sound)
				assert.Less(t, sound.slowest, 500*ms)
			})
		}
	}
	bubble(t, "nor one that has a stray failure meanwhile", func(t *testing.T) {
		c, srv := serveFlaky(t, 40*ms, fake.Answer(502))
		runArrivals(c, 20, 50*ms, byName)
		runArrivals(c, 20, 50*ms, byNumber)
		stray, strayed := sameURL(byNumber(22)), false
		srv.failIf(func(req *http.Request) bool {
			if stray(req) && !strayed {
				strayed = true
				return true
			}
			return req.URL.Path == "/v2/lookup"
		})
		keepCalling(t, c, 4, byQuery(0))
		sound := runArrivals(c, 100, 50*ms, shape(byNumber).from(20).within(t, 2*second))
		assert.LessOrEqual(t, sound.lost, 1, sound)
	})
}

func TestUnsafeCallsInAnOutage(t *testing.T) {
	t.Parallel()
	payments := func(i int) *http.Request { return requestWith("POST /v2/payments", fmt.Sprint(i)) }
	bubble(t, "are lost only as probes", func(t *testing.T) {
		c, srv := serveFlaky(t, 50*ms, fake.Answer(502))
		require.Zero(t, runBatch(c, 40, 4, payments).lost)
		srv.failFor(20 * second)
		job := runBatch(c, 200, 4, payments)
		assert.Equal(t, srv.failures(), job.lost, "none is repeated, and none refused")
		assert.Less(t, job.lost, 30)
	})
	bubble(t, "are not lost if they are turned away", func(t *testing.T) {
		c, srv := serveFlaky(t, 50*ms, fake.Answer(503, "Retry-After: 1"))
		require.Zero(t, runBatch(c, 40, 4, payments).lost)
		srv.failFor(40 * second)
		job := runBatch(c, 100, 4, payments)
		assert.Zero(t, job.lost, job)
	})
}

func TestOtherOutages(t *testing.T) {
	t.Parallel()
	bubble(t, "that come again and again", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{Latency: 200 * ms, Outages: []mocksrv.Outage{{After: 3 * second, For: 4 * second, Every: 12 * second}}})
		job := runBatch(c, 600, 4, overRoutes)
		assert.Zero(t, job.lost, job)
		assert.Less(t, job.took, 75*second, "30 s of work, with the server up two thirds of the time")
	})
	bubble(t, "two, minutes apart, teach no rate", func(t *testing.T) {
		c, srv := serveFlaky(t, 100*ms, connectionRefused)
		for range 2 {
			runArrivals(c, 20, 6*second, byNumber)
			srv.failFor(10 * second)
			require.Zero(t, runBatch(c, 8, 4, byNumber).lost)
		}
		assert.Less(t, runBatch(c, 300, 20, byNumber).took, 4*second)
	})
	for name, s := range map[string]shape{"one route": byNumber, "names": byName, "forty tenants": overTenants} {
		bubble(t, "in which requests hang/"+name, func(t *testing.T) {
			c, srv := serveFlaky(t, 50*ms, fake.Hang)
			s := s.within(t, 2*second)
			require.Zero(t, runArrivals(c, 50, 100*ms, s).lost)
			srv.failFor(20 * second)
			runArrivals(c, 250, 100*ms, s.from(50))
			assert.Less(t, srv.failures(), 70, "a plain client sends 200")
			after := runArrivals(c, 60, 50*ms, s.from(300))
			assert.Zero(t, after.lost, after)
		})
	}
	bubble(t, "in which attempts time out", func(t *testing.T) {
		c, srv := serveFlaky(t, 50*ms, fake.Hang, headroom.WithAttemptTimeout(3*second))
		require.Zero(t, runBatch(c, 40, 8, byNumber).lost)
		srv.failFor(50 * second)
		job := runBatch(c, 160, 8, byNumber)
		assert.Zero(t, job.lost, job)
		assert.Less(t, job.took, 70*second)
	})
}

func TestRetryBudgetOfAWholeTransport(t *testing.T) {
	t.Parallel()
	bubble(t, "is not what bounds the retries of noise", func(t *testing.T) {
		c, srv := serveFlaky(t, 20*ms, fake.Answer(500))
		srv.failIf(atRandom(0.3))
		job := runBatch(c, 1500, 150, byNumber)
		assert.Greater(t, srv.failures(), 500, "the budget and the successes pay for 400")
		assert.Less(t, job.lost, 15, job)
		assert.Less(t, job.took, minute)
	})
	bubble(t, "is not spent for one route by another", func(t *testing.T) {
		c, srv := serveFlaky(t, 20*ms, fake.Answer(500))
		c.goes(1, byNumber(0))
		srv.failIf(func(req *http.Request) bool { return req.URL.Path == "/v2/lookup" })
		broken := make(chan tally, 1)
		go func() { broken <- runBatch(c, 400, 400, byQuery) }()
		time.Sleep(10 * second)

		var failedOnce atomic.Bool
		srv.failIf(func(req *http.Request) bool { return req.URL.Path == "/v2/lookup" || !failedOnce.Swap(true) })
		r := c.send(within(t, 3*second, byNumber(1)))
		assert.Equal(t, http.StatusOK, r.Status, "ended for %v", c.log.Reasons()[1:])
		<-broken
	})
}
