package jobtest

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

func TestDeclaredLimitJobs(t *testing.T) {
	silent := mocksrv.NoHeaders
	options := func(l policy.Limit) []headroom.Option { return []headroom.Option{Declare(l)} }
	tenASecond := options(policy.Limit{Rate: 10, Burst: 10})
	RunJobs(t, []Job{
		{Name: "token bucket", Server: Limits(silent, Bucket(10, second)), Options: tenASecond, Calls: 300, Bar: FullReport},
		{Name: "token bucket, uneven latency", Server: WithLatency(40*ms, 60*ms, Limits(silent, Bucket(10, second))), Options: tenASecond, Calls: 300, Bar: FullReport},
		{
			Name: "even spacing", Options: options(policy.Limit{Rate: 30, Per: minute}), Calls: 100, Bar: FullReport,
			Server: Limits(silent, mocksrv.Policy{Algorithm: mocksrv.TokenBucket, Quota: 30, Window: minute, Burst: 1}),
		},
		{
			Name: "concurrency", Options: options(policy.Limit{Concurrency: 3}), Calls: 300, Bar: FullReport,
			Server: Limits(silent, mocksrv.Policy{Algorithm: mocksrv.Concurrency, Quota: 3}),
		},
		{Name: "tighter than the headers", Server: Limits(ietf, Window(1000, minute)), Options: tenASecond, Calls: 300, Bar: FullReport, Best: 29 * second},
		{Name: "looser than the headers", Server: Limits(ietf, Window(50, minute)), Options: tenASecond, Calls: 300, Bar: FullReport, Best: 5*minute + 4*second},
	})
}

func TestDeclaredLimitCovers(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		limit      policy.Limit
		held, free []*http.Request
	}{
		"host": {
			held: []*http.Request{Request("POST /other"), Request("https://API.test:8443/"), Request("/v1/search", Bearer("b"))},
			free: []*http.Request{Request("https://other.test/v1/search"), Request("https://eu.api.test/v1/search")},
		},
		"path": {
			limit: policy.Limit{Path: "/v1/search"},
			held:  []*http.Request{Request("/v1/search/code"), Request("POST /v1/search?q=1")},
			free:  []*http.Request{Request("/v1/searches"), Request("/v1")},
		},
		"method": {
			limit: policy.Limit{Method: "get"},
			held:  []*http.Request{Request("/other")},
			free:  []*http.Request{Request("POST /v1/search")},
		},
		"each partition": {
			limit: policy.Limit{PerPartition: true},
			held:  []*http.Request{Request("/other")},
			free:  []*http.Request{Request("/v1/search", Bearer("b")), with(Request("/v1/search"), headroom.Partition("c"))},
		},
	} {
		bubble(t, name, func(t *testing.T) {
			tc.limit.Rate, tc.limit.Per = 1, minute
			c, _ := serve(t, mocksrv.Config{}, Declare(tc.limit))
			c.goes(1, Request("/v1/search"))
			for _, req := range tc.held {
				assert.InDelta(t, minute, c.holds(req).Wait, float64(second))
			}
			for _, req := range tc.free {
				c.goes(1, req)
			}
		})
	}
}

func TestConcurrencySlotLastsAsLongAsTheBody(t *testing.T) {
	t.Parallel()
	endings := map[string]func(*http.Response, context.CancelFunc){
		"read to its end": func(resp *http.Response, _ context.CancelFunc) { _, _ = io.Copy(io.Discard, resp.Body) },
		"closed twice":    func(resp *http.Response, _ context.CancelFunc) { resp.Body.Close(); resp.Body.Close() },
		"cancelled":       func(_ *http.Response, cancel context.CancelFunc) { cancel() },
	}
	reported := []string{`RateLimit-Policy: "slots";q=1;qu="concurrent-requests"`, `RateLimit: "slots";r=0`}
	for source, build := range map[string]func(*testing.T) client{
		"declared": func(t *testing.T) client {
			return newClient(t, fake.Answer(200), Declare(policy.Limit{Concurrency: 1}))
		},
		"reported": func(t *testing.T) client { return newClient(t, fake.Answer(200, reported...)) },
	} {
		for name, end := range endings {
			bubble(t, source+", "+name, func(t *testing.T) {
				c := build(t)
				c.goes(1, Request("/items"))
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp, err := c.RoundTrip(Request("/items").WithContext(ctx))
				require.NoError(t, err)
				wait := c.start(2, Request("/items"))
				time.Sleep(minute)
				end(resp, cancel)
				for _, r := range wait() {
					assert.Equal(t, minute, r.Took)
				}
				assert.Equal(t, hooks.WaitConcurrency, fake.Events[hooks.Wait](c.log)[0].Reason)
			})
		}
	}
	bubble(t, "a failure frees it", func(t *testing.T) {
		c := newClient(t, fake.NewScript(fake.Fail(io.ErrUnexpectedEOF), fake.Answer(200)), Declare(policy.Limit{Concurrency: 1}))
		require.Error(t, c.send(Request("POST /items")).Err)
		c.goes(2, Request("/items"))
	})
}

