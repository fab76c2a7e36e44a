package hooks_test

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/hooks"
)

var call = hooks.Call{Host: "api.example.com", Method: "GET", Attempt: 1}

func textLogger(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

func TestLogSaysWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		h, ctx := hooks.Log(textLogger(&out, slog.LevelInfo)), t.Context()
		spent := hooks.Budget{
			ID: "b1", Partition: "p1", Policy: "core", Unit: "tokens", Kind: "window",
			Quota: 2e6, Reset: time.Now().Add(time.Minute), InFlight: 2, Waiting: 7,
		}
		paused := hooks.Budget{ID: "b2", Quota: -1, Remaining: -1, PausedUntil: time.Now().Add(time.Hour)}

		h.OnWait(hooks.NameCall(ctx, "sync"), hooks.Wait{Call: call, Budget: spent, Reason: hooks.WaitQuota, Expected: time.Minute})
		h.OnWait(ctx, hooks.Wait{Call: call, Budget: paused, Reason: hooks.WaitPaused, Observed: true})
		h.OnReleased(ctx, hooks.Released{Call: call, Budget: paused, Reason: hooks.WaitPaused, Waited: 1500400 * time.Microsecond})
		h.OnThrottled(ctx, hooks.Throttled{Call: call, Status: 429, RetryAfter: time.Second, Header: http.Header{"Retry-After": {"1"}}})
		h.OnRetry(ctx, hooks.Retry{Call: call, Failure: "reset", Delay: time.Second})
		h.OnDone(ctx, hooks.Done{Call: call, Reason: hooks.MaxAttempts, Status: 503, Took: time.Second})
		h.OnStoreChanged(ctx, hooks.StoreChanged{Err: errors.New("refused")})
		h.OnStoreChanged(ctx, hooks.StoreChanged{})

		const who = "method=GET host=api.example.com attempt=1"
		assert.Equal(t, []string{
			`level=INFO msg="headroom: call waiting" call=sync ` + who + ` reason=quota expected=1m0s budget.id=b1 budget.partition=p1 ` +
				`budget.policy=core budget.unit=tokens budget.kind=window budget.remaining=0 budget.quota=2000000 ` +
				`budget.reset_in=1m0s budget.in_flight=2 budget.waiting=7`,
			`level=INFO msg="headroom: call would have waited" ` + who + ` reason=paused budget.id=b2 budget.paused_for=1h0m0s budget.in_flight=0 budget.waiting=0`,
			`level=INFO msg="headroom: wait over" ` + who + ` reason=paused waited=1.5s budget.id=b2 budget.paused_for=1h0m0s budget.in_flight=0 budget.waiting=0`,
			`level=WARN msg="headroom: rejected by the server" ` + who + ` status=429 retry_after=1s header.retry-after=1`,
			`level=INFO msg="headroom: retrying" ` + who + ` failure=reset delay=1s`,
			`level=WARN msg="headroom: gave up" ` + who + ` reason=max-attempts status=503 took=1s`,
			`level=WARN msg="headroom: fleet store unreachable" error=refused`,
			`level=INFO msg="headroom: fleet store reachable again"`,
		}, strings.Split(strings.TrimSpace(out.String()), "\n"))
	})
}

func TestLogKeepsRoutineEventsForDebugging(t *testing.T) {
	for level, lines := range map[slog.Level]int{slog.LevelInfo: 0, slog.LevelDebug: 6} {
		var out strings.Builder
		h, ctx := hooks.Log(textLogger(&out, level)), t.Context()
		h.OnWait(ctx, hooks.Wait{Call: call, Expected: 999 * time.Millisecond})
		h.OnReleased(ctx, hooks.Released{Call: call, Waited: 999 * time.Millisecond})
		h.OnAttempt(ctx, hooks.Attempt{Call: call, Status: 200})
		h.OnBudgetUpdated(ctx, hooks.BudgetUpdated{Call: call})
		h.OnDone(ctx, hooks.Done{Call: call, Reason: hooks.Answered})
		h.OnDone(ctx, hooks.Done{Call: call, Reason: hooks.Canceled})
		assert.Equal(t, lines, strings.Count(out.String(), "\n"), level)
	}
}

