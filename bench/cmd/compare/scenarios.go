package main

import (
	"net/http"
	"slices"
	"time"

	"github.com/headroom/headroom/bench/internal/limit"
	"github.com/headroom/headroom/bench/internal/servers"
	"github.com/headroom/headroom/bench/internal/trial"
	"github.com/headroom/headroom/mocksrv"
)

const (
	workers = 32
	// perSecond is the sustained rate of the limits on sockets, which is low enough for all jobs to share two cores.
	perSecond = 10
	// mockLatency is the mock's round trip on a socket. The third-party servers there answer at once.
	mockLatency = 50 * time.Millisecond
)

// A scenario is a trial, and its place in the comparison.
type scenario struct {
	trial.Trial
	group string
	// documented is the limit that the clients which need telling are told.
	documented limit.Limit
	// virtual plays it in memory, on a fake clock.
	virtual bool
}

func newScenario(group, name string, l limit.Limit, calls int, latency time.Duration, start trial.Starter) scenario {
	return scenario{
		Name: name, Calls: calls, Workers: workers, Limit: l, Latency: latency, Start: start,
		group: group, documented: l,
	}
}

func scenarios(period time.Duration) []scenario {
	return slices.Concat(socketScenarios(period), quietScenarios(), sickScenarios())
}

// socketScenarios returns jobs that mostly take four periods at best. A period is whole seconds.
func socketScenarios(period time.Duration) []scenario {
	quota := perSecond * int(period/time.Second)
	var (
		windowed = limit.NewWindow(quota, period)
		deep     = limit.NewBucket(quota, period, quota)
		shallow  = limit.NewBucket(quota, period, quota/5)
	)
	mocked := func(name string, l limit.Limit, algorithm mocksrv.Algorithm, dialect mocksrv.Dialect) scenario {
		return newScenario("mocksrv", name, l, l.Burst+4*quota, mockLatency, mockOnSocket(algorithm, dialect, mockLatency))
	}
	outside := func(name string, l limit.Limit, start trial.Starter) scenario {
		return newScenario("third-party limiters", name, l, l.Burst+4*quota, 0, start)
	}

	small := mocked("Small job, hourly quota", limit.NewWindow(5000, time.Hour), mocksrv.FixedWindow, mocksrv.XRateLimit)
	// Only latency holds this job back, so it gets enough to dwarf the time that the machine takes.
	small.Calls, small.Latency = 20*workers, 5*mockLatency
	small.Start = mockOnSocket(mocksrv.FixedWindow, mocksrv.XRateLimit, small.Latency)
	halved := mocked("Half the documented limit", windowed, mocksrv.FixedWindow, mocksrv.XRateLimitDelta)
	halved.Limit, halved.Calls = limit.NewWindow(quota/2, period), halved.Calls/2

	return []scenario{
		mocked("Fixed window, X-RateLimit", windowed, mocksrv.FixedWindow, mocksrv.XRateLimit),
		mocked("Sliding log, IETF draft 7", windowed, mocksrv.SlidingLog, mocksrv.Draft07),
		mocked("GCRA, IETF draft 11", shallow, mocksrv.GCRA, mocksrv.Draft11),
		mocked("Token bucket, OpenAI", deep, mocksrv.TokenBucket, mocksrv.OpenAIDialect),
		mocked("Fixed window, Retry-After only", windowed, mocksrv.FixedWindow, mocksrv.RetryAfterOnly),
		mocked("Token bucket, no headers", shallow, mocksrv.TokenBucket, mocksrv.NoHeaders),
		halved,
		small,
		outside("express-rate-limit", windowed, trial.Node(servers.ExpressDraft8)),
		outside("Fastify", windowed, trial.Node(servers.Fastify)),
		outside("httprate", limit.NewCounter(quota, period), trial.OnSocket(servers.HTTPRate)),
		outside("throttled", shallow, trial.OnSocket(servers.Throttled)),
		outside("nginx, no headers", shallow, trial.NginxRate(http.StatusTooManyRequests)),
	}
}

