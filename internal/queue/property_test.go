package queue

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/policy"
)

const pathsOfAKind = 4

// A mob makes calls at random along paths that cross.
type mob struct {
	*rig
	random  *rand.Rand
	budgets []*Budget
	// paths holds those of plain calls, and then those of choices, which may draw on a deferral too.
	paths []*path
	// calls has the callers of each call, of which a choice has several.
	calls     [][]*caller
	withdrawn map[*caller]bool
	settled   int
}

func newMob(r *rig, seed uint64) *mob {
	m := &mob{rig: r, random: rand.New(rand.NewPCG(seed, 0)), withdrawn: map[*caller]bool{}}
	m.budgets = []*Budget{bucket(2, 3), bucket(5, 3), slots(1), slots(3), open(), open()}
	m.budgets[5].Pause.Guess = true
	for range 2 * pathsOfAKind {
		p := via()
		for _, i := range m.random.Perm(len(m.budgets))[:1+m.random.IntN(3)] {
			p.budgets = append(p.budgets, m.budgets[i])
		}
		m.paths = append(m.paths, p)
	}
	return m
}

func (m *mob) step() {
	opts := []option{priority(policy.Low + policy.Priority(m.random.IntN(3))), costing(float64(1 + m.random.IntN(3)))}
	if m.random.IntN(3) == 0 {
		opts = append(opts, within(10*m.random.Float64()))
	}
	path := m.random.IntN(pathsOfAKind)
	switch n := m.random.IntN(20); {
	case n < 8:
		m.calls = append(m.calls, []*caller{m.offer(m.paths[path], opts...)})
	case n < 11:
		c := m.newChooser(m.paths[pathsOfAKind:][path/2:path/2+2+path%2], opts...)
		c.Ways[1].Rank = m.random.IntN(2)
		m.calls = append(m.calls, c.offer().callers)
	case n < 12:
		m.pause(m.budgets[m.random.IntN(len(m.budgets))], 3*m.random.Float64())
	case n < 13 && len(m.calls) > 0:
		if c := m.calls[m.random.IntN(len(m.calls))][0]; c.InLine() {
			m.withdrawn[c] = !c.withdraw()
		}
	case n < 17:
		m.settleOne()
	default:
		m.sleep(m.random.Float64())
	}
}

func (m *mob) settleOne() bool {
	if m.settled == len(m.gone) {
		return false
	}
	m.settled++
	m.gone[m.settled-1].settle(limiter.Answered)
	return true
}

// requireNoLostWakeUp checks that the first call of each line has not been free to go for a while.
func (m *mob) requireNoLostWakeUp() {
	m.locked(func(now seconds) {
		for i, b := range m.budgets {
			if len(b.lanes) == 0 {
				continue
			}
			first := b.lanes[0].waiters[0].ticket
			if first.obstacle(now-recheckGap-slack) == nil && first.obstacle(now) == nil {
				require.Fail(m, "a call could have gone", "at budget %d", i)
			}
		}
	})
}

func TestNoCallIsLostStarvedOrPassed(t *testing.T) {
	for seed := range uint64(40) {
		inRig(t, fmt.Sprint("seed ", seed), func(r *rig) {
			m := newMob(r, seed)
			for range 120 {
				m.step()
				m.requireNoLostWakeUp()
			}
			// The slowest budget needs under two minutes for all the calls.
			for range 120 {
				for m.settleOne() {
				}
				m.sleep(1)
			}
			m.requireAllEnded()
			m.requireOrder()
			m.requireEmpty()
		})
	}
}

func (m *mob) requireAllEnded() {
	for i, call := range m.calls {
		went := 0
		for _, c := range call {
			require.Equal(m, 1, c.departed+c.dismissed, "call %d ends once", i)
			went += c.departed
		}
		first := call[0]
		require.LessOrEqual(m, went, 1, "call %d", i)
		if first.Deadline.IsZero() {
			require.Equal(m, m.withdrawn[first], went == 0, "call %d had all the time that it needed", i)
		} else {
			require.LessOrEqual(m, m.start+first.endedAt, first.Place.Deadline+slack, "call %d", i)
		}
	}
}

// requireOrder checks that the plain calls of one path and priority went in the order that they came, probes apart.
func (m *mob) requireOrder() {
	type class struct {
		*path
		policy.Priority
	}
	last := map[class]int64{}
	for _, c := range m.gone {
		if c.way == nil && c.DrawOn(m.budgets[5]) == nil {
			require.Greater(m, c.Place.order, last[class{c.path, c.Priority}])
			last[class{c.path, c.Priority}] = c.Place.order
		}
	}
}

func (m *mob) requireEmpty() {
	require.Zero(m, m.q.waiting)
	require.Zero(m, m.q.reviews)
	for _, b := range m.budgets {
		require.Empty(m, b.lanes)
		require.Zero(m, b.waiting)
		require.Zero(m, b.queued)
		require.Zero(m, b.probes.inFlight)
		require.Zero(m, b.Limiter.State(m.q.latest).InFlight)
		require.Nil(m, b.keptFor)
		require.Nil(m, b.alarm.timer)
	}
	for _, p := range m.paths {
		require.Zero(m, p.lane.waiting)
		require.Nil(m, p.lane.heldBy)
	}
}
