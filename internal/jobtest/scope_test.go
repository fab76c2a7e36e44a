package jobtest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func TestPauseOfOneObject(t *testing.T) {
	t.Parallel()
	inEveryShape(t, "is obeyed, and costs the others little", func(t *testing.T, s shape) {
		c, srv := serveFlaky(t, 70*ms, fake.Answer(429, "Retry-After: 12"))
		srv.failIf(sameURL(s(0)))
		runArrivals(c, 10, 200*ms, s.from(1))
		keepCalling(t, c, 2, s(0))
		others := runArrivals(c, 150, 200*ms, s.from(11).within(t, second))
		assert.LessOrEqual(t, others.lost, 1, others)
		assert.LessOrEqual(t, srv.failures(), 2*3)
	})
	inEveryShape(t, "teaches a batch no rate", func(t *testing.T, s shape) {
		c, srv := serveFlaky(t, 200*ms, fake.Answer(429, "Retry-After: 20"))
		isHot := sameURL(s(30))
		srv.failIf(func(req *http.Request) bool { return isHot(req) && srv.failures() < 2 })
		first, next := runBatch(c, 100, 5, s), runBatch(c, 100, 5, s)
		assert.Zero(t, first.lost+next.lost)
		assert.Less(t, first.took, 55*second, "4 s of work, and two waits of 20 s")
		assert.Less(t, next.took, 5*second)
	})
	bubble(t, "does not burn through one worker's calls", func(t *testing.T) {
		c, srv := serveFlaky(t, 200*ms, fake.Answer(429, "Retry-After: 40"))
		srv.failIf(sameURL(byNumber(20)))
		job := runBatch(c, 60, 1, shape(byNumber).within(t, 10*second))
		assert.Equal(t, 1, job.lost, job)
	})
	bubble(t, "is not that of a quota with room", func(t *testing.T) {
		cfg := WithLatency(50*ms, 0, mocksrv.Limit(1000, minute))
		cfg.Faults = []mocksrv.Fault{{Rate: 1, Routes: []string{"/v2/tickets/520"}, Reply: mocksrv.Reply{Status: 429, RetryAfter: 40 * second}}}
		c, _ := serve(t, cfg)
		job := runBatch(c, 60, 1, shape(byNumber).within(t, 10*second))
		assert.Equal(t, 1, job.lost, job)
	})
}

func TestObjectsThatAlwaysFail(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]fake.RoundTripper{"429": fake.Answer(429), "500": fake.Answer(500)} {
		inEveryShape(t, "hold no others with "+name, func(t *testing.T, s shape) {
			c, srv := serveFlaky(t, 50*ms, failure)
			srv.failIf(sameURL(s(0), s(1), s(2)))
			runBatch(c, 3, 1, s.from(3))
			for i := range 3 {
				keepCalling(t, c, 1, s(i))
			}
			time.Sleep(3 * second)
			others := runArrivals(c, 60, 250*ms, s.from(6).within(t, 2*second))
			assert.LessOrEqual(t, others.lost, 1, others)
			assert.Less(t, runBatch(c, 40, 10, s.from(70)).took, 3*second)
		})
		bubble(t, "cost a batch little time with "+name, func(t *testing.T) {
			c, srv := serveFlaky(t, 500*ms, failure)
			srv.failIf(sameURL(byNumber(10), byNumber(50)))
			job := runBatch(c, 200, 4, byNumber)
			assert.Equal(t, 2, job.lost)
			assert.Less(t, job.took, 3*minute, "25 s of work")
		})
	}
}

func TestBannedEndpoint(t *testing.T) {
	t.Parallel()
	for kind, banned := range map[string]shape{"ids": byNumber, "names": byName, "queries": byQuery, "POSTs": byKeyedPost} {
		bubble(t, kind, func(t *testing.T) {
			end := time.Now().Add(3 * time.Hour)
			c, srv := serveFlaky(t, 60*ms, func(*http.Request) (*http.Response, error) {
				return fake.Reply(429, fmt.Sprint("Retry-After: ", int(time.Until(end).Seconds()))), nil
			})
			srv.failIf(func(req *http.Request) bool { return strings.HasPrefix(req.URL.Path, "/v2/") })
			runArrivals(c, 150, second, banned.within(t, 4*second))
			assert.LessOrEqual(t, srv.failures(), 25)
			other := runBatch(c, 10, 2, func(i int) *http.Request { return within(t, 4*second, Request(fmt.Sprint("/v3/status/", i))) })
			assert.Zero(t, other.lost, other)
		})
	}
}

