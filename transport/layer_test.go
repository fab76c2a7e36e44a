package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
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
	"github.com/headroom/headroom/retry"
	"github.com/headroom/headroom/transport"
)

// passOn is middleware that is not ours.
func passOn(next http.RoundTripper) http.RoundTripper {
	return fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
		return next.RoundTrip(req.Clone(req.Context()))
	})
}

type assembly func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper

// retryingAssemblies are the ways to put together a transport that retries.
var retryingAssemblies = map[string]assembly{
	"whole": func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper {
		return headroom.NewTransport(base, opts...)
	},
	"retry alone": func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper {
		return transport.Retry(opts...)(base)
	},
	"chained": func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper {
		return transport.Chain(base, transport.Retry(opts...), transport.Pace(opts...))
	},
	"middleware all round": func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper {
		return transport.Chain(base, passOn, transport.Retry(opts...), passOn, transport.Pace(opts...), passOn)
	},
	"options on retry only": func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper {
		return transport.Retry(opts...)(passOn(transport.Pace()(base)))
	},
}

// outline lists the events of the call path, leaving out the pacer's.
func outline(events *fake.Log) []string {
	var lines []string
	for _, event := range fake.Events[any](events) {
		switch e := event.(type) {
		case hooks.Attempt:
			lines = append(lines, fmt.Sprintf("attempt %d: %d%s", e.Attempt, e.Status, e.Failure))
		case hooks.Throttled:
			lines = append(lines, fmt.Sprintf("throttled %d: %v %v", e.Attempt, e.RetryAfter, e.Header))
		case hooks.Retry:
			lines = append(lines, fmt.Sprintf("retry %d: %d%s", e.Attempt, e.Status, e.Failure))
		case hooks.Done:
			lines = append(lines, fmt.Sprintf("done %d: %d%s %s", e.Attempt, e.Status, e.Failure, e.Reason))
		}
	}
	return lines
}

func TestEachEventFiresOnce(t *testing.T) {
	t.Parallel()
	for name, assemble := range retryingAssemblies {
		inBubble(t, name, func(t *testing.T) {
			var client, perCall fake.Log
			classified := 0
			rt := assemble(fake.NewScript(fake.Answer(503), fake.Fail(io.EOF), fake.Answer(429, "Retry-After: 2"), answerOK),
				headroom.WithHooks(client.Hooks()),
				headroom.WithClassifier(func(context.Context, retry.Attempt) retry.Class { classified++; return retry.Default }))
			r := fake.Get(hooks.NewContext(t.Context(), perCall.Hooks()), rt)
			testkit.AssertWhole(t, 200, r)
			want := []string{
				"attempt 1: 503", "retry 1: 503", "attempt 2: 0connection", "retry 2: 0connection",
				"attempt 3: 429", "throttled 3: 2s map[Retry-After:[2]]", "retry 3: 429", "attempt 4: 200", "done 4: 200 answered",
			}
			assert.Equal(t, want, outline(&client))
			assert.Equal(t, want, outline(&perCall))
			assert.Equal(t, 4, classified)
			assert.Equal(t, headroom.Stats{Attempts: 4, Waited: r.Took}, headroom.StatsOf(r.Response))
			done := fake.Events[hooks.Done](&client)[0]
			assert.Equal(t, []any{"api.test", "GET", r.Took, r.Took}, []any{done.Host, done.Method, done.Waited, done.Took})
		})
	}
	inBubble(t, "pace alone", func(t *testing.T) {
		var events fake.Log
		testkit.AssertWhole(t, 429, fake.Get(t.Context(), transport.Pace(headroom.WithHooks(events.Hooks()))(fake.Answer(429, "Retry-After: 2"))))
		assert.Equal(t, []string{"attempt 1: 429", "throttled 1: 2s map[Retry-After:[2]]", "done 1: 429 max-attempts"}, outline(&events))
	})
	inBubble(t, "pace outside retry", func(t *testing.T) {
		var events fake.Log
		opt := headroom.WithHooks(events.Hooks())
		fake.Get(t.Context(), transport.Chain(fake.NewScript(fake.Answer(500), answerOK), transport.Pace(opt), transport.Retry(opt)))
		assert.Equal(t, []string{"attempt 1: 500", "retry 1: 500", "attempt 2: 200", "done 2: 200 answered"}, outline(&events))
	})
	inBubble(t, "hooks on the pacer only", func(t *testing.T) {
		for _, between := range [][]transport.Middleware{nil, {passOn}} {
			var events fake.Log
			chain := append(append([]transport.Middleware{transport.Retry()}, between...), transport.Pace(headroom.WithHooks(events.Hooks())))
			fake.Get(t.Context(), transport.Chain(fake.NewScript(fake.Answer(500), answerOK), chain...))
			assert.Equal(t, []string{"attempt 1: 500", "retry 1: 500", "attempt 2: 200", "done 2: 200 answered"}, outline(&events))
		}
	})
}

