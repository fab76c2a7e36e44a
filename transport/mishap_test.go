package transport_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/retry"
	"github.com/headroom/headroom/transport"
)

var errPlanned = errors.New("planned panic")

var panicSites = []string{"OnBudgetUpdated", "OnLimitNear", "OnWait", "OnReleased", "OnAttempt", "OnThrottled", "OnRetry", "OnDone"}

// panicIn returns hooks of which the named one panics.
func panicIn(site string) hooks.Hooks {
	return hooks.Hooks{
		OnBudgetUpdated: panicIf[hooks.BudgetUpdated](site == "OnBudgetUpdated"),
		OnLimitNear:     panicIf[hooks.LimitNear](site == "OnLimitNear"),
		OnWait:          panicIf[hooks.Wait](site == "OnWait"),
		OnReleased:      panicIf[hooks.Released](site == "OnReleased"),
		OnAttempt:       panicIf[hooks.Attempt](site == "OnAttempt"),
		OnThrottled:     panicIf[hooks.Throttled](site == "OnThrottled"),
		OnRetry:         panicIf[hooks.Retry](site == "OnRetry"),
		OnDone:          panicIf[hooks.Done](site == "OnDone"),
	}
}

func panicIf[E any](wanted bool) func(context.Context, E) {
	return func(context.Context, E) {
		if wanted {
			panic(errPlanned)
		}
	}
}

func assertAtRest(t assert.TestingT, budgets []hooks.Budget) {
	for _, b := range budgets {
		assert.True(t, b.InFlight == 0 && b.Waiting == 0, "a reservation was not returned: %+v", b)
	}
}

// oneSlot makes a slot that is not given back stop every later call.
var oneSlot = headroom.WithLimit(policy.Limit{Host: "api.test", Concurrency: 1})

func spentFor(seconds int) []string {
	return []string{`RateLimit-Policy: "a";q=1;w=60`, fmt.Sprint(`RateLimit: "a";r=0;t=`, seconds)}
}

func TestPanicLeavesTheTransportUsable(t *testing.T) {
	t.Parallel()
	for _, site := range append([]string{"inner transport", "classifier", "backoff"}, panicSites...) {
		inBubble(t, site, func(t *testing.T) {
			armed := true
			trip := func(here string) {
				if armed && site == here {
					panic(errPlanned)
				}
			}
			var replies []*fake.Body
			var events fake.Log
			rt := headroom.NewTransport(fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
				trip("inner transport")
				if replies = append(replies, fake.NewBody(fake.Text)); req.Body != nil {
					defer req.Body.Close()
				}
				if !armed {
					return answerOK(req)
				}
				return fake.AnswerWith(429, replies[len(replies)-1], spentFor(30)...)(req)
			}), oneSlot, headroom.WithHooks(events.Hooks()),
				headroom.WithClassifier(func(context.Context, retry.Attempt) retry.Class { trip("classifier"); return retry.Default }),
				headroom.WithBackoff(func(retry.Attempt) time.Duration { trip("backoff"); return 0 }))

			content := fake.NewBody("x")
			require.PanicsWithValue(t, errPlanned, func() { fake.Send(rt, oneShot(hooks.NewContext(t.Context(), panicIn(site)), content)) })
			for _, b := range append(replies, content) {
				assert.Equal(t, 1, b.Closes())
			}
			if site == "OnDone" {
				assert.Equal(t, []hooks.Reason{hooks.MaxAttempts}, events.Reasons())
			} else {
				assert.Equal(t, []hooks.Reason{hooks.Panicked}, events.Reasons())
			}
			assertAtRest(t, rt.Budgets())

			armed = false
			testkit.AssertWhole(t, 200, fake.Get(t.Context(), rt))
		})
	}
}

