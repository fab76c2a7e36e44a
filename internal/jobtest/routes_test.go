package jobtest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/mocksrv"
)

func TestWindowsThatDoNotLineUp(t *testing.T) {
	t.Parallel()
	req := Request("/items")
	bubble(t, "calls are counted after a random delay", func(t *testing.T) {
		cfg := Limits(ietf, mocksrv.Policy{Algorithm: mocksrv.CalendarWindow, Quota: 50, Window: second})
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
			jobs = append(jobs, Job{Name: string(algorithm) + "/" + string(dialect), Server: Limits(dialect, p), Calls: 420, Workers: 32, Bar: PartialReport})
		}
	}
	RunJobs(t, jobs)
}
