package jobtest

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

// These are kinds of job in which a client that only retries would otherwise do better.

func TestDeadlineThatIsShorterThanTheReset(t *testing.T) {
	t.Parallel()
	quota := WithLatency(40*ms, 0, mocksrv.Limit(300, minute))
	bubble(t, "does not burn through a batch", func(t *testing.T) {
		c, srv := serve(t, quota)
		job := runBatch(c, 1200, 8, shape(byNumber).within(t, 30*second))
		assert.Less(t, job.lost, 120, job)
		assert.LessOrEqual(t, srv.Stats().Rejected, 4)
	})
	bubble(t, "has a service's calls refused at once", func(t *testing.T) {
		c, _ := serve(t, quota)
		service := runArrivals(c, 1000, 20*ms, shape(byNumber).within(t, 10*second))
		assert.Equal(t, 700, service.lost)
		assert.Less(t, service.slowest, second)
	})
}

func TestSlowAnswersDoNotHalveTheRateOfABriefQuota(t *testing.T) {
	t.Parallel()
	bubble(t, "a log of a second", func(t *testing.T) {
		log := mocksrv.Policy{Algorithm: mocksrv.SlidingLog, Quota: 30, Window: second}
		c, srv := serve(t, WithLatency(600*ms, 150*ms, Limits(mocksrv.Draft11, log)))
		job := runBatch(c, 600, 100, byNumber)
		assert.Less(t, job.took, 36*second, "it takes 20 s at best")
		assert.LessOrEqual(t, srv.Stats().Rejected, 10)
	})
}

func TestStrayThrottlesAreNotBlamedOnAQuotaThatIsInFullUse(t *testing.T) {
	t.Parallel()
	bubble(t, "they carry no count", func(t *testing.T) {
		log := mocksrv.Policy{Algorithm: mocksrv.SlidingLog, Quota: 25, Window: 2 * second}
		srv := mocksrv.InMemory(t, WithLatency(200*ms, 20*ms, Limits(mocksrv.Draft11, log)))
		stray := atRandom(0.05)
		c := newClient(t, fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
			if stray(req) {
				return slow(50*ms, fake.Answer(429, "Retry-After: 1"))(req)
			}
			return srv.RoundTrip(req)
		}))
		job := runBatch(c, 500, 8, byNumber)
		assert.Zero(t, job.lost)
		assert.Less(t, job.took, 54*second, "it takes 38 s at best")
	})
}

func TestObjectThatIsAlwaysThrottledDoesNotHoldItsWorkerForTheLongestWait(t *testing.T) {
	t.Parallel()
	for _, workers := range []int{1, 8} {
		bubble(t, "it names a wait each time", func(t *testing.T) {
			c, srv := serveFlaky(t, 40*ms, fake.Answer(429, "Retry-After: 2"))
			srv.failIf(sameURL(byName(20)))
			job := runBatch(c, 100, workers, byName)
			assert.Equal(t, 1, job.lost)
			assert.Less(t, job.took, 2*time.Minute)
		})
	}
}