func TestAnotherQuotaWhileOneIsSpent(t *testing.T) {
	t.Parallel()
	for _, dialect := range []mocksrv.Dialect{ietf, xRateLimit} {
		for kind, main := range map[string]shape{"ids": byNumber, "names": byName, "six routes": overRoutes} {
			bubble(t, string(dialect)+"/"+kind, func(t *testing.T) {
				c, srv := serve(t, WithLatency(80*ms, 0, Limits(dialect,
					Named("main", Window(25, 40*minute), "/v2/"), Named("reports", Window(10, minute), "/reports/"))))
				require.Zero(t, runBatch(c, 25, 1, main).lost)
				reports := runBatch(c, 4, 2, func(i int) *http.Request { return within(t, 3*second, Request(fmt.Sprint("/reports/", i))) })
				assert.Zero(t, reports.lost, reports)
				assert.Less(t, succeed(t, c.start(1, Request("/health"))()), minute)
				assert.Zero(t, srv.Stats().Rejected)
			})
		}
	}
	bubble(t, "routes that never report one are free", func(t *testing.T) {
		c, _ := serve(t, WithLatency(40*ms, 0, Limits(xRateLimit, Named("search", Window(2, second), "/search/"))))
		keepCalling(t, c, 2, Request("/search/all"))
		others := runArrivals(c, 100, 100*ms, shape(byName).within(t, 2*second))
		assert.LessOrEqual(t, others.lost, 2, others)
	})
}

func TestPartitionsComeAndGo(t *testing.T) {
	t.Parallel()
	bubble(t, "and an outage is still known", func(t *testing.T) {
		c, srv := goDown(t, 10*second, headroom.WithMaxPartitions(8))
		before := srv.failures()
		runArrivals(c, 100, 100*ms, func(i int) *http.Request { return within(t, second, Request(byNumber(i).URL.Path, Bearer(Word(i)))) })
		assert.Less(t, srv.failures()-before, 30)
	})
}

func TestPauseWidensWithTheEvidence(t *testing.T) {
	t.Parallel()
	pausing := func(t *testing.T, length time.Duration, headers ...string) (client, *flaky) {
		end := time.Now().Add(5*second + length)
		return serveFlaky(t, 40*ms, func(*http.Request) (*http.Response, error) {
			return fake.Reply(429, append([]string{fmt.Sprint("Retry-After: ", int(time.Until(end).Seconds())+1)}, headers...)...), nil
		})
	}
	for kind, s := range map[string]shape{"ids": byNumber, "names": byName, "six routes": overRoutes} {
		bubble(t, "to the account/"+kind, func(t *testing.T) {
			c, srv := pausing(t, 40*second)
			runArrivals(c, 50, 100*ms, s)
			srv.failFor(40 * second)
			runArrivals(c, 200, 200*ms, s.from(50).within(t, 2*second))
			assert.LessOrEqual(t, srv.failures(), 25, "a plain client sends 200")
			time.Sleep(2 * second)
			after := runArrivals(c, 50, 100*ms, s.from(250).within(t, 2*second))
			assert.Zero(t, after.lost, after)
		})
		bubble(t, "at once if it is global/"+kind, func(t *testing.T) {
			c, srv := pausing(t, 3*minute, "X-RateLimit-Global: true")
			runArrivals(c, 50, 100*ms, s)
			srv.failFor(3 * minute)
			runArrivals(c, 80, 2*second, s.from(50).within(t, 2*second))
			assert.Equal(t, 1, srv.failures())
		})
	}
	bubble(t, "but not to other accounts", func(t *testing.T) {
		c, srv := pausing(t, minute)
		runArrivals(c, 50, 100*ms, overTenants)
		srv.failIf(func(req *http.Request) bool { return len(req.Header.Get("Authorization")) <= len("Bearer alko") })
		service := runArrivals(c, 200, 100*ms, shape(overTenants).from(80).within(t, second))
		assert.Equal(t, 200*5/40, service.lost, "five of the forty tenants are paused: %v", service)
	})
}
