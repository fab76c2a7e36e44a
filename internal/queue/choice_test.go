package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

// A chooser is a call with a way along each of some paths.
type chooser struct {
	Choice
	rig     *rig
	callers []*caller
	hold    *Hold
	err     error
}

func (r *rig) newChooser(paths []*path, opts ...option) *chooser {
	c := &chooser{rig: r}
	for _, p := range paths {
		call := r.newCaller(p, opts...)
		c.callers = append(c.callers, call)
		c.Ways = append(c.Ways, &Way{Ticket: &call.Ticket, Gate: open(), Deferral: NewDeferral(Label{})})
	}
	return c
}

func (c *chooser) offer() *chooser {
	c.rig.locked(func(now seconds) { c.hold, c.err = c.rig.q.OfferChoice(&c.Choice, now) })
	return c
}

// assertWent checks that the call went by one way, and that each of the others was dismissed once.
func (c *chooser) assertWent(way int, at seconds) {
	c.rig.Helper()
	for i, call := range c.callers {
		if i == way {
			c.rig.assertWent(call, at)
		} else {
			assert.Equal(c.rig, []int{0, 1}, []int{call.departed, call.dismissed}, "way %d", i)
		}
	}
}

func (r *rig) pausedFor(lengths ...seconds) (paths []*path) {
	for _, length := range lengths {
		b := open()
		r.pause(b, length)
		paths = append(paths, via(b))
	}
	return paths
}

func TestChoice(t *testing.T) {
	inRig(t, "takes the lowest rank, and in it the least load", func(r *rig) {
		c := r.newChooser(r.pausedFor(0, 0, 0))
		c.Ways[0].Rank, c.Ways[1].Load, c.Ways[2].Load = 1, 5, 4
		c.offer().assertWent(2, 0)
	})
	inRig(t, "takes the way that is ready first", func(r *rig) {
		c := r.newChooser(r.pausedFor(30, 5, 10), within(8)).offer()
		require.NoError(r, c.Await(r.Context(), nil, nil))
		r.locked(func(now seconds) {
			_, err := c.Leave(now)
			assert.NoError(r, err)
		})
		c.assertWent(1, 5)
		assert.Same(r, &c.callers[1].Ticket, c.Taken().Ticket)
	})
	inRig(t, "is refused only when no way would do", func(r *rig) {
		c := r.newChooser(r.pausedFor(30, 10), within(8)).offer()
		require.Error(r, c.err)
		assert.Equal(r, []int{1, 1}, []int{c.callers[0].dismissed, c.callers[1].dismissed})
	})
	inRig(t, "drops a way that could never pay", func(r *rig) {
		r.newChooser([]*path{via(bucket(1, 1)), via(bucket(1, 5))}, costing(3)).offer().assertWent(1, 0)
	})
	inRig(t, "shares the line ahead among its ways", func(r *rig) {
		paths := []*path{via(bucket(1, 1)), via(bucket(3, 1))}
		for range 21 {
			r.newChooser(paths).offer()
		}
		assert.Error(r, r.newChooser(paths, within(4)).offer().err)
		last := r.newChooser(paths, within(6)).offer()
		require.NoError(r, last.err)
		assert.InDelta(r, 5, last.hold.Expected.Seconds(), 0.4)
		r.sleep(5.5)
		assert.Len(r, r.gone, 22)
	})
	inRig(t, "tests a guess only when no other way has hope", func(r *rig) {
		paths := r.pausedFor(30, 5)
		paths[0].budgets[0].Pause.Guess = true
		patient, urgent := r.newChooser(paths, within(8)).offer(), r.newChooser(paths, within(3)).offer()
		r.sleep(10)
		urgent.assertWent(0, 0)
		patient.assertWent(1, 5)
	})
	inRig(t, "or when that hope fails", func(r *rig) {
		paths := r.pausedFor(30, 5)
		paths[0].budgets[0].Pause.Guess = true
		c := r.newChooser(paths, within(8)).offer()
		r.sleep(2)
		r.pause(paths[1].budgets[0], 60)
		r.sleep(1)
		c.assertWent(0, 2)
	})
	inRig(t, "rests a way for this call alone", func(r *rig) {
		paths := r.pausedFor(0, 30)
		c := r.newChooser(paths)
		c.Ways[0].NotBefore = moment.Now().Add(3 * time.Second)
		c.offer()
		r.newChooser(paths).offer().assertWent(0, 0)
		r.sleep(5)
		c.assertWent(0, 3)
	})
	inRig(t, "does not count on a way that is set aside", func(r *rig) {
		c := r.newChooser(r.pausedFor(0, 30), within(8))
		gate, s := r.holding(limiter.Hold{Until: moment.Never, Unsure: true})
		c.Ways[0].Gate, s.alert = gate, limiter.Blocking
		assert.Error(r, c.offer().err)
	})
	inRig(t, "takes a standby soon after the first way proves to have no room", func(r *rig) {
		b, s := r.holding(limiter.Hold{Until: moment.Never, Reason: hooks.WaitLearning, Unsure: true})
		c := r.newChooser([]*path{via(b), via(open())})
		c.Ways[1].Rank = 1
		c.offer()
		r.sleep(1.01)
		assert.Empty(r, r.gone)
		assert.Less(r, s.checks, 100, "it does not spin meanwhile")
		r.locked(func(now seconds) { s.hold = limiter.Hold{Until: now + 100, Reason: hooks.WaitQuota} })
		r.sleep(0.2)
		assert.Equal(r, 1, c.callers[1].departed)
	})
}

func TestTimeFor(t *testing.T) {
	timeFor := func(r *rig, calls int, paths ...*path) (seconds, bool) {
		var tickets []*Ticket
		for _, p := range paths {
			c := r.newCaller(p)
			c.Predict(r.start)
			tickets = append(tickets, &c.Ticket)
		}
		d, known := TimeFor(tickets, calls, r.start)
		return d.Seconds(), known
	}
	inRig(t, "adds up the rates of the ways, behind the calls in line", func(r *rig) {
		slow, fast := via(bucket(1, 1)), via(bucket(9, 1))
		r.offerMany(101, slow)
		took, known := timeFor(r, 900, slow, fast)
		assert.True(r, known)
		assert.InDelta(r, 100, took, 1)
	})
	inRig(t, "counts rounds of slots", func(r *rig) {
		p := via(slots(5))
		p.history.Add(1, 3)
		took, _ := timeFor(r, 50, p)
		assert.InDelta(r, 20, took, slack)
	})
	inRig(t, "is not known before the first answer", func(r *rig) {
		_, known := timeFor(r, 5, via(&Budget{Limiter: limiter.NewSlowStart(4), Role: SlowStart}))
		assert.False(r, known)
	})
}