func tokens(n float64, req *http.Request) *http.Request {
	return with(req, headroom.Cost(parse.Tokens, n))
}

func TestCosts(t *testing.T) {
	req := Request("/items")
	thousand := Declare(policy.Limit{Rate: 1000, Per: 100 * second, Burst: 1000, Unit: parse.Tokens})
	halfEach := headroom.WithCost(func(*http.Request) policy.Costs { return policy.Costs{parse.Tokens: 500} })
	bubble(t, "from a function, or else the context", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{}, thousand, halfEach)
		c.goes(2, req)
		c.goes(1, tokens(0, req))
		c.waits(10*second, 11*second, tokens(100, req))
		c.waits(49*second, 51*second, req)
	})
	bubble(t, "against a reported quota", func(t *testing.T) {
		c := newClient(t, fake.Answer(200,
			"X-Ratelimit-Limit-Requests: 1000", "X-Ratelimit-Remaining-Requests: 700", "X-Ratelimit-Reset-Requests: 1s",
			"X-Ratelimit-Limit-Tokens: 60", "X-Ratelimit-Remaining-Tokens: 10", "X-Ratelimit-Reset-Tokens: 50s"))
		c.goes(1, tokens(50, req))
		c.waits(40*second, 51*second, tokens(50, req))
	})
	bubble(t, "a dear call is not overtaken for ever", func(t *testing.T) {
		c, _ := serve(t, mocksrv.Config{}, thousand)
		c.goes(1, tokens(1000, req))
		dear, cheap := c.start(1, tokens(900, req)), c.start(200, tokens(10, req))
		between(t, 90*second, 92*second, succeed(t, dear()))
		succeed(t, cheap())
	})
	bubble(t, "dearer than a declared limit", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Config{}, thousand)
		refusal := c.refuses(hooks.Permanent, tokens(1001, req))
		assert.ErrorContains(t, &refusal, "WithLimit")
		c.goes(1, tokens(1000, req))
		assert.Equal(t, 1, srv.Stats().Requests)
	})
	bubble(t, "dearer than a reported quota", func(t *testing.T) { tooDear(t, headroom.Cost(parse.Tokens, 50_100)) })
}

// tooDear makes a call that can never fit among calls that do.
func tooDear(t *testing.T, opts ...headroom.CallOption) {
	c, _ := serve(t, mocksrv.OpenAI())
	small := prompt("/v1/chat/completions", "large", 100, 100)
	c.goes(3, small)
	dear := c.start(1, with(prompt("/v1/chat/completions", "large", 100, 50_000), opts...))
	for range 20 {
		c.waits(0, 2*second, small)
		time.Sleep(second)
	}
	r := dear()[0]
	assert.True(t, r.Err != nil || r.Status == http.StatusTooManyRequests)
	assert.Less(t, r.Took, 2*minute)
}

func TestStatedCostsJob(t *testing.T) {
	j := llmBatch("OpenAI", mocksrv.OpenAI(), fixedAnswer, (600*609-30_000)*minute/30_000, "large")
	j.Bar, j.Options = FullReport, []headroom.Option{headroom.WithCost(func(req *http.Request) policy.Costs {
		return policy.Costs{parse.Tokens: float64(max(req.ContentLength/4, 200))}
	})}
	t.Parallel()
	synctest.Test(t, j.Run)
}
