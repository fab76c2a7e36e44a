package transport_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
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
)

const (
	usual = 100 * time.Millisecond
	// hedgeAt is when a call is hedged on a route that always takes the usual time.
	hedgeAt = usual + time.Millisecond
	// warmUpCalls pay for two hedges.
	warmUpCalls = 40
)

// after returns a step that takes d, unless it is cancelled.
func after(d time.Duration, step fake.RoundTripper) fake.RoundTripper {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return step(req)
		case <-req.Context().Done():
			return fake.Hang(req)
		}
	}
}

// A hedged is a hedging transport that knows its route's usual latency. The script and the log hold
// only what came after it had learned that.
type hedged struct {
	*fake.Script
	fake.Log
	rt http.RoundTripper
}

func warmUp(t *testing.T, assemble assembly, method string, opts []headroom.Option, steps ...fake.RoundTripper) *hedged {
	h := &hedged{Script: fake.NewScript(steps...)}
	var base http.RoundTripper = after(usual, answerOK)
	h.rt = assemble(fake.RoundTripper(func(req *http.Request) (*http.Response, error) { return base.RoundTrip(req) }),
		append(opts, headroom.WithHedging())...)
	ctx := headroom.ForCall(t.Context(), headroom.Idempotent())
	for range warmUpCalls {
		require.Equal(t, 1, headroom.StatsOf(fake.Send(h.rt, fake.Request(ctx, method, nil)).Response).Attempts)
	}
	base = h.Script
	return h
}

func hedging(t *testing.T, method string, steps ...fake.RoundTripper) *hedged {
	return warmUp(t, retryingAssemblies["whole"], method, nil, steps...)
}

func (h *hedged) send(req *http.Request) fake.Result {
	return fake.Send(h.rt, req.WithContext(hooks.NewContext(req.Context(), h.Hooks())))
}

func (h *hedged) get(ctx context.Context) fake.Result {
	return h.send(fake.Request(ctx, http.MethodGet, nil))
}

func TestHedgeSavesAStalledCall(t *testing.T) {
	t.Parallel()
	for name, assemble := range retryingAssemblies {
		inBubble(t, name, func(t *testing.T) {
			h := warmUp(t, assemble, http.MethodPut, nil, fake.Hang, after(usual, answerOK))
			r := h.send(fake.Request(t.Context(), http.MethodPut, strings.NewReader("x=1")))
			testkit.AssertWhole(t, 200, r)
			assert.Equal(t, hedgeAt+usual, r.Took)
			assertBodies(t, h.Script, 2, "x=1")
			assert.Equal(t, headroom.Stats{Attempts: 2}, headroom.StatsOf(r.Response))
			assert.Equal(t, []string{"attempt 2: 200", "attempt 1: 0canceled", "done 2: 200 answered"}, outline(&h.Log))
			attempts := fake.Events[hooks.Attempt](&h.Log)
			assert.Equal(t, []bool{true, false}, []bool{attempts[0].Hedge, attempts[1].Hedge})
			require.NoError(t, r.Response.Request.Context().Err())
			for _, a := range h.Arrivals() {
				assert.Error(t, a.Request.Context().Err(), "no attempt's context outlives the body")
			}
		})
	}
}

func TestWhichOfTwoAttemptsWins(t *testing.T) {
	t.Parallel()
	const soon, late = 200 * time.Millisecond, time.Second
	for name, c := range map[string]struct {
		method       string
		first, hedge fake.RoundTripper
		status       int
		took         time.Duration
		attempts     int
	}{
		"the first after all":              {"GET", after(soon, answerOK), fake.Hang, 200, soon, 2},
		"a hedge that meets its own key":   {"PUT", after(late, answerOK), fake.Answer(409), 200, late, 2},
		"a hedge that breaks":              {"GET", after(late, answerOK), fake.Fail(io.EOF), 200, late, 2},
		"a first that breaks":              {"GET", after(soon, fake.Fail(io.EOF)), after(late, answerOK), 200, hedgeAt + late, 2},
		"a first that the hedge overtook":  {"DELETE", after(soon, fake.Answer(404)), after(late, answerOK), 200, hedgeAt + late, 2},
		"a read's final answer":            {"GET", after(soon, fake.Answer(404)), fake.Hang, 404, soon, 2},
		"two final answers":                {"DELETE", after(late, fake.Answer(404)), fake.Answer(409), 404, late, 2},
		"two failures, and then the retry": {"GET", after(soon, fake.Answer(500)), fake.Answer(500), 201, soon + late + late, 3},
	} {
		inBubble(t, name, func(t *testing.T) {
			h := warmUp(t, retryingAssemblies["retry alone"], c.method, []headroom.Option{testkit.SteadyBackoff(late)},
				c.first, c.hedge, after(late, fake.Answer(201)))
			r := h.send(fake.Request(t.Context(), c.method, nil))
			testkit.AssertWhole(t, c.status, r)
			assert.Equal(t, c.took, r.Took)
			assert.Len(t, h.Arrivals(), c.attempts)
			assert.Equal(t, c.attempts, headroom.StatsOf(r.Response).Attempts)
			assert.Len(t, h.Reasons(), 1)
		})
	}
}

