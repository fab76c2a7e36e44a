package transport_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/retry"
)

// onShortcut reports whether the base transport that calls it was reached without a call being begun.
// By design, nothing but the stack can tell.
func onShortcut() bool {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		if strings.HasSuffix(frame.Function, ".lead") {
			return false
		}
		if !more {
			return true
		}
	}
}

// A rush is calls that begin 200 µs apart and take up to 5 ms. From the call numbered turn, the
// server has news.
type rush struct {
	name    string
	options []headroom.Option
	// news answers the first attempt at the n'th call after the turn, or returns nil to answer as usual.
	news func(n int) fake.RoundTripper
	// aside sends the call numbered turn to another route.
	aside bool
	// holds says that the news makes later calls wait.
	holds bool
}

const rushCalls, turn = 1000, 600

// A trace is all that a user can see of a rush.
type trace struct {
	Calls   [rushCalls]string
	Budgets [][]hooks.Budget
	Held    bool
}

// play returns the trace of r against a server whose usual headers are given, and which calls took the shortcut.
func (r rush) play(t *testing.T, usual func(i int) []string, opts ...headroom.Option) (tr trace, short [rushCalls]bool) {
	synctest.Test(t, func(t *testing.T) {
		var latency [rushCalls]time.Duration
		random := rand.New(rand.NewPCG(1, 2))
		for i := range latency {
			latency[i] = time.Duration(1 + random.Int64N(int64(5*time.Millisecond)))
		}
		var attempts [rushCalls]int
		base := fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
			i, _ := strconv.Atoi(path.Base(req.URL.Path))
			short[i] = short[i] || onShortcut()
			time.Sleep(latency[i])
			if attempts[i]++; attempts[i] == 1 && i >= turn && r.news != nil && r.news(i-turn) != nil {
				return r.news(i - turn)(req)
			}
			return fake.Reply(http.StatusOK, usual(i)...), nil
		})
		rt := headroom.NewTransport(base, slices.Concat(r.options, opts, []headroom.Option{steadyBackoff(time.Second)})...)

		var wg sync.WaitGroup
		var held atomic.Bool
		for i := range rushCalls {
			req := fake.Request(t.Context(), http.MethodGet, nil)
			if req.URL.Path = fmt.Sprint("/items/", i); i == turn && r.aside {
				req.URL.Path = fmt.Sprint("/users/", i)
			}
			wg.Go(func() {
				defer func() {
					if value := recover(); value != nil {
						tr.Calls[i] = fmt.Sprint("panic: ", value)
					}
				}()
				got := fake.Send(rt, req)
				stats := headroom.StatsOf(got.Response)
				tr.Calls[i] = fmt.Sprintln(got.Status, got.Body, got.Err, got.Took.Round(time.Microsecond), stats.Attempts, attempts[i])
				if i > turn+100 && stats.Waited > 0 {
					held.Store(true)
				}
			})
			if time.Sleep(200 * time.Microsecond); i%250 == 249 {
				tr.Budgets = append(tr.Budgets, rt.Budgets())
			}
		}
		wg.Wait()
		tr.Budgets, tr.Held = append(tr.Budgets, rt.Budgets()), held.Load()
	})
	return tr, short
}

func once(step fake.RoundTripper) func(int) fake.RoundTripper {
	return func(n int) fake.RoundTripper {
		if n > 0 {
			return nil
		}
		return step
	}
}

func noLimits(int) []string { return nil }

func fallingCount(i int) []string {
	return []string{"X-RateLimit-Limit: 900000", fmt.Sprint("X-RateLimit-Remaining: ", 899_999-i), "X-RateLimit-Reset: 30"}
}

