package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/transport"
)

func TestRetryAfterIsNeverShortened(t *testing.T) {
	t.Parallel()
	dated := func(skew time.Duration, layout string) func() []string {
		return func() []string {
			now := time.Now().Add(skew).In(time.FixedZone("GMT", 0))
			return []string{"Date: " + now.Format(http.TimeFormat), "Retry-After: " + now.Add(3*time.Second).Format(layout)}
		}
	}
	fixed := func(header string) func() []string { return func() []string { return []string{header} } }
	for name, c := range map[string]struct {
		headers func() []string
		want    time.Duration
	}{
		"seconds":      {fixed("Retry-After: 2"), 2 * time.Second},
		"fraction":     {fixed("Retry-After: 0.5"), 500 * time.Millisecond},
		"milliseconds": {fixed("Retry-After-Ms: 500"), 500 * time.Millisecond},
		"long":         {fixed("Retry-After: 600"), 10 * time.Minute},
		"date":         {dated(0, http.TimeFormat), 3 * time.Second},
		"RFC 850":      {dated(5*time.Minute, time.RFC850), 3 * time.Second},
		"asctime":      {dated(-5*time.Minute, time.ANSIC), 3 * time.Second},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := fake.NewScript(fake.AnswerWith(429, fake.NewBody("<html>Slow down</html>"), c.headers()...), answerOK)
			testkit.AssertWhole(t, 200, fake.Get(t.Context(), transport.Retry(testkit.SteadyBackoff(time.Hour))(s)))
			assertBetween(t, c.want, c.want+min(c.want/10, 5*time.Second), s.Gaps()[0])
		})
	}
}

func TestThrottleThatNamesNoTimeIsNoHotLoop(t *testing.T) {
	t.Parallel()
	for _, headers := range [][]string{
		nil, {"Retry-After: 0"}, {"Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"}, {"Retry-After: soon"},
		{"X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 56", "X-RateLimit-Reset: 12"},
	} {
		inBubble(t, fmt.Sprint(headers), func(t *testing.T) {
			var first, last time.Duration
			for range 50 {
				s := script(fake.Answer(429, headers...))
				testkit.AssertWhole(t, 429, s.get(t.Context()))
				gaps := s.Gaps()
				require.Less(t, len(gaps), 20)
				assert.GreaterOrEqual(t, slices.Min(gaps), time.Second)
				first, last = first+gaps[0], last+gaps[len(gaps)-1]
			}
			assert.Greater(t, last, first, "waits grow")
		})
	}
}

func TestRetryAloneWaitsForASpentQuota(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		inBubble(t, fmt.Sprint("clock off by ", skew), func(t *testing.T) {
			now := time.Now().Add(skew).UTC()
			s := fake.NewScript(fake.Answer(429, "Date: "+now.Format(http.TimeFormat), "X-RateLimit-Remaining: 0",
				fmt.Sprint("X-RateLimit-Reset: ", now.Unix()+3)), answerOK)
			fake.Get(t.Context(), transport.Retry()(s))
			assertBetween(t, 3*time.Second, 4500*time.Millisecond, s.Gaps()[0])
		})
	}
	inBubble(t, "a reset that was rounded down", func(t *testing.T) {
		reset := time.Now().Add(2900 * time.Millisecond)
		s := fake.NewScript(func(req *http.Request) (*http.Response, error) {
			if left := time.Until(reset); left > 0 {
				return fake.Reply(429, "X-RateLimit-Remaining: 0", fmt.Sprint("X-RateLimit-Reset: ", int(left.Seconds()))), nil
			}
			return answerOK(req)
		})
		testkit.AssertWhole(t, 200, fake.Get(t.Context(), transport.Retry()(s)))
		assert.LessOrEqual(t, len(s.Arrivals()), 3)
	})
}

func TestGitHubSecondaryLimitWaitsAMinute(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := script(fake.Answer(429, "X-GitHub-Request-Id: 1", "X-RateLimit-Resource: core", "X-RateLimit-Remaining: 4000"), answerOK)
		s.get(t.Context())
		assertBetween(t, time.Minute, 70*time.Second, s.Gaps()[0])
	})
}

func TestGivingUpReturnsTheResponseAtOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		opt      headroom.Option
		deadline time.Duration
		status   int
		header   string
		want     hooks.Reason
	}{
		"default longest wait":   {nil, 2 * time.Hour, 429, "Retry-After: 3901", hooks.MaxWait},
		"longest wait":           {headroom.WithMaxWait(5 * time.Second), 2 * time.Hour, 429, "Retry-After: 3600", hooks.MaxWait},
		"no wait at all":         {headroom.WithMaxWait(0), time.Hour, 500, "A: b", hooks.MaxWait},
		"absurd wait":            {nil, time.Hour, 429, "Retry-After: 9223372036", hooks.MaxWait},
		"deadline":               {nil, 2 * time.Second, 429, "Retry-After: 30", hooks.Deadline},
		"backoff and a deadline": {testkit.SteadyBackoff(time.Minute), 2 * time.Second, 500, "A: b", hooks.Deadline},
		"elapsed":                {headroom.WithMaxElapsed(time.Second), time.Hour, 429, "Retry-After: 30", hooks.MaxElapsed},
		"attempts":               {headroom.WithMaxAttempts(1), time.Hour, 429, "Retry-After: 30", hooks.MaxAttempts},
	} {
		inBubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			s := scriptWith(c.opt, fake.Answer(c.status, c.header))
			r := s.get(ctx)
			testkit.AssertWhole(t, c.status, r)
			assert.Zero(t, r.Took)
			s.ended(t, 1, c.want)
		})
	}
}

func TestJitterNeverCostsARetry(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second+time.Millisecond)
		defer cancel()
		testkit.AssertWhole(t, 200, fake.Get(ctx, transport.Retry()(fake.NewScript(fake.Answer(429, "Retry-After: 30"), answerOK))))
	})
}

func TestDefaultTimeForAttempts(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := script(fake.Answer(429, "Retry-After: 1500"))
		testkit.AssertWhole(t, 429, s.get(t.Context()))
		s.ended(t, 3, hooks.MaxElapsed)
	})
}

func TestRetryThatIsHeldUpPastItsTimeIsNotSent(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := fake.NewScript(fake.Answer(503), answerOK)
		slow := hooks.Hooks{OnRetry: func(context.Context, hooks.Retry) { time.Sleep(2 * time.Hour) }}
		testkit.AssertWhole(t, 503, fake.Get(t.Context(), transport.Retry(headroom.WithHooks(slow))(s)))
	})
}

func TestClientTimeoutCountsAsADeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := script(fake.Answer(429, "Retry-After: 30"))
		client := &http.Client{Transport: s.Transport, Timeout: 2 * time.Second}
		r := fake.Get(t.Context(), fake.RoundTripper(client.Do))
		testkit.AssertWhole(t, 429, r)
		assert.Zero(t, r.Took)
	})
}

func TestCancellationDuringAWait(t *testing.T) {
	t.Parallel()
	inBubble(t, "tells of the last status", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(50*time.Millisecond, func() { cancel(assert.AnError) })
		s := script(fake.Answer(503, "Retry-After: 30"))
		r := s.get(ctx)
		assert.Equal(t, 50*time.Millisecond, r.Took)
		require.ErrorIs(t, r.Err, context.Canceled)
		require.ErrorIs(t, r.Err, assert.AnError)
		require.EqualError(t, r.Err, "headroom: GET api.test: context canceled, after status 503")
		e := testkit.CallError(t, r.Err)
		assert.Equal(t, []any{503, 1, false, false}, []any{e.LastStatus, e.Attempts, e.MayHaveRun, e.Timeout()})
		time.Sleep(time.Hour)
		s.ended(t, 1, hooks.Canceled)
	})
	inBubble(t, "tells of the last error", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		r := scriptWith(testkit.SteadyBackoff(time.Minute), fake.Fail(syscall.ECONNRESET)).get(ctx)
		require.ErrorIs(t, r.Err, context.Canceled)
		require.ErrorIs(t, r.Err, syscall.ECONNRESET)
	})
	inBubble(t, "through Request.Cancel", func(t *testing.T) {
		cancel := make(chan struct{})
		time.AfterFunc(time.Second, func() { close(cancel) })
		req := fake.Request(t.Context(), http.MethodGet, nil)
		req.Cancel = cancel //nolint:staticcheck // This is what is tested.
		r := script(fake.Answer(429, "Retry-After: 30")).send(req)
		require.ErrorIs(t, r.Err, context.Canceled)
		assert.Equal(t, time.Second, r.Took)
	})
}

