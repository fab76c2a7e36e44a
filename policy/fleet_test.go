package policy_test

import (
	"context"
	"io"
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
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
)

// A squad is transports that share one server and one store.
type squad struct {
	srv     *mocksrv.Server
	store   *memoryStore
	members []*headroom.Transport
}

func newSquad(t *testing.T, cfg mocksrv.Config, members int, opts ...headroom.Option) *squad {
	t.Helper()
	s := &squad{srv: mocksrv.InMemory(t, cfg), store: newMemoryStore()}
	for range members {
		s.members = append(s.members, headroom.NewTransport(s.srv, append(opts, headroom.WithStore(s.store))...))
	}
	t.Cleanup(func() { time.Sleep(time.Minute) }) // lets the last steps end
	return s
}

func (s *squad) call(ctx context.Context, member int) bool {
	body := `{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat("word ", 200) + `"}]}`
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.test/v1/chat/completions", strings.NewReader(body))
	resp, err := s.members[member].RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode < http.StatusMultipleChoices
}

// work has 64 workers, spread over the members, make the calls between them.
func (s *squad) work(t *testing.T, calls int) time.Duration {
	t.Helper()
	var next, failed atomic.Int64
	var wg sync.WaitGroup
	start := time.Now()
	for w := range 64 {
		wg.Go(func() {
			for next.Add(1) <= int64(calls) {
				if !s.call(t.Context(), w%len(s.members)) {
					failed.Add(1)
				}
			}
		})
	}
	wg.Wait()
	assert.Zero(t, failed.Load(), "failed calls")
	return time.Since(start)
}

func fleetServer(algorithm mocksrv.Algorithm, dialect mocksrv.Dialect, quota int, window time.Duration) mocksrv.Config {
	return mocksrv.Config{
		Policies: []mocksrv.Policy{{Algorithm: algorithm, Quota: quota, Window: window}},
		Dialect:  dialect, Latency: 20 * time.Millisecond, Jitter: 20 * time.Millisecond,
	}
}

func TestFleetKeepsThePaceOfOneProcess(t *testing.T) {
	declare := func(l policy.Limit) []headroom.Option {
		l.Host = "api.test"
		return []headroom.Option{headroom.WithLimit(l)}
	}
	slow := fleetServer(mocksrv.Concurrency, mocksrv.NoHeaders, 16, 0)
	slow.Stream = mocksrv.Stream{Events: 2, Interval: 200 * time.Millisecond}
	for name, c := range map[string]struct {
		server mocksrv.Config
		opts   []headroom.Option
	}{
		"fixed window":         {server: fleetServer(mocksrv.FixedWindow, mocksrv.Draft08, 200, 2*time.Second)},
		"small window":         {server: fleetServer(mocksrv.FixedWindow, mocksrv.XRateLimit, 30, 30*time.Second)},
		"token bucket":         {server: fleetServer(mocksrv.TokenBucket, mocksrv.Draft08, 200, 2*time.Second)},
		"slow bucket":          {server: fleetServer(mocksrv.TokenBucket, mocksrv.XRateLimitDelta, 60, time.Minute)},
		"gcra":                 {server: fleetServer(mocksrv.GCRA, mocksrv.Draft11, 100, 10*time.Second)},
		"sliding log":          {server: fleetServer(mocksrv.SlidingLog, mocksrv.Draft08, 100, time.Minute)},
		"sliding counter":      {server: fleetServer(mocksrv.SlidingWindow, mocksrv.Draft08, 100, time.Minute)},
		"shopify":              {server: mocksrv.Shopify()},
		"tokens for a model":   {server: mocksrv.OpenAI()},
		"declared rate":        {fleetServer(mocksrv.TokenBucket, mocksrv.NoHeaders, 50, time.Second), declare(policy.Limit{Rate: 50, Burst: 40})},
		"declared spacing":     {fleetServer(mocksrv.TokenBucket, mocksrv.NoHeaders, 10, time.Second), declare(policy.Limit{Rate: 10})},
		"declared concurrency": {slow, declare(policy.Limit{Concurrency: 16})},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const calls = 1550
				one := &squad{srv: mocksrv.InMemory(t, c.server)}
				one.members = []*headroom.Transport{headroom.NewTransport(one.srv, c.opts...)}
				alone := one.work(t, calls)
				eight := newSquad(t, c.server, 8, c.opts...)
				together := eight.work(t, calls)
				t.Logf("alone %v, together %v, %d rejected, %d steps", alone, together, eight.srv.Stats().Rejected, eight.store.steps.Load())
				allowed := 3
				if c.server.Dialect == mocksrv.OpenAIDialect {
					allowed = untold.rejections * calls / 1000 // costs are a guess, and eight members make it at once
				}
				assert.LessOrEqual(t, eight.srv.Stats().Rejected, allowed)
				assert.LessOrEqual(t, together.Seconds(), 1.1*alone.Seconds())
			})
		})
	}
}