func TestCancellationAtAnyMomentLeavesTheTransportUsable(t *testing.T) {
	t.Parallel()
	slow := func(step fake.RoundTripper) fake.RoundTripper {
		return func(req *http.Request) (*http.Response, error) {
			select {
			case <-time.After(200 * time.Millisecond):
				return step(req)
			case <-req.Context().Done():
				return fake.Hang(req)
			}
		}
	}
	// The call is sent, sleeps, stands in line and is sent again.
	for at := time.Duration(0); at <= 3*time.Second; at += 50 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			s := scriptWith(oneSlot, slow(fake.Answer(429, spentFor(3)...)), slow(answerOK))
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(at, cancel)
			content := fake.NewBody("x")
			r := s.send(oneShot(ctx, content))
			require.ErrorIs(t, r.Err, context.Canceled, at)
			assert.Equal(t, at, r.Took)
			assert.Equal(t, 1, content.Closes(), at)
			assertAtRest(t, s.Budgets())
			testkit.AssertWhole(t, 200, s.get(t.Context()))
		})
	}
}

func TestCancelledCallIsNotSent(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s, content := script(answerOK), fake.NewBody("x")
	assert.False(t, testkit.CallError(t, s.send(oneShot(ctx, content)).Err).MayHaveRun)
	assert.Equal(t, 1, content.Closes())
	s.ended(t, 0, hooks.Canceled)
}

func TestRetryHeedsThePacer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"whole", "middleware all round"} {
		assemble := retryingAssemblies[name]
		inBubble(t, name+": a quota that returns too late leaves even a large response whole", func(t *testing.T) {
			var events fake.Log
			text := testkit.Numbered(100_000)
			r := fake.Get(t.Context(), assemble(fake.AnswerWith(500, fake.NewBody(text), spentFor(5000)...), headroom.WithHooks(events.Hooks())))
			assert.Equal(t, text, r.Body)
			assert.Zero(t, r.Took)
			assert.Equal(t, []hooks.Reason{hooks.MaxWait}, events.Reasons())
		})
		inBubble(t, name+": a pause that begins during the backoff gives back the response", func(t *testing.T) {
			s := fake.NewScript(fake.Answer(500), fake.Answer(429, "Retry-After: 5000"))
			rt := assemble(s, testkit.SteadyBackoff(2*time.Second))
			time.AfterFunc(time.Second, func() { fake.Get(t.Context(), rt) })
			r := fake.Get(t.Context(), rt)
			testkit.AssertWhole(t, 500, r)
			assert.Equal(t, headroom.Stats{Attempts: 1, Waited: 2 * time.Second}, headroom.StatsOf(r.Response))
		})
		inBubble(t, name+": time in line is not the attempt's", func(t *testing.T) {
			rt := assemble(fake.NewScript(fake.Answer(200, spentFor(30)...), answerOK), headroom.WithAttemptTimeout(time.Second))
			fake.Get(t.Context(), rt)
			r := fake.Get(t.Context(), rt)
			testkit.AssertWhole(t, 200, r)
			assert.Greater(t, r.Took, time.Second)
			assert.Equal(t, headroom.Stats{Attempts: 1, Waited: r.Took}, headroom.StatsOf(r.Response))
		})
	}
}

func TestFailoverBetweenRetryAndPaceDoesNotRepeatAPost(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		standby := fake.NewScript(fake.Answer(502))
		failover := func(next http.RoundTripper) http.RoundTripper {
			return fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
				if resp, err := next.RoundTrip(req); err == nil {
					return resp, nil
				}
				return standby.RoundTrip(req)
			})
		}
		rt := transport.Chain(fake.Answer(200, spentFor(5000)...), transport.Retry(), failover, transport.Pace())
		fake.Send(rt, payment(t.Context()))
		testkit.AssertWhole(t, 502, fake.Send(rt, payment(t.Context())))
		assert.Len(t, standby.Arrivals(), 1)
	})
}

func TestPaceAloneUnderAnotherRetryLoop(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := fake.NewScript(fake.Answer(429, "Retry-After: 2"))
		rt := transport.Pace()(s)
		for range 3 {
			testkit.AssertWhole(t, 429, fake.Get(t.Context(), rt))
		}
		require.Len(t, s.Arrivals(), 3)
		assert.GreaterOrEqual(t, slices.Min(s.Gaps()), 2*time.Second)
	})
}