func TestShortcutChangesNothingThatUsersSee(t *testing.T) {
	// The jitter on a Retry-After is random, so the rejected call is not repeated.
	noRetries := []headroom.Option{headroom.WithMaxAttempts(1)}
	rushes := []rush{
		{name: "no news"},
		{name: "a 404", news: once(fake.Answer(http.StatusNotFound))},
		{name: "a 500", news: once(fake.Answer(http.StatusInternalServerError))},
		{name: "a reset connection", news: once(fake.Fail(syscall.ECONNRESET))},
		{name: "no response and no error", news: once(fake.Fail(nil))},
		{name: "a panic", news: once(func(*http.Request) (*http.Response, error) { panic("from the base") })},
		{name: "a pause", options: noRetries, holds: true, news: once(fake.Answer(http.StatusServiceUnavailable, "Retry-After: 3"))},
		{
			name: "a global pause from another route", options: noRetries, aside: true, holds: true,
			news: once(fake.Answer(http.StatusTooManyRequests, "Retry-After: 3", "X-RateLimit-Global: true")),
		},
		{name: "a second limit that is nearly spent", holds: true, news: func(n int) fake.RoundTripper {
			if n >= 40 {
				return nil
			}
			return fake.Answer(http.StatusOK, `RateLimit-Policy: "burst";q=1000;w=5`, fmt.Sprintf(`RateLimit: "burst";r=%d;t=2`, 39-n))
		}},
		{name: "a concurrency limit", news: once(fake.Answer(http.StatusOK, `RateLimit-Policy: "c";q=500;qu="concurrent-requests"`, `RateLimit: "c";r=480`))},
		{name: "room for one route", options: []headroom.Option{headroom.WithMaxPartitions(1)}, aside: true},
	}
	servers := map[string]func(int) []string{
		"no limits":       noLimits,
		"a falling count": fallingCount,
		"a steady count": func(int) []string {
			return []string{`RateLimit-Policy: "a";q=900000;w=60`, `RateLimit: "a";r=899999;t=1`}
		},
	}
	// A hook that never runs still needs a call to run on.
	longWay := headroom.WithHooks(hooks.Hooks{OnStoreChanged: func(context.Context, hooks.StoreChanged) {}})
	for name, usual := range servers {
		for _, r := range rushes {
			t.Run(name+"/"+r.name, func(t *testing.T) {
				want, short := r.play(t, usual, longWay)
				require.NotContains(t, short, true)
				got, short := r.play(t, usual)
				require.True(t, short[turn-1] && short[turn] != r.aside, "the news must find calls on the shortcut")
				assert.Equal(t, r.holds, got.Held)
				assert.Equal(t, want, got)
				for _, b := range got.Budgets[len(got.Budgets)-1] {
					assert.Zero(t, b.InFlight)
				}
			})
		}
	}
}

// warm returns a transport that has had enough routine answers for a shortcut, and a report of whether
// its latest attempt took one.
func warm(answer func(i int) []string, opts ...headroom.Option) (rt *headroom.Transport, short *bool) {
	short, calls := new(bool), 0
	rt = headroom.NewTransport(fake.RoundTripper(func(*http.Request) (*http.Response, error) {
		*short = onShortcut()
		calls++
		return fake.Reply(http.StatusOK, answer(calls)...), nil
	}), opts...)
	for range 300 {
		fake.Get(context.Background(), rt)
	}
	return rt, short
}

func TestShortcutIsNotTakenPastASetting(t *testing.T) {
	for name, opt := range map[string]headroom.Option{
		"classifier":      headroom.WithClassifier(func(context.Context, retry.Attempt) retry.Class { return retry.Default }),
		"attempt timeout": headroom.WithAttemptTimeout(time.Second),
		"partition":       headroom.WithPartition(func(*http.Request) string { return "" }),
		"cost":            headroom.WithCost(func(*http.Request) policy.Costs { return nil }),
		"declared limit":  headroom.WithLimit(policy.Limit{Host: "api.test", Rate: 1e6, Burst: 1e6}),
		"reserve":         headroom.WithReserve(0.9),
	} {
		inBubble(t, name, func(t *testing.T) {
			_, short := warm(fallingCount, opt)
			assert.False(t, *short)
		})
	}
}

func TestShortcutIsNotTakenAtAnotherCostThanOne(t *testing.T) {
	rt, short := warm(func(i int) []string {
		return []string{`RateLimit-Policy: "a";q=900000;w=60`, fmt.Sprintf(`RateLimit: "a";a=%d;w=30;c=2`, 900_000-2*i)}
	})
	assert.False(t, *short)
	assert.InDelta(t, 899_400, rt.Budgets()[0].Remaining, 0)
}