func TestFleetSeldomAsksTheStoreWithQuotaToSpare(t *testing.T) {
	for name, gap := range map[string]time.Duration{"flat out": 0, "a call a second": time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSquad(t, fleetServer(mocksrv.FixedWindow, mocksrv.XRateLimit, 100_000, time.Hour), 8)
				var wg sync.WaitGroup
				for member := range s.members {
					wg.Go(func() {
						for range 400 {
							assert.True(t, s.call(t.Context(), member))
							time.Sleep(gap)
						}
					})
				}
				wg.Wait()
				assert.LessOrEqual(t, s.store.steps.Load(), int64(8*400/20))
			})
		})
	}
}

func TestFleetLendsABusyMemberWhatIdleOnesLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSquad(t, fleetServer(mocksrv.FixedWindow, mocksrv.Draft08, 1000, time.Minute), 8)
		for i := range 16 {
			require.True(t, s.call(t.Context(), i/2))
		}
		s.members = s.members[:1]
		assert.Less(t, s.work(t, 1000-16), policy.LeaseTime+time.Second)
		assert.Zero(t, s.srv.Stats().Rejected)
	})
}

// One unit left over in any window would cost such a job a whole window more.
func TestFleetSpendsEveryUnitOfAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSquad(t, fleetServer(mocksrv.FixedWindow, mocksrv.Draft08, 400, 2*time.Second), 8)
		start := time.Now()
		var wg sync.WaitGroup
		for w := range 64 {
			wg.Go(func() {
				for range 25 {
					assert.True(t, s.call(t.Context(), w%8))
				}
			})
		}
		wg.Wait()
		assert.Less(t, time.Since(start), 8*time.Second)
		assert.LessOrEqual(t, s.srv.Stats().Rejected, 3)
	})
}

func TestFleetSharesAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSquad(t, mocksrv.Config{Script: []mocksrv.Reply{{Status: 429, RetryAfter: 30 * time.Second}}}, 2, headroom.WithMaxAttempts(1))
		start := time.Now()
		require.False(t, s.call(t.Context(), 0))
		time.Sleep(10 * time.Millisecond)
		require.True(t, s.call(t.Context(), 1))
		assert.InDelta(t, 30, time.Since(start).Seconds(), 0.1)
	})
}

func TestFleetOutlivesItsStore(t *testing.T) {
	for name, c := range map[string]struct {
		fault   func(*memoryStore)
		changes int64
	}{
		"down":    {func(m *memoryStore) { m.down = true }, 16},
		"slow":    {func(m *memoryStore) { m.latency = 2 * time.Second }, 16},
		"flushed": {func(m *memoryStore) { clear(m.records) }, 0},
	} {
		for _, algorithm := range []mocksrv.Algorithm{mocksrv.FixedWindow, mocksrv.TokenBucket} {
			t.Run(name+"/"+string(algorithm), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var changes atomic.Int64
					s := newSquad(t, fleetServer(algorithm, mocksrv.Draft08, 200, 2*time.Second), 8,
						headroom.WithHooks(hooks.Hooks{OnStoreChanged: func(context.Context, hooks.StoreChanged) { changes.Add(1) }}))
					time.AfterFunc(5*time.Second, func() { s.store.set(func() { c.fault(s.store) }) })
					time.AfterFunc(15*time.Second, func() { s.store.set(func() { s.store.down, s.store.latency = false, time.Millisecond }) })
					took := s.work(t, 3100)
					t.Logf("%v, %d rejected, %d steps", took, s.srv.Stats().Rejected, s.store.steps.Load())
					assert.Less(t, took, 36*time.Second)
					assert.Less(t, s.srv.Stats().Rejected, untold.rejections*3100/1000)
					assert.Equal(t, c.changes, changes.Load(), "each member reports the loss and the return")
				})
			})
		}
	}
}

func TestFleetHoldsNoCallForASlowStore(t *testing.T) {
	for _, latency := range []time.Duration{70 * time.Millisecond, 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newSquad(t, mocksrv.Limit(1000, time.Minute), 1)
			s.store.latency = latency
			for range 300 {
				start := time.Now()
				require.True(t, s.call(t.Context(), 0))
				require.LessOrEqual(t, time.Since(start), 100*time.Millisecond)
			}
		})
	}
}
