//go:build linux

package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/policy/redisstore"
)

// orderVariable makes the test binary a member of a fleet, and holds its order as JSON.
const orderVariable = "HEADROOM_FLEET_ORDER"

// An order is one process's job.
type order struct {
	URL            string
	Calls, Workers int
	// Redis is one server, the nodes of a cluster, or empty for no store.
	Redis  []string
	Limits []policy.Limit
}

// A report is how a job went, for one process or for all.
type report struct {
	Done, Failed int
	Err          string
	// Lost and Regained count what OnStoreChanged said.
	Lost, Regained int64
	Ended          time.Time
}

func TestMain(m *testing.M) {
	logging.Disable()
	if text := os.Getenv(orderVariable); text == "" {
		m.Run()
	} else if err := serve(text); err != nil {
		log.Fatal(err)
	}
}

// serve says that it is ready, waits for a byte, does its job, reports and stays until it is killed.
func serve(text string) error {
	var o order
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	var changes storeChanges
	opts := []headroom.Option{changes.count()}
	if len(o.Redis) > 0 {
		opts = append(opts, headroom.WithStore(redisstore.New(redis.NewUniversalClient(&redis.UniversalOptions{Addrs: o.Redis}))))
	}
	for _, limit := range o.Limits {
		opts = append(opts, headroom.WithLimit(limit))
	}
	client := headroom.NewClient(opts...)

	out := json.NewEncoder(os.Stdout)
	if err := out.Encode(report{}); err != nil {
		return err
	}
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	// A deadline would change what the client does, so a job that hangs is cancelled instead.
	ctx, cancel := context.WithCancel(context.Background())
	defer time.AfterFunc(eventually, cancel).Stop()
	result := job.Run(ctx, o.Calls, o.Workers, job.Get(client, o.URL))
	r := report{Done: result.Done, Failed: result.Failed, Lost: changes.lost.Load(), Regained: changes.regained.Load(), Ended: time.Now()}
	if result.Err != nil {
		r.Err = result.Err.Error()
	}
	if err := out.Encode(r); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

type storeChanges struct{ lost, regained atomic.Int64 }

func (c *storeChanges) count() headroom.Option {
	return headroom.WithHooks(hooks.Hooks{OnStoreChanged: func(_ context.Context, e hooks.StoreChanged) {
		if e.Err != nil {
			c.lost.Add(1)
		} else {
			c.regained.Add(1)
		}
	}})
}

// A member is a process that runs serve.
type member struct {
	cmd *exec.Cmd
	in  io.Writer
	out *json.Decoder
}

type fleet []member

// enlist starts n processes with the same order, and waits until all are ready.
func enlist(t *testing.T, n int, o order) fleet {
	self, err := os.Executable()
	require.NoError(t, err)
	text, err := json.Marshal(o)
	require.NoError(t, err)
	f := make(fleet, n)
	for i := range f {
		cmd := exec.Command(self)
		cmd.Env, cmd.Stderr = append(os.Environ(), orderVariable+"="+string(text)), os.Stderr
		in, err := cmd.StdinPipe()
		require.NoError(t, err)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		launch(t, cmd)
		f[i] = member{cmd, in, json.NewDecoder(out)}
		require.NoError(t, f[i].out.Decode(new(report)))
	}
	return f
}

// begin sets every member to work.
func (f fleet) begin(t *testing.T) time.Time {
	began := time.Now()
	for _, m := range f {
		_, err := m.in.Write([]byte{0})
		require.NoError(t, err)
	}
	return began
}

// An outcome is the sum of the members' reports.
type outcome struct {
	report
	took time.Duration
	// rejoined counts the members that lost the store and had it back.
	rejoined int
}

func (f fleet) await(t *testing.T, began time.Time) (sum outcome) {
	for _, m := range f {
		var r report
		require.NoError(t, m.out.Decode(&r))
		sum.Done, sum.Failed, sum.Lost = sum.Done+r.Done, sum.Failed+r.Failed, sum.Lost+r.Lost
		if sum.took = max(sum.took, r.Ended.Sub(began)); r.Err != "" {
			sum.Err = r.Err
		}
		if r.Regained > 0 {
			sum.rejoined++
		}
	}
	return sum
}

func (f fleet) run(t *testing.T) outcome { return f.await(t, f.begin(t)) }

func (o outcome) String() string {
	return fmt.Sprintf("%d done, %d failed in %.2fs, store lost %d times", o.Done, o.Failed, o.took.Seconds(), o.Lost)
}

func (o outcome) completed(t *testing.T, calls int) {
	t.Helper()
	assert.Zero(t, o.Failed, o.Err)
	assert.Equal(t, calls, o.Done)
}