func TestHedgeUsesUpAnAttempt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		lost := fake.NewBody(fake.Text)
		h := hedging(t, http.MethodGet, after(time.Second, fake.Answer(500)), fake.AnswerWith(502, lost))
		testkit.AssertWhole(t, 500, h.get(headroom.ForCall(t.Context(), headroom.MaxAttempts(2))))
		assert.Len(t, h.Arrivals(), 2)
		assert.Equal(t, 1, lost.Closes())
	})
}

func TestWhichRequestsAreHedged(t *testing.T) {
	t.Parallel()
	put := func(ctx context.Context, size int) *http.Request {
		return fake.Request(ctx, http.MethodPut, strings.NewReader(strings.Repeat("x", size)))
	}
	with := func(req *http.Request, name, value string) *http.Request {
		req.Header.Set(name, value)
		return req
	}
	for name, c := range map[string]struct {
		request func(*testing.T) *http.Request
		sent    int
	}{
		"a keyed POST":    {func(t *testing.T) *http.Request { return with(payment(t.Context()), "Idempotency-Key", "k") }, 2},
		"a file":          {func(t *testing.T) *http.Request { return oneShot(t.Context(), testkit.TempFile(t, "x=1")) }, 2},
		"half a megabyte": {func(t *testing.T) *http.Request { return put(t.Context(), 512<<10) }, 2},
		"two megabytes":   {func(t *testing.T) *http.Request { return put(t.Context(), 2<<20) }, 1},
		"a POST":          {func(t *testing.T) *http.Request { return payment(t.Context()) }, 1},
		"a one-shot body": {func(t *testing.T) *http.Request { return oneShot(t.Context(), fake.NewBody("x")) }, 1},
		"an upgrade":      {func(t *testing.T) *http.Request { return with(put(t.Context(), 0), "Upgrade", "websocket") }, 1},
		"one attempt": {func(t *testing.T) *http.Request {
			return put(headroom.ForCall(t.Context(), headroom.MaxAttempts(1)), 0)
		}, 1},
		"a body that cannot be reopened": {func(t *testing.T) *http.Request {
			req := put(t.Context(), 1)
			req.GetBody = func() (io.ReadCloser, error) { return nil, assert.AnError }
			return req
		}, 1},
	} {
		inBubble(t, name, func(t *testing.T) {
			req := c.request(t)
			h := hedging(t, req.Method, after(time.Second, answerOK))
			testkit.AssertWhole(t, 200, h.send(req))
			assertBodies(t, h.Script, c.sent, h.Arrivals()[0].Body)
		})
	}
}

func TestHedgesAddAtMostFivePercent(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// Every call is slower than all before it, and so would be hedged.
		var slower atomic.Int64
		h := hedging(t, http.MethodGet, func(req *http.Request) (*http.Response, error) {
			return after(usual+time.Duration(slower.Add(5))*time.Millisecond, answerOK)(req)
		})
		const calls = 200
		for range calls {
			h.get(t.Context())
		}
		assert.InDelta(t, calls+(warmUpCalls+calls)/20, len(h.Arrivals()), 1)
	})
}

func TestFailingRouteIsNotHedged(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		h := warmUp(t, retryingAssemblies["retry alone"], http.MethodGet, nil,
			fake.Answer(503), answerOK, fake.Answer(429), answerOK, after(time.Second, answerOK))
		h.get(t.Context())
		h.get(t.Context())
		assert.Equal(t, 1, headroom.StatsOf(h.get(t.Context()).Response).Attempts)
	})
}

func TestHedgeHeedsThePacer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"whole", "middleware all round"} {
		assemble := retryingAssemblies[name]
		inBubble(t, name+": with no slot free it is not sent, and costs nothing", func(t *testing.T) {
			h := warmUp(t, assemble, http.MethodGet, []headroom.Option{oneSlot}, after(time.Second, answerOK))
			r := h.get(t.Context())
			testkit.AssertWhole(t, 200, r)
			assert.Equal(t, []string{"attempt 1: 200", "done 1: 200 answered"}, outline(&h.Log))
			assert.Empty(t, fake.Events[hooks.Wait](&h.Log))
		})
		inBubble(t, name+": time in line is not slowness", func(t *testing.T) {
			twoSlots := headroom.WithLimit(policy.Limit{Host: "api.test", Concurrency: 2})
			h := warmUp(t, assemble, http.MethodGet, []headroom.Option{twoSlots},
				after(time.Second, answerOK), after(time.Second, answerOK), fake.Hang, answerOK)
			var ahead sync.WaitGroup
			for range 2 {
				ahead.Go(func() { fake.Get(t.Context(), h.rt) })
			}
			synctest.Wait()
			r := h.get(t.Context())
			ahead.Wait()
			testkit.AssertWhole(t, 200, r)
			assert.Equal(t, time.Second+hedgeAt, r.Took)
			assert.Equal(t, headroom.Stats{Attempts: 2, Waited: time.Second}, headroom.StatsOf(r.Response))
		})
	}
}

