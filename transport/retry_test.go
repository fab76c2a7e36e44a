package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	"github.com/headroom/headroom/retry"
	"github.com/headroom/headroom/transport"
)

// inBubble runs a subtest on the fake clock.
func inBubble(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// A scripted is a whole transport over a script, with its events recorded.
type scripted struct {
	*headroom.Transport
	*fake.Script
	fake.Log
}

func script(steps ...fake.RoundTripper) *scripted { return scriptWith(nil, steps...) }

func scriptWith(opt headroom.Option, steps ...fake.RoundTripper) *scripted {
	s := &scripted{Script: fake.NewScript(steps...)}
	opts := []headroom.Option{headroom.WithHooks(s.Hooks())}
	if opt != nil {
		opts = append(opts, opt)
	}
	s.Transport = headroom.NewTransport(s.Script, opts...)
	return s
}

func (s *scripted) get(ctx context.Context) fake.Result { return fake.Get(ctx, s.Transport) }

func (s *scripted) send(req *http.Request) fake.Result { return fake.Send(s.Transport, req) }

// ended asserts that the one call made was sent so many times and ended for the given reason.
func (s *scripted) ended(t *testing.T, attempts int, reason hooks.Reason) {
	t.Helper()
	assert.Len(t, s.Arrivals(), attempts)
	assert.Equal(t, []hooks.Reason{reason}, s.Reasons())
}

var answerOK = fake.Answer(http.StatusOK)

func payment(ctx context.Context) *http.Request {
	return fake.Request(ctx, http.MethodPost, strings.NewReader("amount=5"))
}

func assertBetween(t *testing.T, least, most, got time.Duration) {
	t.Helper()
	assert.GreaterOrEqual(t, got, least)
	assert.LessOrEqual(t, got, most)
}

func TestWhichStatusesAreRetried(t *testing.T) {
	t.Parallel()
	throttles := []int{429, 430}
	failures := []int{500, 502, 503, 504, 520, 521, 522, 523, 524, 529}
	synctest.Test(t, func(t *testing.T) {
		for status := 200; status < 600; status++ {
			s := script(fake.Answer(status))
			testkit.AssertWhole(t, status, s.get(t.Context()))
			switch {
			case slices.Contains(throttles, status):
				assert.Greater(t, len(s.Arrivals()), 5, "a throttle uses no attempt")
			case slices.Contains(failures, status):
				s.ended(t, 5, hooks.MaxAttempts)
			default:
				s.ended(t, 1, hooks.Answered)
			}
		}
	})
}

func TestPermanentResponsesAreSentOnce(t *testing.T) {
	t.Parallel()
	for _, header := range []string{"X-Should-Retry: false", "Stripe-Should-Retry: false"} {
		inBubble(t, header, func(t *testing.T) {
			for _, status := range []int{429, 503} {
				s := script(fake.Answer(status, header))
				testkit.AssertWhole(t, status, s.get(t.Context()))
				s.ended(t, 1, hooks.Permanent)
			}
		})
	}
	inBubble(t, "credit gone", func(t *testing.T) {
		text := `{"error":{"code":"insufficient_quota"}}` + strings.Repeat(" ", 20<<10)
		s := script(fake.AnswerWith(429, fake.NewBody(text)))
		assert.Equal(t, text, s.get(t.Context()).Body)
		s.ended(t, 1, hooks.Permanent)
	})
}

func TestUnsafeMethodsAreRepeatedOnlyIfRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first    fake.RoundTripper
		repeated bool
	}{
		"429":                  {fake.Answer(429), true},
		"529":                  {fake.Answer(529), true},
		"503 with Retry-After": {fake.Answer(503, "Retry-After: 1"), true},
		"503 with a zero one":  {fake.Answer(503, "Retry-After: 0"), false},
		"500 with Retry-After": {fake.Answer(500, "Retry-After: 1"), false},
		"500 with advice":      {fake.Answer(500, "X-Should-Retry: true"), false},
		"502":                  {fake.Answer(502), false},
		"503":                  {fake.Answer(503), false},
		"504":                  {fake.Answer(504), false},
		"reset":                {fake.Fail(syscall.ECONNRESET), false},
		"unproven dial error":  {fake.Fail(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}), false},
	} {
		inBubble(t, name, func(t *testing.T) {
			for _, method := range []string{http.MethodPost, http.MethodPatch, "PURGE"} {
				s := script(c.first, answerOK)
				s.send(fake.Request(t.Context(), method, strings.NewReader("x")))
				if c.repeated {
					s.ended(t, 2, hooks.Answered)
				} else {
					s.ended(t, 1, hooks.Unsafe)
				}
			}
		})
	}
}

