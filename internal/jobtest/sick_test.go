package jobtest

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func withCapacity(c mocksrv.Capacity) mocksrv.Config {
	return mocksrv.Config{Capacity: c, Latency: 6 * ms, Jitter: 4 * ms, Record: -1}
}

func TestCapacityIsHeld(t *testing.T) {
	t.Parallel()
	hold := func(t *testing.T, shed mocksrv.Reply, work time.Duration, s shape) {
		const calls, workers = 240, 6
		c, srv := serve(t, withCapacity(mocksrv.Capacity{Workers: workers, ServiceTime: work, Shed: shed}))
		job := runBatch(c, calls, 30, s)
		assert.Zero(t, job.lost, job)
		assert.Less(t, job.took, calls/workers*work*5/4+2*second)
		assert.Less(t, srv.Stats().Shed, calls/4)
		assert.True(t, slices.ContainsFunc(fake.Events[hooks.HealthChanged](c.log), func(e hooks.HealthChanged) bool {
			return e.Health == hooks.Limited && e.Budget.Concurrency > 0
		}), "the concurrency is reported")
	}
	inEveryShape(t, "503", func(t *testing.T, s shape) { hold(t, mocksrv.Reply{}, 400*ms, s) })
	bubble(t, "429", func(t *testing.T) { hold(t, mocksrv.Reply{Status: 429}, 400*ms, overRoutes) })
	bubble(t, "with no pause for Retry-After", func(t *testing.T) { hold(t, mocksrv.Reply{RetryAfter: second}, 400*ms, byNumber) })
	bubble(t, "slow answers", func(t *testing.T) { hold(t, mocksrv.Reply{}, 20*second, byKeyedPost) })
}

func TestHiddenQuotaIsHeld(t *testing.T) {
	t.Parallel()
	hold := func(t *testing.T, p mocksrv.Policy, workers int, s shape) {
		const calls = 300
		c, srv := serve(t, WithLatency(30*ms, 10*ms, Limits(mocksrv.NoHeaders, p)))
		job := runBatch(c, calls, workers, s)
		assert.Zero(t, job.lost, job)
		assert.Less(t, job.took, p.Window*time.Duration(calls/p.Quota)*3/2)
		assert.Less(t, srv.Stats().Rejected, calls/3)
	}
	inEveryShape(t, "503 from a bucket", func(t *testing.T, s shape) {
		p := Bucket(5, second)
		p.Status = http.StatusServiceUnavailable
		hold(t, p, 10, s)
	})
	bubble(t, "a window and one worker", func(t *testing.T) { hold(t, Window(25, 100*second), 1, byQuery) })
	bubble(t, "a window and names", func(t *testing.T) { hold(t, Window(30, 20*second), 5, byName) })
}

// Every worker backs off for a second, in which the bucket fills, and the calls that follow outrun its rate.
func TestBucketThatFillsWhileAllBackOffIsNotOverrated(t *testing.T) {
	t.Parallel()
	for _, latency := range []time.Duration{ms / 5, 2 * ms, 20 * ms} {
		bubble(t, latency.String(), func(t *testing.T) {
			c, srv := serve(t, WithLatency(latency, 0, Limits(mocksrv.NoHeaders, Bucket(10, second))))
			job := runBatch(c, 300, 16, byNumber)
			assert.Less(t, job.took, 32*second, job)
			assert.LessOrEqual(t, srv.Stats().Rejected, 30)
		})
	}
}

func TestQueueIsKeptShort(t *testing.T) {
	t.Parallel()
	inEveryShape(t, "at twice the capacity", func(t *testing.T, s shape) {
		// The server can do 8 calls a second, for the 25 s that they arrive.
		c, _ := serve(t, withCapacity(mocksrv.Capacity{Workers: 2, ServiceTime: 250 * ms, Queue: 10_000}))
		service := runArrivals(c, 400, second/16, s.within(t, 1500*ms))
		assert.Greater(t, 400-service.lost, 200*2/3, "a plain client serves about 20: %v", service)
	})
	bubble(t, "but not for a long poll", func(t *testing.T) {
		c, srv := serveFlaky(t, 40*ms, fake.Hang)
		poll := Request("/v2/events")
		srv.failIf(sameURL(poll))
		c.goes(1, byNumber(0)) // Until the first answer, polls could take all that goes to an unknown server.
		ended := make(chan tally, 1)
		go func() { ended <- runBatch(c, 40, 10, func(int) *http.Request { return within(t, 5*second, poll) }) }()
		others := runArrivals(c, 80, 250*ms, byNumber)
		<-ended
		assert.Equal(t, srv.latency, others.slowest)
	})
	bubble(t, "but not for a caller whose deadline is too short", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{Latency: 300 * ms})
		c.goes(5, byNumber(0))
		ended := make(chan tally, 1)
		go func() { ended <- runArrivals(c, 100, 100*ms, shape(byNumber).within(t, 100*ms)) }()
		others := runArrivals(c, 50, 200*ms, byNumber)
		<-ended
		assert.Equal(t, 300*ms, others.slowest)
	})
}

