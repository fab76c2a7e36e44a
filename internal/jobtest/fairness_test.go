package jobtest

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

func TestCallThatNeedsTwoBusyBudgets(t *testing.T) {
	t.Parallel()
	writes := policy.Limit{Method: http.MethodPut, Rate: 3, Per: 2 * second}
	getsItsTurn := func(t *testing.T, c client) {
		keepCalling(t, c, 3, Request("PUT /notes"))
		time.Sleep(3217 * ms)
		keepCalling(t, c, 5, Request("/files/index"))
		time.Sleep(10 * second)
		for range 3 {
			assert.Less(t, succeed(t, c.start(2, Request("PUT /files/index"))()), 20*second)
		}
	}
	for name, files := range map[string]policy.Limit{
		"two rates":         {Path: "/files", Rate: 1},
		"a rate and a slot": {Path: "/files", Concurrency: 1},
	} {
		bubble(t, name, func(t *testing.T) {
			c, _ := serveFlaky(t, 700*ms, nil, Declare(writes), Declare(files))
			getsItsTurn(t, c)
		})
	}
	bubble(t, "one declared and one reported", func(t *testing.T) {
		c, _ := serve(t, WithLatency(40*ms, 0, Limits(ietf, Named("files", Window(4, 3*second), "/files/"))), Declare(writes))
		getsItsTurn(t, c)
	})
}

func TestCallsAheadAreJudgedByTheirOwnCosts(t *testing.T) {
	t.Parallel()
	req := Request("/complete")
	busy := func(t *testing.T, workers int, cost float64) client {
		c, _ := serveFlaky(t, 30*ms, nil, Declare(policy.Limit{Unit: parse.Tokens, Rate: 100, Burst: 2000}))
		c.goes(1, tokens(2000, req))
		keepCalling(t, c, workers, tokens(cost, req))
		time.Sleep(5 * second)
		return c
	}
	bubble(t, "a dear call behind cheap ones goes in time", func(t *testing.T) {
		c := busy(t, 20, 25)
		c.waits(15*second, 21*second, within(t, 30*second, tokens(1500, req)))
	})
	bubble(t, "a cheap call behind dear ones is refused at once", func(t *testing.T) {
		c := busy(t, 6, 1000)
		refusal := c.refuses(hooks.Deadline, within(t, 30*second, tokens(1, req)))
		between(t, 45*second, 65*second, refusal.Wait)
	})
}

func TestOpenBodyKeepsItsSlotThroughEvictions(t *testing.T) {
	t.Parallel()
	for name, other := range map[string]shape{
		"of credentials": func(i int) *http.Request { return Request("/feed", Bearer(Word(i))) },
		"of hosts":       func(i int) *http.Request { return Request(fmt.Sprintf("https://%s.test/feed", Word(i))) },
	} {
		bubble(t, name, func(t *testing.T) {
			c := newClient(t, fake.Answer(200), headroom.WithMaxPartitions(4), Declare(policy.Limit{Concurrency: 2, PerPartition: true}))
			mine := Request("/feed", Bearer("mine"))
			first, err := c.RoundTrip(mine)
			require.NoError(t, err)
			second, err := c.RoundTrip(mine)
			require.NoError(t, err)
			defer second.Body.Close()

			time.Sleep(3 * time.Hour)
			require.Zero(t, runBatch(c, 60, 3, other).lost)
			c.holds(mine)
			require.NoError(t, first.Body.Close())
			c.goes(1, mine)
		})
	}
}