func TestIdempotencyKeys(t *testing.T) {
	t.Parallel()
	keyOf := func(a fake.Arrival) string { return a.Request.Header.Get("Idempotency-Key") }
	inBubble(t, "the caller's is kept", func(t *testing.T) {
		s := scriptWith(headroom.WithIdempotencyKeys("api.test"), fake.Fail(io.EOF), answerOK)
		req := payment(t.Context())
		req.Header.Set("Idempotency-Key", "order-7")
		testkit.AssertWhole(t, 200, s.send(req))
		assert.Equal(t, "order-7", keyOf(s.Arrivals()[1]))
	})
	inBubble(t, "one is generated for each call", func(t *testing.T) {
		s := scriptWith(headroom.WithIdempotencyKeys("API.test"), fake.Answer(502), answerOK)
		req := payment(t.Context())
		testkit.AssertWhole(t, 200, s.send(req))
		s.send(payment(t.Context()))
		seen := s.Arrivals()
		assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, keyOf(seen[0]))
		assert.Equal(t, keyOf(seen[0]), keyOf(seen[1]))
		assert.NotEqual(t, keyOf(seen[0]), keyOf(seen[2]))
		assert.Empty(t, req.Header)
	})
	inBubble(t, "other hosts and ports get none", func(t *testing.T) {
		s := scriptWith(headroom.WithIdempotencyKeys("other.test", "api.test:8443"), fake.Answer(502))
		s.send(payment(t.Context()))
		s.ended(t, 1, hooks.Unsafe)
		assert.Empty(t, keyOf(s.Arrivals()[0]))
	})
}

func TestForbiddenThrottles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first    func() fake.RoundTripper
		throttle bool
	}{
		"Retry-After": {func() fake.RoundTripper { return fake.Answer(403, "Retry-After: 3") }, true},
		"spent quota": {func() fake.RoundTripper {
			return fake.Answer(403, "X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 3")
		}, true},
		"body": {func() fake.RoundTripper {
			return fake.AnswerWith(403, fake.NewBody("You have exceeded a secondary rate limit."))
		}, true},
		"plain": {func() fake.RoundTripper { return fake.Answer(403, "X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 7") }, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := script(c.first(), answerOK)
			assert.Equal(t, c.throttle, s.send(payment(t.Context())).Status == 200)
			assert.Equal(t, c.throttle, len(fake.Events[hooks.Throttled](&s.Log)) == 1)
		})
	}
}

