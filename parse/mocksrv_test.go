package parse_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/parse"
)

// forRandomServers runs check on seeded random servers in each of mocksrv's dialects. The clocks
// of server and client differ, and no time falls on a whole second.
func forRandomServers(t *testing.T, check func(*testing.T, *rand.Rand, mocksrv.Config)) {
	for i, dialect := range mocksrv.Dialects() {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint(dialect, "/", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					rnd := rand.New(rand.NewPCG(uint64(i), seed))
					time.Sleep(time.Duration(seed%2)*30*365*24*time.Hour + within(rnd, time.Hour))
					check(t, rnd, mocksrv.Config{Dialect: dialect, ClockSkew: within(rnd, 2*time.Hour) - time.Hour, RoundDown: seed%3 == 0})
				})
			})
		}
	}
}

func within(rnd *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(rnd.Int64N(int64(d)))
}

func ask(t *testing.T, p *parse.Parser, srv *mocksrv.Server) (int, parse.Report) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, srv.URL, strings.NewReader(`{"model":"m","max_tokens":5}`))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer key")
	resp, err := srv.RoundTrip(req)
	require.NoError(t, err)
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	var r parse.Report
	p.ParseBody(&r, resp.StatusCode, resp.Header, parse.Body{Start: body, GraphQL: true}, time.Now())
	_, ignored := p.Explain(resp.StatusCode, resp.Header, time.Now())
	require.Empty(t, ignored, "%v", resp.Header)
	return resp.StatusCode, r
}

// silent holds the dialects that give no count, and whether each names a wait when it refuses.
var silent = map[mocksrv.Dialect]bool{mocksrv.NoHeaders: false, mocksrv.RetryAfterOnly: true, "gemini": true, "dynamodb": false, "s3": false}

func TestReadsTheTruthOfAFixedWindow(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	forRandomServers(t, func(t *testing.T, rnd *rand.Rand, cfg mocksrv.Config) {
		quota, window := 1+rnd.IntN(8), time.Duration(1+rnd.IntN(900))*time.Second
		cfg.Policies = []mocksrv.Policy{{Quota: quota, Window: window, Key: mocksrv.ByAPIKey | mocksrv.ByMethod}}
		srv := mocksrv.InMemory(t, cfg)
		var (
			end  time.Time
			left int
		)
		for range 25 {
			time.Sleep(within(rnd, window/8))
			if !time.Now().Before(end) {
				end, left = time.Now().Add(window), quota
			}
			refused := left == 0
			left = max(0, left-1)
			_, r := ask(t, p, srv)

			require.Equal(t, refused, r.Throttled)
			// Date and the time that is measured from it are each rounded by up to a second.
			if r.HasRetryAfter {
				require.True(t, refused)
				require.InDelta(t, time.Until(end), r.RetryAfter, float64(2*time.Second))
			}
			if namesWait, isSilent := silent[cfg.Dialect]; isSilent {
				require.False(t, slices.ContainsFunc(r.Limits, func(l parse.Limit) bool { return l.Remaining >= 0 }))
				require.Equal(t, refused && namesWait, r.HasRetryAfter)
				continue
			}
			l := only(t, r)
			require.EqualValues(t, quota, l.Quota)
			require.EqualValues(t, left, l.Remaining)
			require.Contains(t, []time.Duration{parse.Unknown, window}, l.Window)
			switch {
			case l.Dialect == "shopify":
				require.EqualValues(t, parse.Unknown, l.Reset)
			case l.ResetAt.IsZero():
				require.InDelta(t, time.Until(end), l.Reset, float64(l.Precision))
			default:
				require.WithinDuration(t, end.Add(cfg.ClockSkew), l.ResetAt, l.Precision)
				require.InDelta(t, time.Until(end), l.Reset, float64(time.Second+l.Precision))
			}
		}
	})
}

func TestReadsEveryAlgorithmSoundly(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	algorithms := slices.DeleteFunc(mocksrv.Algorithms(), func(a mocksrv.Algorithm) bool { return a == mocksrv.Concurrency })
	forRandomServers(t, func(t *testing.T, rnd *rand.Rand, cfg mocksrv.Config) {
		var quotas []float64
		for i := range 1 + rnd.IntN(3) {
			policy := mocksrv.Policy{
				Algorithm: algorithms[rnd.IntN(len(algorithms))],
				Quota:     4*i + 1 + rnd.IntN(4), Window: time.Duration(1+rnd.IntN(60)) * time.Second,
			}
			cfg.Policies, quotas = append(cfg.Policies, policy), append(quotas, float64(policy.Quota))
		}
		srv := mocksrv.InMemory(t, cfg)
		names := map[float64]string{}
		for range 25 {
			time.Sleep(within(rnd, 2*time.Second))
			status, r := ask(t, p, srv)
			if _, isSilent := silent[cfg.Dialect]; isSilent {
				continue
			}
			require.NotEmpty(t, r.Limits)
			require.LessOrEqual(t, len(r.Limits), len(quotas), "each quota appears once")
			for _, l := range r.Limits {
				requireSound(t, l)
				require.Contains(t, quotas, l.Quota)
				require.LessOrEqual(t, l.Remaining, l.Quota)
				if name, seen := names[l.Quota]; seen {
					require.Equal(t, name, l.Name, "a quota keeps its name")
				}
				names[l.Quota] = l.Name
			}
			if status >= http.StatusBadRequest {
				require.True(t, slices.ContainsFunc(r.Limits, func(l parse.Limit) bool { return l.Remaining == 0 }))
			}
		}
	})
}
