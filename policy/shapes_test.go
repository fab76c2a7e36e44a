package policy_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func window(quota int, per time.Duration) mocksrv.Policy {
	return mocksrv.Policy{Quota: quota, Window: per}
}

func bucket(quota int, per time.Duration) mocksrv.Policy {
	return mocksrv.Policy{Algorithm: mocksrv.TokenBucket, Quota: quota, Window: per}
}

func named(name string, p mocksrv.Policy, routes ...string) mocksrv.Policy {
	p.Name, p.Routes = name, routes
	return p
}

func keyed(key mocksrv.Key, p mocksrv.Policy) mocksrv.Policy {
	p.Key = key
	return p
}

// weighted makes /dear cost five.
func weighted(p mocksrv.Policy) mocksrv.Policy {
	p.Weights = []mocksrv.Weight{{Route: "/dear", Cost: 5}}
	return p
}

func distant(latency, jitter time.Duration, cfg mocksrv.Config) mocksrv.Config {
	cfg.Latency, cfg.Jitter = latency, jitter
	return cfg
}

const (
	ietf   = mocksrv.Draft11
	trio   = mocksrv.XRateLimit
	second = time.Second
	minute = time.Minute
)

func TestScale(t *testing.T) {
	runJobs(t, []job{
		{name: "one worker, window", server: limits(ietf, window(50, minute)), calls: 500, workers: 1, bar: told},
		{name: "one worker, bucket", server: limits(ietf, bucket(50, minute)), calls: 500, workers: 1, bar: told},
		{name: "500 workers, window", server: limits(trio, window(100, minute)), calls: 1000, workers: 500, bar: told},
		{name: "500 workers, bucket", server: limits(ietf, bucket(100, minute)), calls: 1000, workers: 500, bar: told},
		{name: "quota of 3, window", server: limits(ietf, window(3, minute)), calls: 150, bar: told, blind: 1},
		{name: "quota of 3, bucket", server: limits(ietf, bucket(3, minute)), calls: 150, bar: told, blind: 1},
		{name: "quota of a million", server: limits(ietf, window(1e6, time.Hour)), calls: 2000, workers: 40, bar: told},
		{name: "slow answers, window", server: distant(400*ms, 0, limits(ietf, window(100, 10*second))), calls: 1000, workers: 64, bar: told},
		{name: "slow answers, bucket", server: distant(400*ms, 100*ms, limits(ietf, bucket(100, 5*second))), calls: 1000, workers: 64, bar: told},
		{name: "answers slower than the refill", server: distant(400*ms, 0, limits(ietf, bucket(20, second))), calls: 1000, workers: 64, bar: told},
		{name: "window of a second", server: limits(ietf, window(50, second)), calls: 1000, workers: 64, bar: told},
		{name: "1,200 in 300 seconds", server: limits(mocksrv.Draft06, window(1200, 300*second)), calls: 5000, bar: told},
	})
}

func secondAndMinute(dialect mocksrv.Dialect) mocksrv.Config {
	return limits(dialect, named("second", window(10, second)), named("minute", window(100, minute)))
}

func globalAndSearch(dialect mocksrv.Dialect) mocksrv.Config {
	return limits(dialect, named("global", window(100, minute)), named("search", window(20, minute), "/search"))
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
	runJobs(t, []job{
		{name: "second and minute", server: secondAndMinute(ietf), calls: 1000, bar: told, best: both},
		{name: "second and minute, both named and the tightest counted", server: secondAndMinute(mocksrv.Draft07), calls: 1000, bar: partlyTold, best: both},
		{name: "second and minute, only the tightest", server: secondAndMinute(trio), calls: 1000, bar: partlyTold, best: both},
		{name: "route binds", server: globalAndSearch(ietf), calls: 600, request: inTurn("/search", "/items"), bar: told, best: 14 * minute},
		{name: "route binds, only the tightest", server: globalAndSearch(trio), calls: 600, request: inTurn("/search", "/items"), bar: partlyTold, best: 14 * minute},
		{name: "only when low, window", server: limits(trio, window(100, minute)), base: onlyWhenLow, calls: 1000, workers: 8, bar: partlyTold},
		{name: "only when low, many workers", server: limits(trio, window(100, minute)), base: onlyWhenLow, calls: 2000, workers: 32, bar: partlyTold, blind: 22},
		{name: "only when low, bucket", server: limits(trio, bucket(100, minute)), base: onlyWhenLow, calls: 1000, workers: 8, bar: partlyTold},
	})
}

func fortyRoutes(i int) *http.Request { return request("/" + word(i%40)) }

func namedPaths(i int) *http.Request {
	return request("/repos/" + word(i) + "/" + word(i+7) + "/issues")
}

