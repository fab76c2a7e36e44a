//go:build linux

package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

// The job takes about 10 s under either algorithm.
const (
	processes, workers = 8, 8
	calls, quota       = 2320, 400
	window             = 2 * time.Second
)

func startAPI(t *testing.T, algorithm mocksrv.Algorithm) *mocksrv.Server {
	return mocksrv.Start(t, mocksrv.Config{
		Policies: []mocksrv.Policy{{Algorithm: algorithm, Quota: quota, Window: window}},
		Latency:  10 * time.Millisecond, Jitter: 10 * time.Millisecond, Record: -1,
	})
}

// runJob splits the job and the workers among n processes.
func runJob(t *testing.T, name string, algorithm mocksrv.Algorithm, n int, redis ...string) (o outcome, rejected int) {
	t.Helper()
	api := startAPI(t, algorithm)
	o = enlist(t, n, order{URL: api.URL, Calls: calls / n, Workers: processes * workers / n, Redis: redis}).run(t)
	t.Logf("%-22s %v, %d rejected", name+":", o, api.Stats().Rejected)
	return o, api.Stats().Rejected
}

func TestOneQuota(t *testing.T) {
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.FixedWindow, mocksrv.TokenBucket} {
		t.Run(string(algorithm), func(t *testing.T) {
			alone, _ := runJob(t, "1 process", algorithm, 1)
			alone.completed(t, calls)
			runJob(t, "8 processes, no store", algorithm, processes)

			matchesOneProcess := func(t *testing.T, redis ...string) {
				shared, rejected := runJob(t, "8 processes", algorithm, processes, redis...)
				shared.completed(t, calls)
				assert.LessOrEqual(t, rejected, calls*2/1000, "rejections")
				assert.LessOrEqual(t, shared.took, alone.took*11/10)
			}
			t.Run("one server", func(t *testing.T) {
				n := startRedis(t)
				matchesOneProcess(t, n.addr)
				runs, _ := n.scripts(t)
				t.Logf("%.2f steps a call", float64(runs)/calls)
			})
			if algorithm == mocksrv.FixedWindow {
				t.Run("cluster", func(t *testing.T) {
					_, addrs := startCluster(t)
					matchesOneProcess(t, addrs...)
				})
			}
		})
	}
}

func TestAProcessKilledAndRedisRestarted(t *testing.T) {
	for _, algorithm := range []mocksrv.Algorithm{mocksrv.FixedWindow, mocksrv.TokenBucket} {
		t.Run(string(algorithm), func(t *testing.T) {
			api, n := startAPI(t, algorithm), startRedis(t)
			accepted := func(count int) {
				require.Eventually(t, func() bool { return api.Stats().Accepted >= count }, eventually, tick)
			}
			f := enlist(t, processes, order{URL: api.URL, Calls: calls / processes, Workers: workers, Redis: []string{n.addr}})
			began := f.begin(t)
			accepted(quota + quota/4)
			kill(f[0].cmd)
			accepted(2 * quota)
			kill(n.cmd)
			time.Sleep(window + window/4) // so that new quota arrives while Redis is away
			n.start(t)

			o := f[1:].await(t, began)
			t.Logf("%v, %d rejected, %d rejoined", o, api.Stats().Rejected, o.rejoined)
			o.completed(t, calls-calls/processes)
			assert.Positive(t, o.rejoined)
			assert.Positive(t, n.DBSize(t.Context()).Val(), "keys in the new Redis")
		})
	}
}
