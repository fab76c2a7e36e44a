package jobtest

import (
	"net/http"
	"time"

	"github.com/headroom/headroom/mocksrv"
)

// Limits is a server with some policies.
func Limits(dialect mocksrv.Dialect, policies ...mocksrv.Policy) mocksrv.Config {
	return mocksrv.Config{Dialect: dialect, Policies: policies}
}

// InTurn makes the calls of a job go round the targets.
func InTurn(targets ...string) func(int) *http.Request {
	return func(i int) *http.Request { return Request(targets[i%len(targets)]) }
}

// Window is a fixed window.
func Window(quota int, per time.Duration) mocksrv.Policy {
	return mocksrv.Policy{Quota: quota, Window: per}
}

// Bucket is a token bucket.
func Bucket(quota int, per time.Duration) mocksrv.Policy {
	return mocksrv.Policy{Algorithm: mocksrv.TokenBucket, Quota: quota, Window: per}
}

// Named gives a policy a name, and confines it to any routes.
func Named(name string, p mocksrv.Policy, routes ...string) mocksrv.Policy {
	p.Name, p.Routes = name, routes
	return p
}

// Keyed gives each value of a key a quota of its own.
func Keyed(key mocksrv.Key, p mocksrv.Policy) mocksrv.Policy {
	p.Key = key
	return p
}

// Weighted makes /dear cost five.
func Weighted(p mocksrv.Policy) mocksrv.Policy {
	p.Weights = []mocksrv.Weight{{Route: "/dear", Cost: 5}}
	return p
}

// WithLatency makes a server slow to answer.
func WithLatency(latency, jitter time.Duration, cfg mocksrv.Config) mocksrv.Config {
	cfg.Latency, cfg.Jitter = latency, jitter
	return cfg
}

// SecondAndMinute is a server with a limit for each.
func SecondAndMinute(dialect mocksrv.Dialect) mocksrv.Config {
	return Limits(dialect, Named("second", Window(10, time.Second)), Named("minute", Window(100, time.Minute)))
}

// GlobalAndSearch is a server with a tighter limit on /search.
func GlobalAndSearch(dialect mocksrv.Dialect) mocksrv.Config {
	return Limits(dialect, Named("global", Window(100, time.Minute)), Named("search", Window(20, time.Minute), "/search"))
}

// FortyRoutes makes the calls of a job go round so many.
func FortyRoutes(i int) *http.Request { return Request("/" + Word(i%40)) }

// NamedPaths gives each call of a job a path of its own, with no id in it.
func NamedPaths(i int) *http.Request {
	return Request("/repos/" + Word(i) + "/" + Word(i+7) + "/issues")
}