// The JSON handler passes C1 controls and direction overrides through.
func TestLogKeepsServerTextInert(t *testing.T) {
	const hostile = "x\u009b2J\u202e"
	var out strings.Builder
	h := hooks.Log(slog.New(slog.NewJSONHandler(&out, nil)))
	h.OnLimitNear(t.Context(), hooks.LimitNear{
		Host: hostile, Method: hostile,
		Budget: hooks.Budget{Policy: hostile, Unit: hostile},
	})
	h.OnThrottled(t.Context(), hooks.Throttled{Header: http.Header{hostile: {hostile}}})

	assert.Equal(t, 6, strings.Count(out.String(), `\\u202e`))
	assert.False(t, strings.ContainsAny(out.String(), "\u009b\u202e"))
}

func TestLogBoundsARejection(t *testing.T) {
	header := http.Header{}
	for i := range 1000 {
		header.Set("X-RateLimit-Limit-"+strconv.Itoa(i), strings.Repeat("9", 1000))
	}
	var out strings.Builder
	hooks.Log(textLogger(&out, slog.LevelInfo)).OnThrottled(t.Context(), hooks.Throttled{Header: header})
	assert.Contains(t, out.String(), "header.x-ratelimit-limit-0=999")
	assert.Less(t, out.Len(), 16<<10)
}

func BenchmarkLog(b *testing.B) {
	budget := hooks.Budget{ID: "b1", Partition: "p1", Policy: "core", Unit: "requests", Quota: 100, Remaining: 50}
	h, ctx := hooks.Log(slog.New(slog.NewJSONHandler(io.Discard, nil))), b.Context()
	b.Run("quiet call", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			h.OnBudgetUpdated(ctx, hooks.BudgetUpdated{Call: call, Budget: budget})
			h.OnAttempt(ctx, hooks.Attempt{Call: call, Status: 200})
			h.OnDone(ctx, hooks.Done{Call: call, Reason: hooks.Answered, Status: 200})
		}
	})
	b.Run("written record", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			h.OnReleased(ctx, hooks.Released{Call: call, Budget: budget, Reason: hooks.WaitQuota, Waited: time.Minute})
		}
	})
}

func TestLogMarksHedgesAndResumes(t *testing.T) {
	var out strings.Builder
	h := hooks.Log(textLogger(&out, slog.LevelDebug))
	h.OnAttempt(t.Context(), hooks.Attempt{Attempt: 2, Hedge: true, Status: 200})
	h.OnRetry(t.Context(), hooks.Retry{Attempt: 1, Resume: true, Failure: "connection"})
	assert.Equal(t, `level=DEBUG msg="headroom: attempt ended" attempt=2 hedge=true status=200
level=INFO msg="headroom: retrying" attempt=1 resume=true failure=connection
`, out.String())
}

func TestLogFollowsAServersHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		h := hooks.Log(textLogger(&out, slog.LevelInfo))
		healthy := hooks.Budget{Quota: -1, Remaining: -1}
		down, limited := healthy, healthy
		down.DownSince = time.Now().Add(-time.Second)
		limited.Rate, limited.Concurrency = 2.5, 8
		h.OnHealthChanged(t.Context(), hooks.HealthChanged{Budget: down, Health: hooks.Down})
		h.OnHealthChanged(t.Context(), hooks.HealthChanged{Budget: limited, Health: hooks.Limited})
		h.OnHealthChanged(t.Context(), hooks.HealthChanged{Budget: healthy, Health: hooks.Healthy})
		assert.Equal(t, `level=WARN msg="headroom: server down" attempt=0 budget.down_for=1s budget.in_flight=0 budget.waiting=0
level=INFO msg="headroom: server limited" attempt=0 budget.rate=2.5 budget.concurrency=8 budget.in_flight=0 budget.waiting=0
level=INFO msg="headroom: server healthy" attempt=0 budget.in_flight=0 budget.waiting=0
`, out.String())
	})
}
