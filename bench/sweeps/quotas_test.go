package sweeps

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/jobtest"
	"github.com/headroom/headroom/mocksrv"
)

// Short names keep each job to a line.
const (
	ietf, xRateLimit   = mocksrv.Draft11, mocksrv.XRateLimit
	ms, second, minute = time.Millisecond, time.Second, time.Minute
)

var limits, window, bucket = jobtest.Limits, jobtest.Window, jobtest.Bucket

func TestJobsOfEverySize(t *testing.T) {
	jobtest.RunJobs(t, []jobtest.Job{
		{Name: "one worker, window", Server: limits(ietf, window(50, minute)), Calls: 500, Workers: 1, Bar: jobtest.FullReport},
		{Name: "one worker, bucket", Server: limits(ietf, bucket(50, minute)), Calls: 500, Workers: 1, Bar: jobtest.FullReport},
		{Name: "500 workers, window", Server: limits(xRateLimit, window(100, minute)), Calls: 1000, Workers: 500, Bar: jobtest.FullReport},
		{Name: "500 workers, bucket", Server: limits(ietf, bucket(100, minute)), Calls: 1000, Workers: 500, Bar: jobtest.FullReport},
		{Name: "quota of 3, window", Server: limits(ietf, window(3, minute)), Calls: 150, Bar: jobtest.FullReport, EarlyRejections: 1},
		{Name: "quota of 3, bucket", Server: limits(ietf, bucket(3, minute)), Calls: 150, Bar: jobtest.FullReport, EarlyRejections: 1},
		{Name: "quota of a million", Server: limits(ietf, window(1e6, time.Hour)), Calls: 2000, Workers: 40, Bar: jobtest.FullReport},
		{Name: "slow answers, window", Server: jobtest.WithLatency(400*ms, 0, limits(ietf, window(100, 10*second))), Calls: 1000, Workers: 64, Bar: jobtest.FullReport},
		{Name: "slow answers, bucket", Server: jobtest.WithLatency(400*ms, 100*ms, limits(ietf, bucket(100, 5*second))), Calls: 1000, Workers: 64, Bar: jobtest.FullReport},
		{Name: "answers slower than the refill", Server: jobtest.WithLatency(400*ms, 0, limits(ietf, bucket(20, second))), Calls: 1000, Workers: 64, Bar: jobtest.FullReport},
		{Name: "window of a second", Server: limits(ietf, window(50, second)), Calls: 1000, Workers: 64, Bar: jobtest.FullReport},
		{Name: "1,200 in 300 seconds", Server: limits(mocksrv.Draft06, window(1200, 300*second)), Calls: 5000, Bar: jobtest.FullReport},
	})
}

// onlyWhenLow removes the limit headers while more than 10 units remain.
func onlyWhenLow(_ context.Context, srv *mocksrv.Server) http.RoundTripper {
	return fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := srv.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if left, _ := strconv.Atoi(resp.Header.Get("X-Ratelimit-Remaining")); left > 10 {
			for _, field := range []string{"Limit", "Remaining", "Reset"} {
				resp.Header.Del("X-Ratelimit-" + field)
			}
		}
		return resp, nil
	})
}

