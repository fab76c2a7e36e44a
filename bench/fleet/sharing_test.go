//go:build linux

package fleet_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
)

func TestRoundTripsWithQuotaToSpare(t *testing.T) {
	config := mocksrv.Limit(1_000_000, time.Hour)
	config.Latency = 20 * time.Millisecond
	api, n := mocksrv.Start(t, config), startRedis(t)
	const each = 500
	o := enlist(t, processes, order{URL: api.URL, Calls: each, Workers: workers, Redis: []string{n.addr}}).run(t)
	o.completed(t, processes*each)

	runs, _ := n.scripts(t)
	t.Logf("%v; %d scripts run, 1 for %.0f calls", o, runs, float64(o.Done)/float64(runs))
	assert.GreaterOrEqual(t, runs, processes)
	assert.LessOrEqual(t, runs, o.Done/20)
}

func TestARetryAfterReachesTheOthers(t *testing.T) {
	for name, start := range map[string]func(*testing.T) []string{
		"one server": func(t *testing.T) []string { return []string{startRedis(t).addr} },
		"cluster": func(t *testing.T) []string {
			_, addrs := startCluster(t)
			return addrs
		},
	} {
		t.Run(name, func(t *testing.T) {
			const before, each, pause = 200, 100, 2 * time.Second
			config := mocksrv.Limit(1_000_000, time.Hour)
			config.Latency = 10 * time.Millisecond
			config.Script = append(make([]mocksrv.Reply, before), mocksrv.Reply{Status: http.StatusTooManyRequests, RetryAfter: pause})
			api := mocksrv.Start(t, config)
			enlist(t, processes, order{URL: api.URL, Calls: each, Workers: 1, Redis: start(t)}).run(t).completed(t, processes*each)

			var refused time.Time
			for _, r := range api.Requests() {
				if r.Status == http.StatusTooManyRequests {
					refused = r.Time
				}
			}
			require.NotZero(t, refused)
			var last time.Duration
			for _, r := range api.Requests() {
				if since := r.Time.Sub(refused); since < pause {
					last = max(last, since)
				}
			}
			t.Logf("the last call of the pause came %v after the 429", last)
			assert.Less(t, last, 250*time.Millisecond)
		})
	}
}

func TestADeclaredRateIsShared(t *testing.T) {
	const each, rate, burst = 65, 100, 20
	const floor = (processes*each - burst) * time.Second / rate
	api := mocksrv.Start(t, mocksrv.Config{Latency: 10 * time.Millisecond})
	o := enlist(t, processes, order{
		URL: api.URL, Calls: each, Workers: workers, Redis: []string{startRedis(t).addr},
		Limits: []policy.Limit{{Host: "127.0.0.1", Rate: rate, Burst: burst}},
	}).run(t)
	t.Logf("%v; the limit allows %v", o, floor)
	o.completed(t, processes*each)
	assert.Greater(t, o.took, floor*95/100)
	assert.Less(t, o.took, floor*125/100)
}

func TestAKilledMembersLeaseComesBack(t *testing.T) {
	const within = policy.LeaseTime + 2*time.Second

	t.Run("quota", func(t *testing.T) {
		const hourly, spent = 1000, 20
		api, n := mocksrv.Start(t, mocksrv.Limit(hourly, time.Hour)), startRedis(t)
		survivor := enlist(t, 1, order{URL: api.URL, Calls: hourly - spent, Workers: workers, Redis: []string{n.addr}})
		victim := enlist(t, 1, order{URL: api.URL, Calls: spent, Workers: 1, Redis: []string{n.addr}})
		victim.run(t).completed(t, spent)
		kill(victim[0].cmd)
		held := leased(t, n)

		o := survivor.run(t)
		t.Logf("killed with %v leased; the rest of the quota: %v", held, o)
		o.completed(t, hourly-spent)
		assert.Less(t, o.took, within)
	})

	t.Run("declared concurrency", func(t *testing.T) {
		const slots = 4
		var stuck atomic.Int64
		api := mocksrv.Start(t, mocksrv.Config{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/stuck" {
				stuck.Add(1)
				<-r.Context().Done()
			}
		})})
		o := order{
			URL: api.URL, Calls: slots, Workers: slots, Redis: []string{startRedis(t).addr},
			Limits: []policy.Limit{{Host: "127.0.0.1", Concurrency: slots}},
		}
		survivor := enlist(t, 1, o)
		o.URL += "/stuck"
		victim := enlist(t, 1, o)
		victim.begin(t)
		require.Eventually(t, func() bool { return stuck.Load() == slots }, eventually, tick)
		kill(victim[0].cmd)

		after := survivor.run(t)
		t.Logf("killed with every slot; then %v", after)
		after.completed(t, slots)
		assert.Less(t, after.took, within)
		if after.Lost == 0 { // A member that finds the store slow does not wait for it.
			assert.Greater(t, after.took, policy.LeaseTime/3, "the slots were not shared")
		}
	})
}

// leased adds up the unspent leases in every record.
func leased(t *testing.T, n *node) (sum float64) {
	for _, key := range n.Keys(t.Context(), "headroom:v1:{*}").Val() {
		totals := strings.Fields(n.HGet(t.Context(), key, "totals").Val())
		require.Len(t, totals, 8)
		held, err := strconv.ParseFloat(totals[3], 64)
		require.NoError(t, err)
		sum += held
	}
	return sum
}
