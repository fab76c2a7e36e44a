package policy_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom/mocksrv"
)

func TestAlgorithmsAcrossDialects(t *testing.T) {
	var jobs []job
	for _, algorithm := range mocksrv.Algorithms() {
		jobs = append(jobs, crossed(algorithm, mocksrv.Draft11, mocksrv.Draft12)...)
		if algorithm != mocksrv.Concurrency {
			jobs = append(jobs, crossed(algorithm, mocksrv.Draft07, mocksrv.XRateLimit, mocksrv.XRateLimitDelta, mocksrv.RetryAfterOnly, mocksrv.NoHeaders)...)
		}
	}
	runJobs(t, jobs)
}

// crossed returns a job for each dialect, against 40 calls in 30 seconds or 8 at once.
func crossed(algorithm mocksrv.Algorithm, dialects ...mocksrv.Dialect) []job {
	var jobs []job
	for _, dialect := range dialects {
		p := mocksrv.Policy{Algorithm: algorithm, Quota: 40, Window: 30 * time.Second}
		j := job{name: string(algorithm) + "/" + string(dialect), calls: 400, bar: barFor(algorithm, dialect)}
		if j.bar == untold {
			j.calls = 2000 // Learning from rejections has a fixed price.
		}
		// The skew keeps the server's seconds from beginning with the job's.
		j.server = mocksrv.Config{Dialect: dialect, ClockSkew: 370 * ms, Latency: 20 * ms, Jitter: 10 * ms}
		if algorithm == mocksrv.Concurrency {
			// A slot is held for the server's work and the answer's way back.
			p.Quota, p.Window, j.best = 8, 0, time.Duration(j.calls/8)*510*ms
			j.server.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(500 * ms) })
		}
		j.server.Policies = []mocksrv.Policy{p}
		jobs = append(jobs, j)
	}
	return jobs
}

func barFor(algorithm mocksrv.Algorithm, dialect mocksrv.Dialect) bar {
	hasUnit := slices.Contains([]mocksrv.Dialect{mocksrv.Draft08, mocksrv.Draft11, mocksrv.Draft12}, dialect)
	hasWindow := hasUnit || slices.Contains([]mocksrv.Dialect{mocksrv.Draft03, mocksrv.Draft06, mocksrv.Draft07}, dialect)
	switch {
	case dialect == mocksrv.RetryAfterOnly || dialect == mocksrv.NoHeaders:
		return untold
	case algorithm == mocksrv.FixedWindow || algorithm == mocksrv.CalendarWindow:
		return told
	case algorithm == mocksrv.SlidingWindow, algorithm == mocksrv.Concurrency && !hasUnit, !hasWindow:
		return partlyTold
	default:
		return told
	}
}