func TestSeveralLimits(t *testing.T) {
	// The last minute's 100 calls take nine seconds more.
	const both = 9*minute + 9*second
	jobtest.RunJobs(t, []jobtest.Job{
		{Name: "second and minute", Server: jobtest.SecondAndMinute(ietf), Calls: 1000, Bar: jobtest.FullReport, Best: both},
		{Name: "second and minute, both named and the tightest counted", Server: jobtest.SecondAndMinute(mocksrv.Draft07), Calls: 1000, Bar: jobtest.PartialReport, Best: both},
		{Name: "second and minute, only the tightest", Server: jobtest.SecondAndMinute(xRateLimit), Calls: 1000, Bar: jobtest.PartialReport, Best: both},
		{Name: "route binds", Server: jobtest.GlobalAndSearch(ietf), Calls: 600, Request: jobtest.InTurn("/search", "/items"), Bar: jobtest.FullReport, Best: 14 * minute},
		{Name: "route binds, only the tightest", Server: jobtest.GlobalAndSearch(xRateLimit), Calls: 600, Request: jobtest.InTurn("/search", "/items"), Bar: jobtest.PartialReport, Best: 14 * minute},
		{Name: "only when low, window", Server: limits(xRateLimit, window(100, minute)), Base: onlyWhenLow, Calls: 1000, Workers: 8, Bar: jobtest.PartialReport},
		{Name: "only when low, many workers", Server: limits(xRateLimit, window(100, minute)), Base: onlyWhenLow, Calls: 2000, Workers: 32, Bar: jobtest.PartialReport, EarlyRejections: 22},
		{Name: "only when low, bucket", Server: limits(xRateLimit, bucket(100, minute)), Base: onlyWhenLow, Calls: 1000, Workers: 8, Bar: jobtest.PartialReport},
	})
}

// neighbour spends one unit of the quota at each interval, when there is one.
func neighbour(every time.Duration) func(context.Context, *mocksrv.Server) http.RoundTripper {
	return func(ctx context.Context, srv *mocksrv.Server) http.RoundTripper {
		go func() {
			for tick := time.Tick(every); ; {
				select {
				case <-tick:
					srv.Spend(jobtest.Request("/items"))
				case <-ctx.Done():
					return
				}
			}
		}()
		return srv
	}
}

// spent begins a job 20 seconds after somebody else has spent n units.
func spent(n int) func(context.Context, *mocksrv.Server) http.RoundTripper {
	return func(_ context.Context, srv *mocksrv.Server) http.RoundTripper {
		for range n {
			srv.Spend(jobtest.Request("/items"))
		}
		time.Sleep(20 * second)
		return srv
	}
}

// becomes replaces the server's policy part of the way through a job.
func becomes(after time.Duration, p mocksrv.Policy) func(context.Context, *mocksrv.Server) http.RoundTripper {
	return func(_ context.Context, srv *mocksrv.Server) http.RoundTripper {
		time.AfterFunc(after, func() {
			if err := srv.SetPolicies(p); err != nil {
				panic(err)
			}
		})
		return srv
	}
}

func TestChangingQuota(t *testing.T) {
	windowed, refilled := limits(ietf, window(100, minute)), limits(ietf, bucket(120, minute))
	jobtest.RunJobs(t, []jobtest.Job{
		// The best is to take what the neighbour leaves: 70 in each window, or 90 a minute.
		{Name: "neighbour, window", Server: windowed, Base: neighbour(2 * second), Calls: 1000, Bar: jobtest.NoReport, SharedQuota: true, Best: 14 * minute},
		{Name: "neighbour, bucket", Server: refilled, Base: neighbour(2 * second), Calls: 1020, Bar: jobtest.NoReport, SharedQuota: true, Best: 10 * minute},
		{Name: "part spent, window", Server: windowed, Base: spent(90), Calls: 510, Bar: jobtest.FullReport, Best: 4*minute + 40*second},
		{Name: "part spent, unnamed window", Server: limits(xRateLimit, window(100, minute)), Base: spent(90), Calls: 510, Bar: jobtest.FullReport, Best: 4*minute + 40*second},
		{Name: "all spent, window", Server: windowed, Base: spent(100), Calls: 500, Bar: jobtest.FullReport, EarlyRejections: 4, Best: 4*minute + 40*second},
		// In 20 seconds 40 units come back.
		{Name: "part spent, bucket", Server: refilled, Base: spent(120), Calls: 640, Bar: jobtest.FullReport, Best: 5 * minute},
		{Name: "part spent, unnamed bucket", Server: limits(xRateLimit, bucket(120, minute)), Base: spent(120), Calls: 640, Bar: jobtest.PartialReport, Best: 5 * minute},
		// Three windows of 100 come before the change.
		{Name: "window shrinks", Server: windowed, Base: becomes(150*second, window(20, minute)), Calls: 500, Bar: jobtest.FullReport, Best: 12 * minute},
		{Name: "window grows", Server: windowed, Base: becomes(179*second, window(300, minute)), Calls: 1700, Bar: jobtest.FullReport, Best: 7 * minute},
		// 420 calls go before the change. A bucket that shrinks to 60 is then 60 in debt, and one that grows to 240 has 120.
		{Name: "bucket shrinks", Server: refilled, Base: becomes(150*second, bucket(60, minute)), Calls: 1000, Bar: jobtest.PartialReport, Best: (150 + 60 + 580) * second},
		{Name: "bucket grows", Server: refilled, Base: becomes(150*second, bucket(240, minute)), Calls: 1140, Bar: jobtest.FullReport, Best: (150 + 150) * second},
	})
}