func TestNewsEndsTheShortcut(t *testing.T) {
	for name, news := range map[string]func(i int) []string{
		"a neighbour spends": func(i int) []string { return fallingCount(i + 20_000) },
		"the limit is gone":  noLimits,
		"a second has passed": func(i int) []string {
			time.Sleep(time.Second)
			return fallingCount(i)
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			answer := fallingCount
			rt, short := warm(func(i int) []string { return answer(i) })
			answer = news
			fake.Get(t.Context(), rt)
			require.True(t, *short)
			fake.Get(t.Context(), rt)
			assert.False(t, *short)
		})
	}
}

func TestShortcutDoesNotOvertakeOnASharedQuota(t *testing.T) {
	for name, other := range map[string]struct {
		status int
		cost   float64
	}{
		"a pause":        {http.StatusServiceUnavailable, 1},
		"a call in line": {http.StatusOK, 899_900},
	} {
		inBubble(t, name, func(t *testing.T) {
			var calls atomic.Int64
			var status, short = http.StatusOK, false
			rt := headroom.NewTransport(fake.RoundTripper(func(*http.Request) (*http.Response, error) {
				short = onShortcut()
				headers := []string{`RateLimit-Policy: "a";q=900000;w=60`, fmt.Sprintf(`RateLimit: "a";r=%d;t=30`, 900_000-calls.Add(1))}
				if status != http.StatusOK {
					headers = append(headers, "Retry-After: 20")
				}
				return fake.Reply(status, headers...), nil
			}), headroom.WithMaxAttempts(1))
			callOther := func(cost float64) {
				req := fake.Request(headroom.ForCall(t.Context(), headroom.Cost(parse.Requests, cost)), http.MethodGet, nil)
				req.URL.Path = "/users"
				fake.Send(rt, req)
			}
			callOther(1)
			for range 300 {
				fake.Get(t.Context(), rt)
			}
			require.True(t, short)

			status = other.status
			go callOther(other.cost)
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			require.ErrorIs(t, fake.Get(ctx, rt).Err, context.DeadlineExceeded)
		})
	}
}

func TestShortcutIsOnlyForPlainCalls(t *testing.T) {
	get := func(ctx context.Context) *http.Request { return fake.Request(ctx, http.MethodGet, nil) }
	for name, req := range map[string]*http.Request{
		"hooks":              get(hooks.NewContext(t.Context(), hooks.Hooks{OnDone: func(context.Context, hooks.Done) {}})),
		"an override":        get(headroom.ForCall(t.Context(), headroom.Cost(parse.Requests, 1))),
		"a body":             fake.Request(t.Context(), http.MethodGet, strings.NewReader("query")),
		"a method that acts": fake.Request(t.Context(), http.MethodPost, nil),
	} {
		t.Run(name, func(t *testing.T) {
			rt, short := warm(noLimits)
			require.True(t, *short)
			for range 100 {
				require.NoError(t, fake.Send(rt, req).Err)
				require.False(t, *short)
			}
		})
	}
}

func TestShortcutSendsNothingForACallThatIsOver(t *testing.T) {
	rt, short := warm(noLimits)
	require.True(t, *short)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, fake.Get(ctx, rt).Err, context.Canceled)
}

func TestResponseOnTheShortcutOutlivesItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	rt, short := warm(func(i int) []string {
		if i <= 300 {
			return nil
		}
		cancel()
		return fallingCount(i)
	})
	assertWhole(t, http.StatusOK, fake.Get(ctx, rt))
	require.True(t, *short)
	assert.InDelta(t, 899_999-301, rt.Budgets()[0].Remaining, 0)
}

func TestShortcutRefillsTheRetryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status, short := http.StatusInternalServerError, 0
		rt := headroom.NewTransport(fake.RoundTripper(func(*http.Request) (*http.Response, error) {
			if onShortcut() {
				short++
			}
			return fake.Reply(status), nil
		}), steadyBackoff(0), headroom.WithMaxAttempts(1000))
		attempts := func() int { return headroom.StatsOf(fake.Get(t.Context(), rt).Response).Attempts }
		require.Equal(t, 101, attempts())
		status = http.StatusOK
		for range 250 {
			attempts()
		}
		require.Greater(t, short, 150)
		status = http.StatusInternalServerError
		assert.Equal(t, 51, attempts(), "five successes earn a retry")
	})
}
