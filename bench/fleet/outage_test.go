//go:build linux

package fleet_test

import (
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy/redisstore"
)

func openStore(t testing.TB, addrs ...string) *redisstore.Store {
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs, ReadTimeout: time.Minute})
	store := redisstore.New(rdb)
	t.Cleanup(func() {
		assert.NoError(t, store.Close())
		assert.NoError(t, rdb.Close())
	})
	return store
}

// slowest repeats f, a millisecond apart, and returns the longest turn.
func slowest(d time.Duration, f func()) (longest time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		start := time.Now()
		time.Sleep(time.Millisecond)
		f()
		longest = max(longest, time.Since(start)-time.Millisecond)
	}
	return longest
}

func TestAnOutageHoldsNoCallLong(t *testing.T) {
	freeze := func(t *testing.T, n *node) { n.signal(t, syscall.SIGSTOP) }
	thaw := func(t *testing.T, n *node) { n.signal(t, syscall.SIGCONT) }
	stop := func(_ *testing.T, n *node) { kill(n.cmd) }
	start := func(t *testing.T, n *node) { n.start(t) }
	for _, tt := range []struct {
		name         string
		fail, mend   func(*testing.T, *node)
		fromTheStart bool
	}{
		{"frozen", freeze, thaw, false},
		{"killed", stop, start, false},
		{"absent from the start", stop, start, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			n := startRedis(t)
			if tt.fromTheStart {
				tt.fail(t, n)
			}
			var changes storeChanges
			api := mocksrv.InMemory(t, mocksrv.Limit(1_000_000, time.Hour))
			get := job.Get(&http.Client{Transport: headroom.NewTransport(api, headroom.WithStore(openStore(t, n.addr)), changes.count())}, api.URL)
			call := func() { assert.NoError(t, get(t.Context(), 0)) }
			joined := func() bool {
				call()
				return changes.lost.Load() == changes.regained.Load()
			}
			if !tt.fromTheStart {
				slowest(200*time.Millisecond, call)
				require.Eventually(t, joined, eventually, tick)
				tt.fail(t, n)
			}

			// A loop that makes no call shows how long the machine itself held this process up.
			const outage = 3 * time.Second
			var stall time.Duration
			var idle sync.WaitGroup
			idle.Go(func() { stall = slowest(outage, func() {}) })
			held := slowest(outage, call)
			idle.Wait()
			assert.Less(t, held, 100*time.Millisecond+stall)
			require.Greater(t, changes.lost.Load(), changes.regained.Load(), "the hook did not report the outage")

			tt.mend(t, n)
			mended := time.Now()
			require.Eventually(t, joined, eventually, tick)
			t.Logf("longest call %v, longest stall of the machine %v, rejoined after %v", held, stall, time.Since(mended))
			assert.Less(t, time.Since(mended), 4*time.Second)
		})
	}
}
