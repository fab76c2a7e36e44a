package policy_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

func plenty() *parse.Report {
	return &parse.Report{Limits: []parse.Limit{{
		Unit: parse.Requests, Quota: 1e6, Remaining: 1e6 - 1, Cost: parse.Unknown, Window: parse.Unknown, Reset: time.Minute, Precision: time.Second,
	}}}
}

// afterRoutine returns a pacer that has settled a hundred calls of req with the same report.
func afterRoutine(t *testing.T, cfg policy.Config, req *http.Request, report *parse.Report) *policy.Pacer {
	p := policy.New(cfg)
	for range 100 {
		ticket := &policy.Ticket{Call: policy.Call{Request: req, Attempt: 1, MaxWait: time.Minute}}
		hold, err := p.Enter(ticket, time.Now())
		if hold != nil {
			_, err = p.Await(ticket, nil)
		}
		require.NoError(t, err)
		p.Settle(ticket, policy.Outcome{Status: http.StatusOK, Report: report}, time.Now())
	}
	return p
}

func TestAPassIsSettledOnlyByARepeatedReport(t *testing.T) {
	for name, change := range map[string]func(*parse.Report){
		"quota":     func(r *parse.Report) { r.Limits[0].Quota++ },
		"reset":     func(r *parse.Report) { r.Limits[0].Reset++ },
		"name":      func(r *parse.Report) { r.Limits[0].Name = "other" },
		"scope":     func(r *parse.Report) { r.Scope = parse.PerModel },
		"rejection": func(r *parse.Report) { r.Throttled = true },
	} {
		bubble(t, name, func(t *testing.T) {
			req, changed := request("/items"), plenty()
			p := afterRoutine(t, policy.Config{}, req, plenty())
			pass, ok := p.EnterRoutine(req)
			require.True(t, ok)
			change(changed)
			assert.False(t, p.SettleRoutine(pass, changed, 1e6-2))
			assert.Equal(t, 1, p.Budgets()[0].InFlight)
			assert.True(t, p.SettleRoutine(pass, plenty(), 1e6-2))
			assert.Zero(t, p.Budgets()[0].InFlight)
		})
	}
}

// A fleet may announce a pause at any time, and only a call with a ticket looks for one.
func TestAFleetGivesNoPasses(t *testing.T) {
	for name, store := range map[string]policy.Store{"alone": nil, "in a fleet": newMemoryStore()} {
		bubble(t, name, func(t *testing.T) {
			req := request("/items")
			_, ok := afterRoutine(t, policy.Config{Store: store}, req, new(parse.Report)).EnterRoutine(req)
			assert.Equal(t, store == nil, ok)
		})
	}
}

// The reset reads as 2 s until the openings of three windows show that they last 1 s, so the best
// that can be done is to wait out two at the longer reading.
func TestAnOvertakenOpeningIsNotRoutine(t *testing.T) {
	server := limits(mocksrv.XRateLimit, mocksrv.Policy{Quota: 1000, Window: time.Second})
	runJobs(t, []job{{
		name: "the second answer comes first", server: server, calls: 3500, workers: 200, bar: bar{0, 0.95}, best: 5200 * ms,
		base: func(_ context.Context, srv *mocksrv.Server) http.RoundTripper {
			return fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
				resp, err := srv.RoundTrip(req)
				if err == nil && resp.Header.Get("X-RateLimit-Remaining") == "999" {
					time.Sleep(ms)
				}
				return resp, err
			})
		},
	}})
}

// These quotas are large enough that most of the first half of each is spent with passes.
func TestFastJobs(t *testing.T) {
	var jobs []job
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.FixedWindow, mocksrv.TokenBucket} {
		server := limits(mocksrv.Draft11, mocksrv.Policy{Algorithm: algorithm, Quota: 30_000, Window: time.Minute})
		server.Latency = 2 * ms
		jobs = append(jobs, job{name: string(algorithm), server: server, calls: 33_000, bar: bar{0, told.pace}})
	}
	runJobs(t, jobs)
}
