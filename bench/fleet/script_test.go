//go:build linux

package fleet_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/policy/redisstore"
)

// step repeats s if a busy machine makes it time out.
func step(t testing.TB, store policy.Store, s policy.Step) (tally policy.Tally) {
	done := make(chan error, 1)
	require.Eventually(t, func() bool {
		store.Step(s, func(got policy.Tally, err error) {
			tally = got
			done <- err
		})
		return <-done == nil
	}, eventually, tick)
	return tally
}

// The store's own tests run on another Lua, so what may differ is checked here, on every node.
func TestScriptsOnARealCluster(t *testing.T) {
	nodes, addrs := startCluster(t)
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
	defer func() { assert.NoError(t, rdb.Close()) }()
	store := openStore(t, addrs...)

	for i, figure := range []float64{0.1, 1.0 / 3, 1e-9, 1<<53 - 1, 1e21, 123456789012.34567, 1, 2, 3, 4, 5, 6} {
		key := fmt.Sprintf("%064x", i)
		epoch := step(t, store, policy.Step{Key: key, Member: "a", Used: figure, InFlight: figure, Held: figure}).Epoch
		probe := policy.Step{Key: key, Member: "b"}
		assert.Equal(t, policy.Tally{Epoch: epoch, Used: figure, InFlight: figure, Held: figure, Members: 2}, step(t, store, probe))

		record := "headroom:v1:{" + key + "}"
		require.NoError(t, []func() redis.Cmder{
			func() redis.Cmder { return rdb.Set(t.Context(), record, "text", 0) },
			func() redis.Cmder { return rdb.Set(t.Context(), record+":members", "text", 0) },
			func() redis.Cmder { return rdb.HSet(t.Context(), record, "totals", "1 nan inf 0 0 0 0 0") },
		}[i%3]().Err())
		afresh := step(t, store, probe)
		assert.NotEqual(t, epoch, afresh.Epoch)
		assert.Equal(t, policy.Tally{Epoch: afresh.Epoch, Members: 1}, afresh)
		assert.Positive(t, rdb.TTL(t.Context(), record).Val())
	}
	for _, n := range nodes {
		assert.Positive(t, n.DBSize(t.Context()).Val(), "a node got no record")
	}

	require.NoError(t, rdb.Set(t.Context(), "headroom:v1:{pauses}", "text", 0).Err())
	done := make(chan error, 1)
	store.Pause([]string{"key"}, time.Minute, func(err error) { done <- err })
	require.NoError(t, <-done)
	var heard sync.Map
	openStore(t, addrs...).Watch(func(key string, left time.Duration) { heard.Store(key, left) })
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		left, _ := heard.Load("key")
		assert.InDelta(c, 45*time.Second, left, float64(15*time.Second))
	}, eventually, tick)
}

func TestTheDocumentedPermissionsAreEnough(t *testing.T) {
	page, err := os.ReadFile("../../docs/fleet.md")
	require.NoError(t, err)
	rules := strings.Fields(regexp.MustCompile("~headroom:[^`]+").FindString(string(page)))
	n := startRedis(t, append([]string{"--user", "fleet", "on", ">password"}, rules...)...)
	rdb := redis.NewClient(&redis.Options{Addr: n.addr, Username: "fleet", Password: "password"})
	store := redisstore.New(rdb)
	defer func() { assert.NoError(t, errors.Join(store.Close(), rdb.Close())) }()

	var heard atomic.Int64
	store.Watch(func(_ string, left time.Duration) { heard.Store(int64(left)) })
	for range 2 {
		step(t, store, policy.Step{Key: "key", Member: "a"})
	}
	// Only the subscription tells of more than an hour.
	assert.Eventually(t, func() bool {
		store.Pause([]string{"key"}, 2*time.Hour, func(error) {})
		return time.Duration(heard.Load()) == 2*time.Hour
	}, eventually, tick)
	assert.Empty(t, n.ACLLog(t.Context(), 10).Val())
}

// BenchmarkStep reports a step's round trip, the time that the server says it took, and a record's size.
func BenchmarkStep(b *testing.B) {
	for _, members := range []int{1, 8, 1000} {
		b.Run(fmt.Sprint(members, " members"), func(b *testing.B) {
			n := startRedis(b)
			store := openStore(b, n.addr)
			s := policy.Step{Key: strings.Repeat("a", 64), Member: fmt.Sprintf("%012d", 0), InFlight: 3, Want: 64, Ceiling: 1e12, Note: strings.Repeat("n", 250)}
			s.Epoch = step(b, store, s).Epoch
			done := make(chan error, 1)
			for i := 0; b.Loop(); i++ {
				s.Member, s.Known, s.Used = fmt.Sprintf("%012d", i%members), s.Used, s.Used+1
				store.Step(s, func(_ policy.Tally, err error) { done <- err })
				require.NoError(b, <-done)
			}
			runs, took := n.scripts(b)
			b.ReportMetric(float64(took.Microseconds())/float64(runs), "server-µs/op")
			var size int64
			for _, key := range n.Keys(b.Context(), "*").Val() {
				size += n.MemoryUsage(b.Context(), key, 0).Val()
			}
			b.ReportMetric(float64(size), "record-B")
		})
	}
}