func TestWhyPaceAloneEndsACall(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var events fake.Log
		rt := transport.Pace(headroom.WithHooks(events.Hooks()))(fake.NewScript(
			answerOK, fake.Fail(assert.AnError), fake.Hang, fake.Answer(429, "Retry-After: 5000")))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fake.Get(ctx, rt)
		assert.Same(t, assert.AnError, fake.Get(ctx, rt).Err, "an outer retry layer gets the error as it was")
		fake.Get(ctx, rt)
		fake.Get(t.Context(), rt)
		fake.Get(t.Context(), rt)
		assert.Equal(t, []hooks.Reason{hooks.Answered, hooks.Permanent, hooks.Deadline, hooks.MaxAttempts, hooks.MaxWait}, events.Reasons())
	})
}

func TestHooksRunInOrderWithTheCallersContext(t *testing.T) {
	t.Parallel()
	var order []string
	var ctx context.Context
	named := func(name string) hooks.Hooks {
		return hooks.Hooks{OnAttempt: func(got context.Context, _ hooks.Attempt) {
			assert.Equal(t, ctx, got)
			order = append(order, name)
		}}
	}
	ctx = hooks.NewContext(t.Context(), named("call"))
	fake.Get(ctx, retryingAssemblies["middleware all round"](answerOK,
		headroom.WithHooks(named("first")), headroom.WithHooks(named("second")), headroom.WithAttemptTimeout(time.Hour)))
	assert.Equal(t, []string{"first", "second", "call"}, order)
}

func TestMiddlewareBetweenRetryAndPace(t *testing.T) {
	t.Parallel()
	type between func(next http.RoundTripper, req *http.Request) (*http.Response, error)
	run := func(t *testing.T, f between, steps ...fake.RoundTripper) (fake.Result, *fake.Log) {
		var events fake.Log
		opt := headroom.WithHooks(events.Hooks())
		wrap := func(next http.RoundTripper) http.RoundTripper {
			return fake.RoundTripper(func(req *http.Request) (*http.Response, error) { return f(next, req) })
		}
		return fake.Get(t.Context(), transport.Chain(fake.NewScript(steps...), transport.Retry(opt), wrap, transport.Pace(opt))), &events
	}
	inBubble(t, "makes a request of its own with the context", func(t *testing.T) {
		r, events := run(t, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			token := req.Clone(req.Context())
			token.URL.Path = "/token"
			fake.Send(next, token)
			return next.RoundTrip(req)
		}, fake.Answer(201), answerOK)
		assert.Equal(t, []string{"attempt 1: 201", "done 1: 201 answered", "attempt 1: 200", "done 1: 200 answered"}, outline(events))
		assert.Equal(t, 1, headroom.StatsOf(r.Response).Attempts)
	})
	inBubble(t, "sends twice", func(t *testing.T) {
		r, events := run(t, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			fake.Send(next, req)
			return next.RoundTrip(req)
		}, fake.Answer(401), answerOK)
		testkit.AssertWhole(t, 200, r)
		assert.Equal(t, []string{"attempt 1: 401", "attempt 1: 200", "done 2: 200 answered"}, outline(events))
	})
	inBubble(t, "answers by itself", func(t *testing.T) {
		_, events := run(t, func(_ http.RoundTripper, req *http.Request) (*http.Response, error) { return answerOK(req) }, fake.Hang)
		assert.Equal(t, []string{"attempt 1: 200", "done 1: 200 answered"}, outline(events))
	})
	inBubble(t, "replaces the response", func(t *testing.T) {
		_, events := run(t, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			fake.Send(next, req)
			return answerOK(req)
		}, fake.Answer(503))
		assert.Equal(t, []string{"attempt 1: 503", "done 1: 200 answered"}, outline(events))
	})
	inBubble(t, "returns while the pacer is still sending", func(t *testing.T) {
		r, events := run(t, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			go fake.Send(next, req)
			time.Sleep(time.Second)
			return answerOK(req)
		}, func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Minute)
			return fake.Reply(503), nil
		})
		testkit.AssertWhole(t, 200, r)
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"done 1: 200 answered", "attempt 1: 503"}, outline(events))
	})
	inBubble(t, "reuses the context after the call", func(t *testing.T) {
		var later func()
		_, events := run(t, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			later = func() { fake.Send(next, req) }
			return next.RoundTrip(req)
		}, answerOK)
		later()
		assert.Equal(t, []hooks.Reason{hooks.Answered, hooks.Answered}, events.Reasons())
	})
}