func TestCancellationIsJudgedByTheCallersContext(t *testing.T) {
	t.Parallel()
	inBubble(t, "a cause that looks like a network error", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(io.ErrUnexpectedEOF) })
		s := script(fake.Hang)
		require.ErrorIs(t, s.get(ctx).Err, context.Canceled)
		s.ended(t, 1, hooks.Canceled)
	})
	inBubble(t, "an inner deadline that is not the caller's", func(t *testing.T) {
		testkit.AssertWhole(t, 200, script(fake.Fail(context.DeadlineExceeded), answerOK).get(t.Context()))
	})
	inBubble(t, "the caller's deadline", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		s := script(fake.Hang)
		_, err := (&http.Client{Transport: s.Transport}).Do(payment(ctx))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.True(t, os.IsTimeout(err))
		assert.True(t, testkit.CallError(t, err).MayHaveRun)
		s.ended(t, 1, hooks.Deadline)
	})
	inBubble(t, "a deadline that leaves no time after an error", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r := scriptWith(testkit.SteadyBackoff(time.Minute), fake.Fail(syscall.ECONNRESET)).get(ctx)
		require.ErrorIs(t, r.Err, context.DeadlineExceeded)
		require.ErrorIs(t, r.Err, syscall.ECONNRESET)
		assert.Zero(t, r.Took)
	})
}

// refusedError stands for a pacer's refusal.
type refusedError struct{}

func (refusedError) Error() string        { return "headroom: the line is full" }
func (refusedError) Reason() hooks.Reason { return hooks.LineFull }
func (refusedError) Timeout() bool        { return true }

func TestRefusedRetry(t *testing.T) {
	t.Parallel()
	inBubble(t, "gives back the response that was kept", func(t *testing.T) {
		s := script(fake.Answer(503, "Request-Id: 7"), fake.Fail(refusedError{}))
		r := s.get(t.Context())
		testkit.AssertWhole(t, 503, r)
		assert.Equal(t, "7", r.Response.Header.Get("Request-Id"))
		s.ended(t, 2, hooks.LineFull)
	})
	inBubble(t, "gives an error rather than part of a response", func(t *testing.T) {
		big := fake.NewBody(strings.Repeat("x", 64<<10+1))
		r := script(fake.AnswerWith(503, big), fake.Fail(refusedError{})).get(t.Context())
		require.ErrorIs(t, r.Err, refusedError{})
		assert.Equal(t, 503, testkit.CallError(t, r.Err).LastStatus)
		assert.Equal(t, 1, big.Closes())
	})
	inBubble(t, "is never repeated", func(t *testing.T) {
		s := script(fake.Fail(refusedError{}))
		assert.Equal(t, refusedError{}, s.get(t.Context()).Err)
		s.ended(t, 1, hooks.LineFull)
	})
}

func TestAttemptTimeout(t *testing.T) {
	t.Parallel()
	timeout := headroom.WithAttemptTimeout(200 * time.Millisecond)
	inBubble(t, "is not the caller's deadline", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		s := scriptWith(timeout, fake.Hang, answerOK)
		r := s.get(ctx)
		testkit.AssertWhole(t, 200, r)
		for _, a := range s.Arrivals() {
			require.Error(t, a.Request.Context().Err(), "no attempt's context outlives the body")
		}
		require.NoError(t, r.Response.Request.Context().Err(), "the response's request can be built on")
	})
	inBubble(t, "does not repeat a slow POST", func(t *testing.T) {
		s := scriptWith(timeout, fake.Hang)
		err := s.send(payment(t.Context())).Err
		s.ended(t, 1, hooks.Unsafe)
		require.ErrorIs(t, err, headroom.ErrAttemptTimeout)
		require.NotErrorIs(t, err, context.Canceled)
		assert.True(t, testkit.CallError(t, err).Timeout())
		assert.EqualError(t, err, "headroom: POST api.test: no response within the time set by WithAttemptTimeout; "+
			"the request may have reached the server; to have it retried, send an Idempotency-Key or mark the call Idempotent")
	})
	inBubble(t, "closes a response that comes too late", func(t *testing.T) {
		late := fake.NewBody("")
		s := scriptWith(timeout, func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			return fake.AnswerWith(200, late)(req)
		}, answerOK)
		testkit.AssertWhole(t, 200, s.get(t.Context()))
		assert.Equal(t, 1, late.Closes())
	})
}
