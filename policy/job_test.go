package policy_test

import (
	"cmp"
	"context"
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

// A bar is what a job must reach, besides having no failed call.
type bar struct {
	rejections int     // in 1,000 calls; a shorter job is still allowed one
	pace       float64 // the best possible time over the time taken
}

var (
	told       = bar{1, 0.95}  // the server tells enough
	partlyTold = bar{10, 0.92} // it leaves something out
	untold     = bar{25, 0.88} // only rejections show the limit, or a neighbour spends too
)

// A job is a number of calls that workers make as fast as the transport lets them.
type job struct {
	name    string
	server  mocksrv.Config // the default Latency is 40 ms
	options []headroom.Option
	calls   int
	workers int                       // the default is 16
	request func(i int) *http.Request // the default is one route
	// base stands between the transport and the server. What it starts must end with ctx.
	base func(ctx context.Context, srv *mocksrv.Server) http.RoundTripper
	bar  bar
	// blind is the rejections that calls sent before the first answer must cause.
	blind int
	// best is the time that a client which knew everything would take. The default assumes that
	// every call costs one unit of every policy.
	best time.Duration
	// shared says that best leaves a neighbour its share, and so can be beaten.
	shared bool
}

func runJobs(t *testing.T, jobs []job) {
	t.Helper()
	t.Parallel()
	for _, j := range jobs {
		bubble(t, j.name, j.run)
	}
}

func (j job) run(t *testing.T) {
	j.workers = cmp.Or(j.workers, 16)
	j.server.Latency, j.server.Record = cmp.Or(j.server.Latency, 40*ms), -1
	if j.request == nil {
		j.request = func(int) *http.Request { return request("/items") }
	}
	srv := mocksrv.InMemory(t, j.server)
	var base http.RoundTripper = srv
	if j.base != nil {
		base = j.base(t.Context(), srv)
	}
	transport := headroom.NewTransport(base, j.options...)

	var next, failed atomic.Int64
	var wg sync.WaitGroup
	start := time.Now()
	for range j.workers {
		wg.Go(func() {
			for i := int(next.Add(1)); i <= j.calls; i = int(next.Add(1)) {
				if r := fake.Send(transport, j.request(i-1)); (r.Err != nil || r.Status >= 300) && failed.Add(1) == 1 {
					t.Errorf("call %d failed: status %d, %v", i, r.Status, r.Err)
				}
			}
		})
	}
	wg.Wait()

	took, best, rejected := time.Since(start), cmp.Or(j.best, j.floor()), srv.Stats().Rejected
	pace, allowed := best.Seconds()/took.Seconds(), max(1, j.bar.rejections*j.calls/1000)+j.blind
	t.Logf("%d calls, %d failed, %d rejected (bar %d), %v against %v: pace %.3f (bar %.2f)",
		j.calls, failed.Load(), rejected, allowed, took.Round(ms), best.Round(ms), pace, j.bar.pace)
	assert.LessOrEqual(t, rejected, allowed, "rejections")
	assert.GreaterOrEqual(t, pace, j.bar.pace, "pace")
	if failed.Load() == 0 && !j.shared {
		assert.LessOrEqual(t, pace, 1.01, "the job beat its best possible time, so that is wrong")
	}
}

// floor is a time that no client can beat: that of the workers alone, or of the slowest policy.
func (j job) floor() time.Duration {
	trips := func(calls, atOnce int) time.Duration {
		return time.Duration((calls+atOnce-1)/atOnce) * j.server.Latency
	}
	best := trips(j.calls, j.workers)
	for _, p := range j.server.Policies {
		each, last := p.Window/time.Duration(p.Quota), j.server.Latency
		windows := (j.calls - 1) / p.Quota
		whole := time.Duration(windows)*p.Window + trips(j.calls-windows*p.Quota, j.workers)
		var least time.Duration
		switch p.Algorithm {
		case mocksrv.Concurrency:
			least = trips(j.calls, p.Quota)
		case mocksrv.TokenBucket, mocksrv.GCRA:
			least = time.Duration(j.calls-cmp.Or(p.Burst, p.Quota))*each + last
		case mocksrv.LeakyBucket:
			least = time.Duration(j.calls-1)*each + last
		case mocksrv.SlidingWindow:
			// The first window takes the whole quota. In each later one the last's count fades evenly,
			// and never quite to nothing.
			least = p.Window - j.server.ClockSkew + time.Duration(j.calls-p.Quota)*p.Window/time.Duration(p.Quota-1)
		case mocksrv.CalendarWindow:
			least = whole - j.server.ClockSkew
		default:
			least = whole
		}
		best = max(best, least)
	}
	return best
}

// inTurn makes the calls of a job go round the targets.
func inTurn(targets ...string) func(int) *http.Request {
	return func(i int) *http.Request { return request(targets[i%len(targets)]) }
}