func TestRequestBeneathThePacerIsItsOwnCall(t *testing.T) {
	t.Parallel()
	var outer, upstream fake.Log
	proxy := transport.Pace(headroom.WithHooks(upstream.Hooks()))(answerOK)
	fake.Get(t.Context(), retryingAssemblies["middleware all round"](proxy, headroom.WithHooks(outer.Hooks())))
	assert.Equal(t, []string{"attempt 1: 200", "done 1: 200 answered"}, outline(&outer))
	assert.Equal(t, outline(&outer), outline(&upstream))
}

func TestStatsAreNotInheritedThroughTheContext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := script(fake.Answer(500), answerOK)
		first := s.get(t.Context()).Response
		second := s.send(first.Request).Response
		assert.Equal(t, 2, headroom.StatsOf(first).Attempts)
		assert.Equal(t, headroom.Stats{Attempts: 1}, headroom.StatsOf(second))
		assert.Zero(t, headroom.StatsOf(nil))
	})
}

type idleCounter struct {
	http.RoundTripper
	closes int
}

func (c *idleCounter) CloseIdleConnections() { c.closes++ }

func TestCloseIdleConnectionsReachesTheBase(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"whole", "retry alone", "chained", "middleware all round"} {
		inBubble(t, name, func(t *testing.T) {
			base := &idleCounter{RoundTripper: fake.Fail(io.EOF)}
			client := &http.Client{Transport: retryingAssemblies[name](base)}
			fake.Get(t.Context(), client.Transport)
			assert.Zero(t, base.closes, "a failure leaves the shared pool alone")
			client.CloseIdleConnections()
			assert.Equal(t, 1, base.closes)
		})
	}
}

func TestErrorsAndEventsKeepSecrets(t *testing.T) {
	t.Parallel()
	const target = "https://SECRET:SECRET@api.test/botSECRET/items?key=SECRET"
	leak := func(cause error) fake.RoundTripper { return fake.Fail(&url.Error{Op: "Get", URL: target, Err: cause}) }
	for name, step := range map[string]fake.RoundTripper{
		"reset":     leak(syscall.ECONNRESET),
		"unknown":   leak(errors.New("bad token SECRET")),
		"flattened": fake.Fail(fmt.Errorf("%s: connection reset", target)),
		"dial":      fake.Fail(&net.OpError{Op: "dial", Err: errors.New("proxy SECRET")}),
		"file":      fake.Fail(&fs.PathError{Op: "read", Path: "SECRET", Err: syscall.EIO}),
		"refusal":   leak(refusedError{}),
		"hang":      fake.Hang,
		"throttle":  fake.Answer(429, "Retry-After: 20", "Set-Cookie: SECRET", `RateLimit: "a";r=0;t=20;pk=:U0VDUkVU:`),
	} {
		inBubble(t, name, func(t *testing.T) {
			for _, method := range []string{http.MethodGet, http.MethodPost} {
				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(30*time.Second, func() { cancel(errors.New("SECRET")) })
				req, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader("SECRET"))
				require.NoError(t, err)
				req.Header.Set("Authorization", "Bearer SECRET")
				s := script(step)
				err = s.send(req).Err
				require.Error(t, err)
				said := fmt.Sprintf("%v %+v %+v", err, err, fake.Events[any](&s.Log))
				assert.NotContains(t, said, "SECRET")
				assert.NotContains(t, said, "U0VDUkVU")
			}
		})
	}
}

func TestPacerOutsideRetrierSurvivesACancelAfterAThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := fake.NewScript(fake.Answer(http.StatusTooManyRequests, "Retry-After: 30"))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)

		result := fake.Get(ctx, transport.Chain(base, transport.Pace(), transport.Retry()))
		require.ErrorIs(t, result.Err, context.Canceled)
	})
}