func TestClassifier(t *testing.T) {
	t.Parallel()
	byBody := func(word string, class retry.Class) headroom.Option {
		return headroom.WithClassifier(func(_ context.Context, a retry.Attempt) retry.Class {
			if text, _ := io.ReadAll(a.Response.Body); strings.Contains(string(text), word) {
				return class
			}
			_ = a.Response.Body.Close()
			return retry.Default
		})
	}
	inBubble(t, "calls a 200 a throttle", func(t *testing.T) {
		s := scriptWith(byBody("10006", retry.Throttled), fake.AnswerWith(200, fake.NewBody(`{"retCode":10006}`)), answerOK)
		testkit.AssertWhole(t, 200, s.send(payment(t.Context())))
		s.ended(t, 2, hooks.Answered)
		assert.GreaterOrEqual(t, s.Gaps()[0], time.Second)
		assert.Len(t, fake.Events[hooks.Throttled](&s.Log), 1)
	})
	inBubble(t, "declines a 429 that the caller then reads whole", func(t *testing.T) {
		s := scriptWith(byBody("server", retry.Permanent), fake.Answer(429))
		testkit.AssertWhole(t, 429, s.get(t.Context()))
		s.ended(t, 1, hooks.Permanent)
	})
	inBubble(t, "leaves the body to the default rules", func(t *testing.T) {
		s := scriptWith(byBody("nothing", retry.Answered), fake.AnswerWith(429, fake.NewBody("insufficient_quota")))
		s.get(t.Context())
		s.ended(t, 1, hooks.Permanent)
	})
	inBubble(t, "sees 8 KiB", func(t *testing.T) {
		for padding, attempts := range map[int]int{8<<10 - 4: 1, 8<<10 - 3: 2} {
			text := strings.Repeat(" ", padding) + "stop" + strings.Repeat(" ", 100)
			s := scriptWith(byBody("stop", retry.Permanent), fake.AnswerWith(500, fake.NewBody(text)), answerOK)
			s.get(t.Context())
			assert.Len(t, s.Arrivals(), attempts)
		}
	})
	inBubble(t, "waits 250 ms for a stream and takes nothing from it", func(t *testing.T) {
		events, server := io.Pipe()
		go func() {
			for range 3 {
				fmt.Fprint(server, "tick ")
				time.Sleep(time.Minute)
			}
			_ = server.Close()
		}()
		r := scriptWith(byBody("stop", retry.Permanent), fake.AnswerWith(200, events)).get(t.Context())
		assert.Equal(t, 250*time.Millisecond, r.Took)
		assert.Equal(t, "tick tick tick ", r.Body)
	})
	inBubble(t, "sees the number, the error and the previous delay", func(t *testing.T) {
		odd := errors.New("odd")
		var seen []string
		note := func(who string, a retry.Attempt) {
			seen = append(seen, fmt.Sprintln(who, a.Number, a.Request.Method, a.Response != nil, a.Err, a.Previous))
		}
		rt := headroom.NewTransport(fake.NewScript(fake.Fail(odd), fake.Answer(404), answerOK),
			headroom.WithClassifier(func(_ context.Context, a retry.Attempt) retry.Class {
				if note("classify", a); a.Number < 3 {
					return retry.Transient
				}
				return retry.Default
			}),
			headroom.WithBackoff(func(a retry.Attempt) time.Duration { note("backoff", a); return a.Previous + time.Second }))
		testkit.AssertWhole(t, 200, fake.Get(t.Context(), rt))
		assert.Equal(t, []string{
			"classify 1 GET false odd 0s\n", "backoff 1 GET false odd 0s\n",
			"classify 2 GET true <nil> 1s\n", "backoff 2 GET true <nil> 1s\n", "classify 3 GET true <nil> 2s\n",
		}, seen)
	})
}

func TestCallOptions(t *testing.T) {
	t.Parallel()
	inBubble(t, "add up and leave the parent alone", func(t *testing.T) {
		parent := headroom.ForCall(t.Context(), headroom.MaxAttempts(7))
		s := script(fake.Answer(500))
		s.send(payment(headroom.ForCall(parent, headroom.Idempotent())))
		s.ended(t, 7, hooks.MaxAttempts)

		s = script(fake.Answer(500))
		s.send(payment(parent))
		s.ended(t, 1, hooks.Unsafe)
	})
	inBubble(t, "raise the longest wait, and the time for attempts with it", func(t *testing.T) {
		s := script(fake.Answer(429, "Retry-After: 5000"), answerOK)
		testkit.AssertWhole(t, 200, s.get(headroom.ForCall(t.Context(), headroom.MaxWait(2*time.Hour))))
	})
	inBubble(t, "refuse to wait", func(t *testing.T) {
		s, noWait := script(fake.Answer(429, "Retry-After: 30"), answerOK), headroom.ForCall(t.Context(), headroom.NoWait())
		testkit.AssertWhole(t, 429, s.get(noWait))
		s.ended(t, 1, hooks.NoWait)

		var refusal *headroom.WaitError
		require.ErrorAs(t, s.get(noWait).Err, &refusal)
		assert.GreaterOrEqual(t, time.Until(refusal.RetryAt), 30*time.Second)
		testkit.AssertWhole(t, 200, s.get(t.Context()))
	})
	inBubble(t, "lift the attempt timeout", func(t *testing.T) {
		s := scriptWith(headroom.WithAttemptTimeout(time.Second), func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Minute)
			return answerOK(req)
		})
		testkit.AssertWhole(t, 200, s.get(headroom.ForCall(t.Context(), headroom.AttemptTimeout(0))))
	})
}