func TestRoutesFindTheQuotaThatTheySpend(t *testing.T) {
	pair, mixed := jobtest.InTurn("/a", "/b"), jobtest.InTurn("/cheap", "/cheap", "/cheap", "/dear")
	jobtest.RunJobs(t, []jobtest.Job{
		{Name: "one quota over many routes", Server: limits(ietf, window(100, minute)), Calls: 1000, Request: jobtest.FortyRoutes, Bar: jobtest.FullReport},
		{Name: "global binds", Server: jobtest.GlobalAndSearch(ietf), Calls: 1000, Request: everyTenthSearches, Bar: jobtest.FullReport, Best: 9 * minute},
		{Name: "names in paths, unnamed quota", Server: limits(xRateLimit, window(100, minute)), Calls: 1000, Request: jobtest.NamedPaths, Bar: jobtest.FullReport},
		{Name: "equal but separate buckets", Server: limits(xRateLimit, jobtest.Keyed(mocksrv.ByRoute, bucket(50, minute))), Calls: 1000, Request: pair, Bar: jobtest.PartialReport, Best: 9 * minute},
		{Name: "names in paths, 200 workers", Server: limits(xRateLimit, window(100, minute)), Calls: 1000, Workers: 200, Request: jobtest.NamedPaths, Bar: jobtest.FullReport},
		{Name: "quota of 1", Server: limits(xRateLimit, window(1, 30*second)), Calls: 60, Workers: 8, Bar: jobtest.FullReport, EarlyRejections: 3},
		{Name: "global binds, only the tightest", Server: jobtest.GlobalAndSearch(xRateLimit), Calls: 950, Request: everyTenthSearches, Bar: jobtest.PartialReport, Best: 9 * minute},
		{Name: "equal but separate windows", Server: limits(xRateLimit, jobtest.Keyed(mocksrv.ByRoute, window(50, minute))), Calls: 950, Request: pair, Bar: jobtest.PartialReport, Best: 9 * minute},
		{Name: "weights, window", Server: limits(ietf, jobtest.Weighted(window(208, minute))), Calls: 1000, Request: mixed, Bar: jobtest.PartialReport, Best: 9 * minute},
		// Each window ends with a dear call rejected while the count shows enough for a cheap one.
		{Name: "weights, window, units left over", Server: limits(ietf, jobtest.Weighted(window(206, minute))), Calls: 1000, Workers: 1, Request: mixed, Bar: jobtest.PartialReport, Best: 9 * minute},
		{Name: "weights with a cost header", Server: limits(mocksrv.Draft12, jobtest.Weighted(bucket(200, minute))), Calls: 1000, Request: mixed, Bar: jobtest.FullReport, EarlyRejections: 3, Best: 9 * minute},
	})
}

func everyTenthSearches(i int) *http.Request {
	if i%10 == 0 {
		return jobtest.Request("/search")
	}
	return jobtest.Request("/items")
}