func TestRoutes(t *testing.T) {
	mixed := inTurn("/cheap", "/cheap", "/cheap", "/dear")
	runJobs(t, []job{
		{name: "one unnamed quota over many routes", server: limits(trio, window(100, minute)), calls: 1000, request: fortyRoutes, bar: told},
		{name: "one unnamed bucket over many routes", server: limits(trio, bucket(100, minute)), calls: 1000, request: fortyRoutes, bar: partlyTold},
		{name: "names in paths", server: limits(ietf, window(100, minute)), calls: 1000, request: namedPaths, bar: told},
		// Four calls cost 8 units, so 1,000 cost 2,000.
		{name: "weights, bucket", server: limits(ietf, weighted(bucket(200, minute))), calls: 1000, request: mixed, bar: partlyTold, best: 9 * minute},
		{name: "weights, unnamed quota", server: limits(trio, weighted(bucket(200, minute))), calls: 1000, request: mixed, bar: partlyTold, best: 9 * minute},
	})
}

// threeKeys is a job whose calls go round three credentials, each with a quota of its own.
func threeKeys(name string, sign func(key string, i int) *http.Request) job {
	return job{
		name: name, server: limits(trio, keyed(mocksrv.ByAPIKey, window(20, minute))), calls: 300, bar: told, best: 4 * minute,
		request: func(i int) *http.Request { return sign("key"+word(i%3), i) },
	}
}

func TestCredentials(t *testing.T) {
	runJobs(t, []job{
		threeKeys("bearer", func(key string, _ int) *http.Request { return request("/items", bearer(key)) }),
		threeKeys("header", func(key string, _ int) *http.Request { return request("/items", "X-Api-Key: "+key) }),
		threeKeys("query", func(key string, i int) *http.Request {
			return request(fmt.Sprintf("/items?page=%d&api_key=%s", i, key))
		}),
		threeKeys("SigV4", func(key string, i int) *http.Request {
			return request("/items", fmt.Sprintf(
				"Authorization: AWS4-HMAC-SHA256 Credential=%s/2000010%d/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=%064x", key, 1+i/150, i))
		}),
		threeKeys("OAuth 1", func(key string, i int) *http.Request {
			return request("/items", fmt.Sprintf(
				`Authorization: OAuth oauth_consumer_key="app", oauth_nonce="%d", oauth_signature="%x", oauth_token="%s"`, i, i*7919, key))
		}),
	})
}

// neighbour spends one unit of the quota at each interval, when there is one.
func neighbour(every time.Duration) func(context.Context, *mocksrv.Server) http.RoundTripper {
	return func(ctx context.Context, srv *mocksrv.Server) http.RoundTripper {
		go func() {
			for tick := time.Tick(every); ; {
				select {
				case <-tick:
					srv.Spend(request("/items"))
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
			srv.Spend(request("/items"))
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
	runJobs(t, []job{
		// The best is to take what the neighbour leaves: 70 in each window, or 90 a minute.
		{name: "neighbour, window", server: windowed, base: neighbour(2 * second), calls: 1000, bar: untold, shared: true, best: 14 * minute},
		{name: "neighbour, bucket", server: refilled, base: neighbour(2 * second), calls: 1020, bar: untold, shared: true, best: 10 * minute},
		{name: "part spent, window", server: windowed, base: spent(90), calls: 510, bar: told, best: 4*minute + 40*second},
		{name: "part spent, unnamed window", server: limits(trio, window(100, minute)), base: spent(90), calls: 510, bar: told, best: 4*minute + 40*second},
		{name: "all spent, window", server: windowed, base: spent(100), calls: 500, bar: told, blind: 4, best: 4*minute + 40*second},
		// In 20 seconds 40 units come back.
		{name: "part spent, bucket", server: refilled, base: spent(120), calls: 640, bar: told, best: 5 * minute},
		{name: "part spent, unnamed bucket", server: limits(trio, bucket(120, minute)), base: spent(120), calls: 640, bar: partlyTold, best: 5 * minute},
		// Three windows of 100 come before the change.
		{name: "window shrinks", server: windowed, base: becomes(150*second, window(20, minute)), calls: 500, bar: told, best: 12 * minute},
		{name: "window grows", server: windowed, base: becomes(179*second, window(300, minute)), calls: 1700, bar: told, best: 7 * minute},
		// 420 calls go before the change. A bucket that shrinks to 60 is then 60 in debt, and one that grows to 240 has 120.
		{name: "bucket shrinks", server: refilled, base: becomes(150*second, bucket(60, minute)), calls: 1000, bar: partlyTold, best: (150 + 60 + 580) * second},
		{name: "bucket grows", server: refilled, base: becomes(150*second, bucket(240, minute)), calls: 1140, bar: told, best: (150 + 150) * second},
	})
}