func TestRisingLatencyHoldsNothing(t *testing.T) {
	t.Parallel()
	bubble(t, "while nothing fails", func(t *testing.T) {
		c, _ := serve(t, withCapacity(mocksrv.Capacity{Workers: 2, ServiceTime: 250 * ms, Queue: 10_000}))
		c.goes(1, byNumber(0))
		service := runArrivals(c, 200, second/16, byNumber)
		assert.Zero(t, service.lost)
		assert.Greater(t, service.slowest, 10*second)
		assert.Empty(t, waitReasons(c))
	})
}

// atRandom fails a share of requests.
func atRandom(share float64) func(*http.Request) bool {
	var mu sync.Mutex
	luck := rand.New(rand.NewPCG(3, 14))
	return func(*http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return luck.Float64() < share
	}
}

func TestNoiseIsOnlyRetried(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		failure fake.RoundTripper
		share   float64
		shape   shape
	}{
		"rare 429s":         {fake.Answer(429), 0.01, byNumber},
		"429s":              {fake.Answer(429), 0.06, overRoutes},
		"429s that name 1s": {fake.Answer(429, "Retry-After: 1"), 0.03, byKeyedPost},
		"503s that name 2s": {fake.Answer(503, "Retry-After: 2"), 0.03, overTenants},
		"resets":            {fake.Fail(syscall.ECONNRESET), 0.08, byName},
		"many 500s":         {fake.Answer(500), 0.2, byQuery},
	} {
		bubble(t, name+" in a service", func(t *testing.T) {
			c, srv := serveFlaky(t, 120*ms, tt.failure)
			srv.failIf(atRandom(tt.share))
			service := runArrivals(c, 400, 70*ms, tt.shape.within(t, 4*second))
			assert.LessOrEqual(t, float64(service.lost), 4+400*tt.share/4, "a plain client loses %g: %v", 400*tt.share, service)
		})
		bubble(t, name+" in a batch", func(t *testing.T) {
			c, srv := serveFlaky(t, 120*ms, tt.failure)
			srv.failIf(atRandom(tt.share))
			job := runBatch(c, 400, 5, tt.shape)
			assert.LessOrEqual(t, job.lost, 2, job)
			// Each failure costs its worker a delay of 2 s or so.
			assert.Less(t, job.took, (400*120*ms+time.Duration(srv.failures())*2*second)/5*3/2+3*second, job)
		})
	}
}

func TestLearnedLimitFollowsTheServer(t *testing.T) {
	t.Parallel()
	// switching sends to one server and later to another, as if the first had changed.
	switching := func(t *testing.T, before, after mocksrv.Config) (c client, change func() *mocksrv.Server) {
		var current atomic.Pointer[mocksrv.Server]
		current.Store(mocksrv.InMemory(t, before))
		c = newClient(t, fake.RoundTripper(func(req *http.Request) (*http.Response, error) { return current.Load().RoundTrip(req) }))
		return c, func() *mocksrv.Server {
			current.Store(mocksrv.InMemory(t, after))
			return current.Load()
		}
	}
	workers := func(n int) mocksrv.Config { return withCapacity(mocksrv.Capacity{Workers: n, ServiceTime: 500 * ms}) }
	hidden := func(perSecond int) mocksrv.Config {
		return WithLatency(40*ms, 0, Limits(mocksrv.NoHeaders, Bucket(perSecond, second)))
	}
	for name, tt := range map[string]struct {
		before, after mocksrv.Config
		// best is the least time for the second job.
		best time.Duration
	}{
		"more workers":  {workers(3), workers(20), 10 * second},
		"fewer workers": {workers(20), workers(4), 50 * second},
		"a higher rate": {hidden(10), hidden(30), 13 * second},
		"a lower rate":  {hidden(30), hidden(5), 80 * second},
	} {
		bubble(t, name, func(t *testing.T) {
			c, change := switching(t, tt.before, tt.after)
			runBatch(c, 200, 30, byNumber)
			srv := change()
			job := runBatch(c, 400, 30, byNumber)
			assert.Zero(t, job.lost, job)
			assert.Less(t, job.took, tt.best*5/4+20*second)
			assert.Less(t, srv.Stats().Rejected+srv.Stats().Shed, 80)
		})
	}
	bubble(t, "a limit that is gone costs a service no calls minutes later", func(t *testing.T) {
		c, change := switching(t, hidden(2), mocksrv.Config{Latency: 40 * ms})
		runBatch(c, 150, 10, byNumber)
		change()
		time.Sleep(10 * minute)
		service := runArrivals(c, 300, 50*ms, shape(byNumber).within(t, 2*second))
		assert.LessOrEqual(t, service.lost, 6, service)
	})
}

func TestABatchWaitsForTheProbeOfAPauseThatWouldRefuseIt(t *testing.T) {
	t.Parallel()
	bubble(t, "one URL names as long as the deadline", func(t *testing.T) {
		c, srv := serveFlaky(t, 200*ms, fake.Answer(429, "Retry-After: 30"))
		srv.failIf(func(req *http.Request) bool { return req.URL.Path == byNumber(40).URL.Path })
		job := runBatch(c, 400, 16, shape(byNumber).within(t, 30*second))
		assert.Equal(t, 1, job.lost, job)
	})
}
