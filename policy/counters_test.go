package policy_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/mocksrv"
)

func TestWhichCounterARouteSpends(t *testing.T) {
	pair, mixed := inTurn("/a", "/b"), inTurn("/cheap", "/cheap", "/cheap", "/dear")
	runJobs(t, []job{
		{name: "one quota over many routes", server: limits(ietf, window(100, minute)), calls: 1000, request: fortyRoutes, bar: told},
		{name: "global binds", server: globalAndSearch(ietf), calls: 1000, request: everyTenthSearches, bar: told, best: 9 * minute},
		{name: "names in paths, unnamed quota", server: limits(trio, window(100, minute)), calls: 1000, request: namedPaths, bar: told},
		{name: "equal but separate buckets", server: limits(trio, keyed(mocksrv.ByRoute, bucket(50, minute))), calls: 1000, request: pair, bar: partlyTold, best: 9 * minute},
		{name: "names in paths, 200 workers", server: limits(trio, window(100, minute)), calls: 1000, workers: 200, request: namedPaths, bar: told},
		{name: "quota of 1", server: limits(trio, window(1, 30*second)), calls: 60, workers: 8, bar: told, blind: 3},
		{name: "global binds, only the tightest", server: globalAndSearch(trio), calls: 950, request: everyTenthSearches, bar: partlyTold, best: 9 * minute},
		{name: "equal but separate windows", server: limits(trio, keyed(mocksrv.ByRoute, window(50, minute))), calls: 950, request: pair, bar: partlyTold, best: 9 * minute},
		{name: "weights, window", server: limits(ietf, weighted(window(208, minute))), calls: 1000, request: mixed, bar: partlyTold, best: 9 * minute},
		{name: "weights with a cost header", server: limits(mocksrv.Draft12, weighted(bucket(200, minute))), calls: 1000, request: mixed, bar: told, blind: 3, best: 9 * minute},
	})
}

func everyTenthSearches(i int) *http.Request {
	if i%10 == 0 {
		return request("/search")
	}
	return request("/items")
}

func TestWindowsThatDoNotLineUp(t *testing.T) {
	req := request("/items")
	bubble(t, "calls are counted after a random delay", func(t *testing.T) {
		cfg := limits(ietf, mocksrv.Policy{Algorithm: mocksrv.CalendarWindow, Quota: 50, Window: second})
		cfg.Jitter, cfg.ClockSkew = 400*ms, 370*ms
		c, srv := serve(t, cfg)
		succeed(t, c.start(1000, req)())
		assert.Zero(t, srv.Stats().Rejected)
	})
}

func TestBucketsSmallerThanTheirQuota(t *testing.T) {
	var jobs []job
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.GCRA, mocksrv.TokenBucket} {
		for _, dialect := range []mocksrv.Dialect{mocksrv.Draft11, mocksrv.Draft07, mocksrv.XRateLimitDelta} {
			p := mocksrv.Policy{Algorithm: algorithm, Quota: 100, Window: 10 * second, Burst: 20}
			jobs = append(jobs, job{name: string(algorithm) + "/" + string(dialect), server: limits(dialect, p), calls: 420, workers: 32, bar: partlyTold})
		}
	}
	runJobs(t, jobs)
}

func TestStrayRejectionsDoNotSlowAJob(t *testing.T) {
	cfg := mocksrv.Limit(1_000_000, time.Hour)
	cfg.Faults, cfg.Latency = []mocksrv.Fault{{Reply: mocksrv.Reply{Status: http.StatusTooManyRequests}, Rate: 0.002}}, 50*ms
	// The workers need 62 s, and each of about 40 rejections pauses them for a second.
	runJobs(t, []job{{name: "one in 500", server: cfg, calls: 20_000, bar: untold, best: 102 * second, shared: true}})
}
