//go:build linux

package fleet_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// eventually is generous, since it only bounds a test that is failing.
const eventually, tick = 30 * time.Second, 10 * time.Millisecond

// launch starts a process that ends with the test, however that ends.
func launch(t testing.TB, cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { kill(cmd) })
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // fails only if the process has ended already
	_ = cmd.Wait()         // reports the signal
}

// A node is a Redis that saves nothing, and can be frozen, killed and started again on its port.
type node struct {
	*redis.Client
	addr, port string
	args       []string
	cmd        *exec.Cmd
}

func freePort(t testing.TB) string {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	require.NoError(t, l.Close())
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

func startRedis(t testing.TB, args ...string) *node {
	port := freePort(t)
	n := &node{addr: "127.0.0.1:" + port, port: port}
	n.args = append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, args...)
	n.Client = redis.NewClient(&redis.Options{Addr: n.addr})
	t.Cleanup(func() { _ = n.Close() })
	n.start(t)
	return n
}

func (n *node) start(t testing.TB) {
	n.cmd = exec.Command(cmp.Or(os.Getenv("HEADROOM_REDIS_SERVER"), "redis-server"), n.args...)
	launch(t, n.cmd)
	require.Eventually(t, func() bool { return n.Ping(t.Context()).Err() == nil }, eventually, tick)
}

func (n *node) signal(t testing.TB, s syscall.Signal) { require.NoError(t, n.cmd.Process.Signal(s)) }

// scripts returns the server's own count of the scripts that it was asked to run, and their time.
func (n *node) scripts(t testing.TB) (runs int, took time.Duration) {
	info, err := n.InfoMap(t.Context(), "commandstats").Result()
	require.NoError(t, err)
	for name, stats := range info["Commandstats"] {
		if strings.HasPrefix(name, "cmdstat_eval") {
			var calls, micros int
			_, err := fmt.Sscanf(stats, "calls=%d,usec=%d", &calls, &micros)
			require.NoError(t, err)
			runs, took = runs+calls, took+time.Duration(micros)*time.Microsecond
		}
	}
	return runs, took
}

// startCluster starts three nodes with a third of the slots each.
func startCluster(t *testing.T) (nodes []*node, addrs []string) {
	const slots = 16384
	for i := range 3 {
		bus := freePort(t)
		n := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		require.NoError(t, n.ClusterAddSlotsRange(t.Context(), i*slots/3, (i+1)*slots/3-1).Err())
		for _, earlier := range nodes {
			require.NoError(t, earlier.Do(t.Context(), "cluster", "meet", "127.0.0.1", n.port, bus).Err())
		}
		nodes, addrs = append(nodes, n), append(addrs, n.addr)
	}
	for _, n := range nodes {
		require.Eventually(t, func() bool {
			return strings.Contains(n.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		}, eventually, tick)
	}
	return nodes, addrs
}