func TestConcurrentCallsCountTheirOwnAttempts(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var seen sync.Map
		rt := headroom.NewTransport(fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
			if _, again := seen.LoadOrStore(req.Header.Get("Call"), true); again {
				return answerOK(req)
			}
			return fake.Reply(429, "Retry-After: 1"), nil
		}))
		// There are more calls than the retry budget holds, which a 429 must not draw on.
		var wg sync.WaitGroup
		for i := range 500 {
			wg.Go(func() {
				req := fake.Request(t.Context(), http.MethodGet, nil)
				req.Header.Set("Call", strconv.Itoa(i))
				r := fake.Send(rt, req)
				assert.Equal(t, 200, r.Status)
				assert.Equal(t, 2, headroom.StatsOf(r.Response).Attempts)
			})
		}
		wg.Wait()
	})
}

// With no pacer beneath, the retry budget is all that stands between a failing server and a storm.
func TestRetryBudget(t *testing.T) {
	t.Parallel()
	const size = 100
	failing := func() (http.RoundTripper, *fake.Script, *fake.Log) {
		s, events := fake.NewScript(fake.Answer(503)), new(fake.Log)
		return transport.Retry(testkit.SteadyBackoff(time.Millisecond), headroom.WithHooks(events.Hooks()))(s), s, events
	}
	inBubble(t, "spaces retries once it is spent, and fails none", func(t *testing.T) {
		rt, s, events := failing()
		start := time.Now()
		for range 200 {
			testkit.AssertWhole(t, 503, fake.Get(t.Context(), rt))
		}
		assert.Len(t, s.Arrivals(), 200*5)
		assert.InDelta(t, 200*4-size, time.Since(start).Seconds(), 2, "one retry a second")
		assert.NotContains(t, events.Reasons(), hooks.RetryBudget)

		other := fake.Request(t.Context(), http.MethodGet, nil)
		other.URL.Host = "other.test"
		assert.Equal(t, 4*time.Millisecond, fake.Send(rt, other).Took, "each origin has its own")
	})
	for name, c := range map[string]struct {
		ctx      context.Context
		patience int // seconds
	}{
		"a batch":   {context.Background(), 120},
		"a handler": {context.WithValue(context.Background(), http.ServerContextKey, new(http.Server)), 15},
	} {
		inBubble(t, "turns away the retries that "+name+" cannot wait for", func(t *testing.T) {
			rt, s, events := failing()
			start := time.Now()
			var wg sync.WaitGroup
			for range 1000 {
				wg.Go(func() { testkit.AssertWhole(t, 503, fake.Get(c.ctx, rt)) })
			}
			wg.Wait()
			assert.Contains(t, events.Reasons(), hooks.RetryBudget)
			assert.GreaterOrEqual(t, len(s.Arrivals()), 1000+size+c.patience)
			assert.LessOrEqual(t, len(s.Arrivals()), 1000+size+int(time.Since(start).Seconds())+1)
			assert.Less(t, time.Since(start), time.Duration(5*c.patience)*time.Second)
		})
	}
}

func TestCarelessInnerTransports(t *testing.T) {
	t.Parallel()
	inBubble(t, "a response with nothing in it", func(t *testing.T) {
		rt := headroom.NewTransport(fake.RoundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 429}, nil
		}), headroom.WithAttemptTimeout(time.Second), headroom.WithMaxAttempts(5))
		resp, err := rt.RoundTrip(fake.Request(t.Context(), http.MethodGet, nil))
		require.NoError(t, err)
		assert.Equal(t, 5, headroom.StatsOf(resp).Attempts)
	})
	inBubble(t, "a response and an error", func(t *testing.T) {
		stray := fake.NewBody("")
		r := script(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 200, Body: stray}, assert.AnError
		}).get(t.Context())
		require.ErrorIs(t, r.Err, assert.AnError)
		assert.Nil(t, r.Response)
		assert.Equal(t, 1, stray.Closes())
	})
	inBubble(t, "neither", func(t *testing.T) {
		assert.ErrorContains(t, script(fake.Fail(nil)).get(t.Context()).Err, "neither a response nor an error")
	})
}

func TestRequestWithoutURL(t *testing.T) {
	t.Parallel()
	content := fake.NewBody("x")
	require.ErrorContains(t, script(answerOK).send(&http.Request{Body: content}).Err, "no URL")
	assert.Equal(t, 1, content.Closes())
}