// quietScenarios returns short jobs against limiters that send no counts, or counts too coarse for their window.
func quietScenarios() []scenario {
	quiet := func(name string, l limit.Limit, calls int, start trial.Starter) scenario {
		s := newScenario("silent or coarse limiters", name, l, calls, trial.MemoryLatency, start)
		s.virtual = true
		return s
	}
	silent := func(name string, l limit.Limit, calls int, algorithm mocksrv.Algorithm, status int) scenario {
		p := policy(l, algorithm)
		p.Status = status
		return quiet(name, l, calls, trial.Mock(mocksrv.Config{Policies: []mocksrv.Policy{p}, Dialect: mocksrv.NoHeaders}))
	}
	second, minute := time.Second, time.Minute
	chi := quiet("chi Throttle, 12 at once", limit.NewSlots(12, 200*time.Millisecond), 1200, trial.InMemory(servers.ChiThrottle))
	chi.Latency += chi.Limit.Period

	return []scenario{
		silent("Bucket of 50/s, bare 503", limit.NewBucket(50, second, 20), 300, mocksrv.TokenBucket, http.StatusServiceUnavailable),
		silent("50 in 4 s, bare 429", limit.NewWindow(50, 4*second), 250, mocksrv.FixedWindow, http.StatusTooManyRequests),
		chi,
		quiet("httprate, 10/s", limit.NewCounter(10, second), 60, trial.InMemory(servers.HTTPRate)),
		quiet("httprate, 1,000/h", limit.NewCounter(1000, time.Hour), 3500, trial.InMemory(servers.HTTPRate)),
		quiet("throttled, 10/s", limit.NewBucket(10, second, 5), 60, trial.InMemory(servers.Throttled)),
		quiet("tollbooth, 20/min", limit.NewBucket(20, minute, 1), 90, trial.InMemory(servers.Tollbooth)),
		quiet("tollbooth, 100/min", limit.NewBucket(100, minute, 1), 400, trial.InMemory(servers.Tollbooth)),
	}
}

// sickScenarios returns jobs against servers that have no quota, and fail in other ways.
func sickScenarios() []scenario {
	const (
		work   = 200 * time.Millisecond
		onset  = 10 * time.Second
		calls  = 3200
		slots  = 8
		outage = time.Minute
	)
	// sick takes work over each call, and does so many at once.
	sick := func(name string, atOnce int, cfg mocksrv.Config) scenario {
		cfg.Dialect, cfg.Capacity.Workers, cfg.Capacity.ServiceTime = mocksrv.NoHeaders, atOnce, work
		s := newScenario("sick servers", name, limit.NewSlots(atOnce, work), calls, trial.MemoryLatency+work, trial.Mock(cfg))
		s.virtual = true
		return s
	}
	const plenty = 10 * workers
	failing := func(f mocksrv.Fault, status int) mocksrv.Config {
		f.Reply.Status = status
		return mocksrv.Config{Faults: []mocksrv.Fault{f}}
	}

	restart := sick("Restart of 20 s", plenty, mocksrv.Config{Outages: []mocksrv.Outage{{After: onset, For: 20 * time.Second}}})
	restart.Downtime = 20 * time.Second
	down := sick("502 for a minute", plenty, failing(mocksrv.Fault{After: onset, For: outage}, http.StatusBadGateway))
	down.Downtime = outage
	// Calls arrive for a minute, at twice the rate that the server can serve.
	overload := sick("Overload, 2 s deadlines", slots, mocksrv.Config{Capacity: mocksrv.Capacity{Queue: 10_000}})
	overload.Deadline, overload.Interval = 2*time.Second, work/slots/2
	overload.Calls = int(time.Minute / overload.Interval)

	return []scenario{
		restart,
		down,
		sick("Sheds past 8 at once, 503", slots, mocksrv.Config{}),
		overload,
		sick("500 for 5% of requests", plenty, failing(mocksrv.Fault{Rate: 0.05}, http.StatusInternalServerError)),
	}
}

func mockOnSocket(algorithm mocksrv.Algorithm, dialect mocksrv.Dialect, latency time.Duration) trial.Starter {
	return trial.OnSocket(func(l limit.Limit) (http.Handler, error) {
		return mocksrv.New(mocksrv.Config{Policies: []mocksrv.Policy{policy(l, algorithm)}, Dialect: dialect, Latency: latency, Record: -1})
	})
}

func policy(l limit.Limit, algorithm mocksrv.Algorithm) mocksrv.Policy {
	p := mocksrv.Policy{Algorithm: algorithm, Quota: l.Quota, Window: l.Period}
	if l.Kind == limit.Bucket {
		p.Burst = l.Burst
	}
	return p
}
