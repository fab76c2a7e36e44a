package jobtest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/mocksrv"
)

func TestRoutesFindTheQuotaThatTheySpend(t *testing.T) {
	pair, mixed := inTurn("/a", "/b"), inTurn("/cheap", "/cheap", "/cheap", "/dear")
	RunJobs(t, []Job{
		{Name: "one quota over many routes", Server: limits(ietf, window(100, minute)), Calls: 1000, Request: fortyRoutes, Bar: FullReport},
		{Name: "global binds", Server: globalAndSearch(ietf), Calls: 1000, Request: everyTenthSearches, Bar: FullReport, Best: 9 * minute},
		{Name: "names in paths, unnamed quota", Server: limits(xRateLimit, window(100, minute)), Calls: 1000, Request: namedPaths, Bar: FullReport},
		{Name: "equal but separate buckets", Server: limits(xRateLimit, keyed(mocksrv.ByRoute, bucket(50, minute))), Calls: 1000, Request: pair, Bar: PartialReport, Best: 9 * minute},
		{Name: "names in paths, 200 workers", Server: limits(xRateLimit, window(100, minute)), Calls: 1000, Workers: 200, Request: namedPaths, Bar: FullReport},
		{Name: "quota of 1", Server: limits(xRateLimit, window(1, 30*second)), Calls: 60, Workers: 8, Bar: FullReport, EarlyRejections: 3},
		{Name: "global binds, only the tightest", Server: globalAndSearch(xRateLimit), Calls: 950, Request: everyTenthSearches, Bar: PartialReport, Best: 9 * minute},
		{Name: "equal but separate windows", Server: limits(xRateLimit, keyed(mocksrv.ByRoute, window(50, minute))), Calls: 950, Request: pair, Bar: PartialReport, Best: 9 * minute},
		{Name: "weights, window", Server: limits(ietf, weighted(window(208, minute))), Calls: 1000, Request: mixed, Bar: PartialReport, Best: 9 * minute},
		// Each window ends with a dear call rejected while the count shows enough for a cheap one.
		{Name: "weights, window, units left over", Server: limits(ietf, weighted(window(206, minute))), Calls: 1000, Workers: 1, Request: mixed, Bar: PartialReport, Best: 9 * minute},
		{Name: "weights with a cost header", Server: limits(mocksrv.Draft12, weighted(bucket(200, minute))), Calls: 1000, Request: mixed, Bar: FullReport, EarlyRejections: 3, Best: 9 * minute},
	})
}

func everyTenthSearches(i int) *http.Request {
	if i%10 == 0 {
		return Request("/search")
	}
	return Request("/items")
}

func TestWindowsThatDoNotLineUp(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "calls are counted after a random delay", func(t *testing.T) {
		cfg := limits(ietf, mocksrv.Policy{Algorithm: mocksrv.CalendarWindow, Quota: 50, Window: second})
		cfg.Jitter, cfg.ClockSkew = 400*ms, 370*ms
		c, srv := serve(t, cfg)
		succeed(t, c.start(1000, req)())
		assert.Zero(t, srv.Stats().Rejected)
	})
}

func TestBucketsSmallerThanTheirQuota(t *testing.T) {
	var jobs []Job
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.GCRA, mocksrv.TokenBucket} {
		for _, dialect := range []mocksrv.Dialect{mocksrv.Draft11, mocksrv.Draft07, mocksrv.XRateLimitDelta} {
			p := mocksrv.Policy{Algorithm: algorithm, Quota: 100, Window: 10 * second, Burst: 20}
			jobs = append(jobs, Job{Name: string(algorithm) + "/" + string(dialect), Server: limits(dialect, p), Calls: 420, Workers: 32, Bar: PartialReport})
		}
	}
	RunJobs(t, jobs)
}
