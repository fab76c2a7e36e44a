package pacer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
)

func TestFourCallsGoAheadToAnUnknownServer(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		var tickets []*Ticket
		for i := range 6 {
			tickets = append(tickets, r.ticket(item(i)))
			hold, err := r.Enter(tickets[i], moment.Now())
			require.NoError(r, err)
			assert.Equal(r, i >= 4, hold != nil)
		}
		r.finish(tickets[0], ok())
		assert.False(r, tickets[5].InLine())
	})
}

func TestWhatTheTableForgets(t *testing.T) {
	assert.Equal(t, 10_000, New(Config{}).cfg.MaxPartitions, "the documented default")
	inRig(t, "idle routes go before those that are held or in use", Config{MaxPartitions: 5}, func(r rig) {
		r.call(as("spent"), ok(count("core", 0, 100)))
		busy := r.send(r.ticket(as("busy")))
		for i := range 50 {
			r.call(as(i), ok())
		}
		assert.Len(r, r.routes, 5)
		assert.Len(r, r.accounts, 5)
		assert.Same(r, busy.route, r.routes[busy.route.key])
		assert.True(r, r.isHeld(as("spent")))
	})
	inRig(t, "the one idle longest goes first", Config{MaxPartitions: 3}, func(r rig) {
		for _, caller := range []string{"first", "second", "third", "first", "fourth"} {
			r.call(as(caller), ok())
		}
		assert.Contains(r, r.accounts, r.ticket(as("first")).Key.Account)
		assert.NotContains(r, r.accounts, r.ticket(as("second")).Key.Account)
	})
	for quotas, all := range map[int]bool{2: true, 8: false} {
		inRig(t, "routes go early if they have many budgets", Config{MaxPartitions: 50}, func(r rig) {
			var limits []parse.Limit
			for i := range quotas {
				limits = append(limits, count(fmt.Sprint(i), 50, 100))
			}
			for i := range 50 {
				r.call(as(i), ok(limits...))
			}
			assert.Equal(r, all, len(r.routes) == 50)
		})
	}
}

func randomOutcome(random *rand.Rand) *Outcome {
	l := count([]string{"", "core"}[random.IntN(2)], random.IntN(10), 10)
	l.Reset, l.Unit = time.Second, []parse.Unit{parse.Requests, parse.Requests, parse.ConcurrentRequests}[random.IntN(3)]
	perResource := ok(l)
	perResource.Report.Scope = parse.PerResource
	outcomes := []*Outcome{
		ok(), ok(l), ok(l), ok(l), perResource, throttled(0), throttled(3 * time.Second), throttled(time.Second, l),
		{Result: limiter.Failed}, {Result: limiter.TimedOut}, {Result: limiter.Inconclusive},
	}
	o := outcomes[random.IntN(len(outcomes))]
	o.Retryable = !o.Success
	return o
}

func TestNothingIsLeftWhenEveryCallHasEnded(t *testing.T) {
	for seed := range uint64(20) {
		inRig(t, fmt.Sprint("seed ", seed), Config{MaxPartitions: 6}, func(r rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			var open []*Ticket
			held := map[*Ticket]bool{}
			end := func(i int) {
				t := open[i]
				open = slices.Delete(open, i, i+1)
				if held[t] {
					r.Abandon(t)
				} else if release := r.finish(t, randomOutcome(random)).Release; release != nil {
					release()
				}
			}
			for range 150 {
				t := r.ticket(fmt.Sprintf("https://%d.test%s/%d?key=%d", random.IntN(2), named(random.IntN(3)), random.IntN(3), random.IntN(2)))
				if random.IntN(2) == 0 {
					t.Deadline = time.Now().Add(time.Duration(random.IntN(3000)) * time.Millisecond)
				}
				if hold, err := r.Enter(t, moment.Now()); err == nil {
					open, held[t] = append(open, t), hold != nil
				}
				for len(open) > random.IntN(20) {
					end(random.IntN(len(open)))
				}
				synctest.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			}
			for len(open) > 0 {
				end(0)
			}
			r.requireNothingLeft()
		})
	}
}

func (r rig) requireNothingLeft() {
	now := r.queue.Lock()
	defer r.queue.Unlock(now)
	for _, route := range r.routes {
		require.Equal(r, []int{0, 0, 0}, []int{route.users, route.inFlight, route.lane.Len()})
		for _, b := range route.budgets(now) {
			require.Zero(r, b.Limiter.State(now).InFlight, b.Limiter.State(now).Kind)
		}
	}
	r.cfg.MaxPartitions = 0
	r.shrink(now)
	require.Equal(r, []int{0, 0, 0, 0}, []int{len(r.routes), len(r.accounts), len(r.origins), len(r.reported)})
	require.Equal(r, []int{0, 0}, []int{r.serverBudgets, len(r.merged)})
}