func TestHedgeNeedsQuotaToSpare(t *testing.T) {
	t.Parallel()
	for left, attempts := range map[int]int{900: 2, 100: 1} {
		inBubble(t, fmt.Sprint(left, " of 1000 left"), func(t *testing.T) {
			counted := fake.Answer(200, `RateLimit-Policy: "a";q=1000;w=60`, fmt.Sprintf(`RateLimit: "a";r=%d;t=60`, left))
			h := hedging(t, http.MethodGet, counted, after(time.Second, counted))
			h.get(t.Context())
			assert.Equal(t, attempts, headroom.StatsOf(h.get(t.Context()).Response).Attempts)
		})
	}
}

func TestLoserThatIgnoresCancellation(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		late := fake.NewBody(fake.Text)
		h := hedging(t, http.MethodGet, func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Minute)
			return fake.AnswerWith(200, late)(req)
		}, answerOK)
		r := h.get(t.Context())
		testkit.AssertWhole(t, 200, r)
		assertBetween(t, hedgeAt+5*time.Millisecond, hedgeAt+20*time.Millisecond, r.Took)
		time.Sleep(time.Minute)
		assert.Equal(t, 1, late.Closes())
		assert.Equal(t, []hooks.Reason{hooks.Answered}, h.Reasons())
		assertAtRest(t, h.rt.(*headroom.Transport).Budgets())
	})
}

func TestMishapsDuringARace(t *testing.T) {
	t.Parallel()
	inBubble(t, "the caller gives up", func(t *testing.T) {
		h := hedging(t, http.MethodGet, fake.Hang)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		r := h.get(ctx)
		require.ErrorIs(t, r.Err, context.DeadlineExceeded)
		assert.Equal(t, 2, testkit.CallError(t, r.Err).Attempts)
		assert.Equal(t, []hooks.Reason{hooks.Deadline}, h.Reasons())
	})
	inBubble(t, "the first is turned away, but the hedge may have run", func(t *testing.T) {
		h := warmUp(t, retryingAssemblies["retry alone"], http.MethodPut, nil, after(time.Second, fake.Answer(429, "Retry-After: 50")), fake.Fail(io.EOF))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, cancel)
		err := h.send(fake.Request(ctx, http.MethodPut, nil)).Err
		require.ErrorIs(t, err, context.Canceled)
		assert.True(t, headroom.MayHaveRun(err))
	})
	explode := func(*http.Request) (*http.Response, error) { panic(errPlanned) }
	for name, steps := range map[string][]fake.RoundTripper{
		"the first panics": {after(time.Second, explode), fake.Hang},
		"the hedge panics": {fake.Hang, explode},
	} {
		inBubble(t, name, func(t *testing.T) {
			h := hedging(t, http.MethodGet, steps...)
			assert.PanicsWithValue(t, errPlanned, func() { h.get(t.Context()) })
			synctest.Wait()
			assert.Equal(t, []hooks.Reason{hooks.Panicked}, h.Reasons())
			assertAtRest(t, h.rt.(*headroom.Transport).Budgets())
		})
	}
}

// The attempts and the caller's patience end in every order, ties included.
func TestEveryRaceEndsTidily(t *testing.T) {
	t.Parallel()
	const tick = time.Second
	endings := []int{http.StatusOK, http.StatusNotFound, http.StatusBadGateway}
	random := rand.New(rand.NewPCG(1, 1))
	for range 60 {
		firstTakes, hedgeTakes := tick*time.Duration(1+random.IntN(2)), tick*time.Duration(1+random.IntN(2))-hedgeAt
		firstStatus, hedgeStatus := endings[random.IntN(3)], endings[random.IntN(3)]
		patience := tick * time.Duration(1+random.IntN(3))
		synctest.Test(t, func(t *testing.T) {
			replies := make(chan *fake.Body, 2)
			reply := func(status int) fake.RoundTripper {
				return func(req *http.Request) (*http.Response, error) {
					content := fake.NewBody(fake.Text)
					replies <- content
					return fake.AnswerWith(status, content)(req)
				}
			}
			h := hedging(t, http.MethodGet, after(firstTakes, reply(firstStatus)), after(hedgeTakes, reply(hedgeStatus)))
			ctx, cancel := context.WithCancel(headroom.ForCall(t.Context(), headroom.MaxAttempts(2)))
			time.AfterFunc(patience, cancel)
			r := h.get(ctx)
			time.Sleep(time.Minute)
			close(replies)

			if r.Err != nil {
				require.ErrorIs(t, r.Err, context.Canceled)
			} else {
				assert.Equal(t, fake.Text, r.Body)
			}
			for content := range replies {
				assert.Equal(t, 1, content.Closes())
			}
			assert.Len(t, fake.Events[hooks.Attempt](&h.Log), 2)
			assert.Len(t, h.Reasons(), 1)
			assertAtRest(t, h.rt.(*headroom.Transport).Budgets())
		})
	}
}
