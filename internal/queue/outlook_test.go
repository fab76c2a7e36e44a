package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

func TestPauseAndTheLimitersOwnHold(t *testing.T) {
	pause := Pause{Until: 10, Guess: true}
	for name, c := range map[string]struct{ limiter, want limiter.Hold }{
		"none":          {limiter.Hold{}, limiter.Hold{Until: 10, Reason: hooks.WaitPaused, Guess: true}},
		"a shorter one": {limiter.Hold{Until: 5}, limiter.Hold{Until: 10, Reason: hooks.WaitPaused}},
		"a longer one":  {limiter.Hold{Until: 20, Reason: hooks.WaitQuota, Unsure: true}, limiter.Hold{Until: 20, Reason: hooks.WaitQuota}},
	} {
		pause.addTo(&c.limiter, 1)
		assert.Equal(t, c.want, c.limiter, name)
	}
	inRig(t, "a snapshot shows its end", func(r *rig) {
		b := bucket(1, 1)
		r.pause(b, 7)
		r.locked(func(now seconds) { assert.Equal(r, 7*time.Second, time.Until(r.q.Snapshot(b, now).PausedUntil)) })
	})
}

func TestRefusalsForWantOfTimeShowABatch(t *testing.T) {
	for serving, held := range map[bool]bool{false: true, true: false} {
		inRig(t, "", func(r *rig) {
			b := bucket(1, 1)
			r.pause(b, 1000)
			p := via(b)
			r.offerMany(refusalBurst, p, within(100), func(c *caller) { c.Serving = serving })
			assert.Equal(r, held, r.offer(p, within(100)).InLine())
			r.sleep(130)
			assert.Equal(r, held, r.offer(p, within(100)).InLine(), "it is remembered from the end of its last call")
			r.sleep(100)
		})
	}
}

func TestRetryIsNotRefusedForTheCallsThatCameAfterIt(t *testing.T) {
	inRig(t, "", func(r *rig) {
		p := via(bucket(1, 1))
		first := r.offer(p)
		r.offerMany(10, p)
		retry := r.offer(p, within(3), func(c *caller) { c.Place = first.Place })
		r.sleep(20)
		r.assertWent(retry, 1)
	})
}

func TestWaitThatGrowsRefusesOnlyThoseAtTheBack(t *testing.T) {
	inRig(t, "", func(r *rig) {
		b := bucket(1, 1)
		calls := r.offerMany(6, via(b), within(10.5))
		r.locked(func(now seconds) {
			b.Limiter.(*limiter.TokenBucket).Resize(now, 0.25, 1, 1)
			r.q.Revise(b)
		})
		r.sleep(11)
		r.assertWent(calls[2], 8)
		r.assertRefused(calls[3], hooks.Deadline, 0)
	})
}

func TestCallFollowsItsOwnerToAnotherLane(t *testing.T) {
	inRig(t, "", func(r *rig) {
		slow, quick := bucket(1, 1), bucket(1, 1)
		r.pause(slow, 100)
		r.pause(quick, 5)
		old := via(slow)
		c := r.offer(old)
		r.locked(func(now seconds) {
			c.path = via(quick)
			r.q.Reconsider(&old.lane, now)
		})
		assert.Equal(r, []int{0, 1}, []int{old.lane.Len(), c.path.lane.Len()})
		r.sleep(6)
		r.assertWent(c, 5)
	})
}

func TestNextWaitCountsOnlyBudgetsThatAreSureToHoldTheRetry(t *testing.T) {
	for name, c := range map[string]struct {
		adjust func(*Draw)
		want   time.Duration
	}{
		"its own":   {func(*Draw) {}, 9 * time.Second},
		"a guess":   {func(d *Draw) { d.Assumed = true }, 0},
		"it's free": {func(d *Draw) { d.Free = true }, 0},
	} {
		inRig(t, name, func(r *rig) {
			b := bucket(1, 1)
			r.pause(b, 9)
			r.locked(func(now seconds) {
				least, _ := r.newCaller(via(b), drawing(c.adjust)).NextWait(now)
				assert.Equal(r, c.want, least)
			})
		})
	}
}

func TestCallForAnOverloadedServerKeepsTimeForASlowAnswer(t *testing.T) {
	ticket := Ticket{History: new(limiter.History)}
	ticket.History.Add(1, 2)
	assert.InDelta(t, 1, ticket.timeNeeded(&Budget{Role: Reported}), 0)
	assert.Greater(t, ticket.timeNeeded(&Budget{Role: Learned}), 1.2)
}

func TestTimeForCalls(t *testing.T) {
	inRig(t, "", func(r *rig) {
		p := via(bucket(1, 1))
		timeFor := func(calls int) (d time.Duration) {
			r.locked(func(now seconds) {
				c := r.newCaller(p)
				c.Predict(now)
				d, _ = TimeFor([]*Ticket{&c.Ticket}, calls, now)
			})
			return d
		}
		p.history.Add(1, 1.5)
		assert.Zero(r, timeFor(0))
		r.offer(p)
		r.offerMany(4, via(p.budgets...))
		assert.InDelta(r, 4+3+0.5, moment.Of(timeFor(3)), slack, "behind another lane, and until the last answer")
		r.sleep(5)
	})
}
