package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/go-chi/httprate"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"

	"github.com/headroom/headroom/bench/internal/servers"
	"github.com/headroom/headroom/mocksrv"
)

const (
	workers = 32
	// perSecond is the sustained rate of the limits, which is low enough for all jobs to share two cores.
	perSecond = 10
	// mockLatency is the mock's round trip. The third-party servers answer at once.
	mockLatency = 50 * time.Millisecond
)

// A scenario is a job and the server that it runs against.
type scenario struct {
	group, name string
	calls       int
	// actual is what the server enforces, and documented what the clients that need telling are told.
	actual, documented limit
	latency            time.Duration
	start              starter
}

// A starter starts a server on loopback.
type starter func(context.Context, limit) (url string, stop func(), err error)

func (s scenario) best() time.Duration { return s.actual.best(s.calls, workers, s.latency) }

// scenarios returns jobs that mostly take four periods at best. A period is whole seconds.
func scenarios(period time.Duration) []scenario {
	quota := perSecond * int(period/time.Second)
	var (
		windowed = limit{window, quota, period, quota}
		counted  = limit{counter, quota, period, quota}
		deep     = limit{bucket, quota, period, quota}
		shallow  = limit{bucket, quota, period, quota / 5}
		hourly   = limit{window, 5000, time.Hour, 5000}
	)
	mocked := func(name string, l limit, algorithm mocksrv.Algorithm, dialect mocksrv.Dialect) scenario {
		return scenario{"mocksrv", name, l.burst + 4*quota, l, l, mockLatency, mock(algorithm, dialect, mockLatency)}
	}
	outside := func(name string, l limit, start starter) scenario {
		return scenario{"third-party limiters", name, l.burst + 4*quota, l, l, 0, start}
	}

	small := mocked("Small job, hourly quota", hourly, mocksrv.FixedWindow, mocksrv.XRateLimit)
	// Only latency holds this job back, so it gets enough to dwarf the time that the machine takes.
	small.calls, small.latency = 20*workers, 5*mockLatency
	small.start = mock(mocksrv.FixedWindow, mocksrv.XRateLimit, small.latency)
	halved := mocked("Half the documented limit", windowed, mocksrv.FixedWindow, mocksrv.XRateLimitDelta)
	halved.actual, halved.calls = limit{window, quota / 2, period, quota / 2}, halved.calls/2

	return []scenario{
		mocked("Fixed window, X-RateLimit", windowed, mocksrv.FixedWindow, mocksrv.XRateLimit),
		mocked("Sliding log, IETF draft 7", windowed, mocksrv.SlidingLog, mocksrv.Draft07),
		mocked("GCRA, IETF draft 11", shallow, mocksrv.GCRA, mocksrv.Draft11),
		mocked("Token bucket, OpenAI", deep, mocksrv.TokenBucket, mocksrv.OpenAIDialect),
		mocked("Fixed window, Retry-After only", windowed, mocksrv.FixedWindow, mocksrv.RetryAfterOnly),
		mocked("Token bucket, no headers", shallow, mocksrv.TokenBucket, mocksrv.NoHeaders),
		halved,
		small,
		outside("express-rate-limit", windowed, node(servers.ExpressDraft8)),
		outside("Fastify", windowed, node(servers.Fastify)),
		outside("httprate", counted, startHTTPRate),
		outside("throttled", shallow, startThrottled),
		outside("nginx, no headers", shallow, startNginx),
	}
}

func mock(algorithm mocksrv.Algorithm, dialect mocksrv.Dialect, latency time.Duration) starter {
	return func(_ context.Context, l limit) (string, func(), error) {
		server, err := mocksrv.New(mocksrv.Config{
			Policies: []mocksrv.Policy{l.policy(algorithm)}, Dialect: dialect, Latency: latency, Record: -1,
		})
		if err != nil {
			return "", nil, err
		}
		return serve(server)
	}
}

func (l limit) policy(algorithm mocksrv.Algorithm) mocksrv.Policy {
	policy := mocksrv.Policy{Algorithm: algorithm, Quota: l.quota, Window: l.period}
	if l.kind == bucket {
		policy.Burst = l.burst
	}
	return policy
}

func node(limiter servers.NodeLimiter) starter {
	return func(ctx context.Context, l limit) (string, func(), error) {
		return process(servers.Node(ctx, limiter, l.quota, l.period))
	}
}

// startNginx and startThrottled ask for one less than the burst, since both count it as on top of one call.
func startNginx(ctx context.Context, l limit) (string, func(), error) {
	return process(servers.Nginx(ctx, perSecond, l.burst-1, http.StatusTooManyRequests))
}

func startThrottled(_ context.Context, l limit) (string, func(), error) {
	store, err := memstore.NewCtx(1)
	if err != nil {
		return "", nil, err
	}
	gcra, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(l.quota, l.period), MaxBurst: l.burst - 1})
	if err != nil {
		return "", nil, err
	}
	return serve((&throttled.HTTPRateLimiterCtx{RateLimiter: gcra}).RateLimit(http.HandlerFunc(accept)))
}

func startHTTPRate(_ context.Context, l limit) (string, func(), error) {
	// Its periods count from when it is made, so it is made by the job's first call.
	limited := sync.OnceValue(func() http.Handler {
		return httprate.LimitBy(l.quota, l.period, httprate.Key("*"))(http.HandlerFunc(accept))
	})
	return serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { limited().ServeHTTP(w, r) }))
}

func accept(http.ResponseWriter, *http.Request) {}

func serve(handler http.Handler) (string, func(), error) {
	server := httptest.NewServer(handler)
	return server.URL, server.Close, nil
}

func process(server *servers.Server, err error) (string, func(), error) {
	if err != nil {
		return "", nil, err
	}
	return server.URL(), server.Close, nil
}
