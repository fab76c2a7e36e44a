package queue

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// A learnedRate is a bucket whose holds may end at any moment.
type learnedRate struct{ limiter.Limiter }

func (l learnedRate) Check(now seconds, d *limiter.Demand) limiter.Hold {
	h := l.Limiter.Check(now, d)
	h.Unsure = true
	return h
}

func TestOrder(t *testing.T) {
	inRig(t, "by priority, then by arrival, over all lanes", func(r *rig) {
		b := bucket(1, 1)
		x, y := via(b), via(b)
		first, low, a, c := r.offer(x), r.offer(x, priority(policy.Low)), r.offer(y), r.offer(x)
		high := r.offer(y, priority(policy.High))
		assert.Nil(r, first.hold)
		assert.InDelta(r, 2, c.hold.Expected.Seconds(), slack, "a call of lower priority is not ahead")
		r.sleep(5)
		for i, call := range []*caller{first, high, a, c, low} {
			r.assertWent(call, float64(i))
		}
	})
	inRig(t, "a cheap call does not pass a dear one", func(r *rig) {
		b := bucket(1, 5)
		r.offer(via(b), costing(4))
		dear, cheap := r.offer(via(b), costing(5)), r.offer(via(b))
		r.sleep(10)
		r.assertWent(dear, 4)
		r.assertWent(cheap, 5)
	})
	inRig(t, "a call that another budget holds is in nobody's way", func(r *rig) {
		shared, paused := bucket(1, 1), open()
		r.pause(paused, 30)
		held, other := r.offer(via(shared, paused)), r.offer(via(shared))
		r.sleep(31)
		r.assertWent(other, 0)
		r.assertWent(held, 30)
	})
	inRig(t, "a free draw holds nothing", func(r *rig) {
		b := open()
		r.pause(b, 30)
		r.assertWent(r.offer(via(b), drawing(func(d *Draw) { d.Free = true })), 0)
	})
	for failures, want := range map[int]seconds{1: 1, 2: 1, 5: 3} {
		inRig(t, "a retry keeps its place until it has failed a few times", func(r *rig) {
			p := via(bucket(1, 1))
			place := r.offer(p).Place
			r.offerMany(2, p)
			place.Failures = failures
			retry := r.offer(p, func(c *caller) { c.Place = place })
			r.sleep(5)
			r.assertWent(retry, want, "after %d failures", failures)
		})
	}
	inRig(t, "the newest goes first if a learned limit cannot serve all in time", func(r *rig) {
		b, s := r.holding(limiter.Hold{Until: moment.Never, Unsure: true})
		s.each = 1
		calls := r.offerMany(5, via(b), within(2.5))
		s.hold = limiter.Hold{}
		r.locked(func(seconds) { r.q.Wake(b) })
		for i, arrival := range []int{4, 3, 0, 1, 2} {
			assert.Same(r, calls[arrival], r.gone[i])
		}
	})
	inRig(t, "but a call with no deadline is not passed for ever", func(r *rig) {
		p := via(&Budget{Limiter: learnedRate{limiter.NewTokenBucket(1, 1, 1)}, Role: Learned})
		r.offerMany(5, p, within(4))
		patient := r.offer(p)
		for range 300 {
			r.offer(p, within(4))
			r.sleep(0.25)
		}
		assert.InDelta(r, 60, patient.endedAt, 10)
	})
}

func TestRoomIsKeptForACallThatNeedsTwoBudgets(t *testing.T) {
	inRig(t, "two busy rates", func(r *rig) {
		a, b := bucket(1, 1), bucket(1, 1)
		r.offer(via(a))
		r.sleep(0.5)
		r.offer(via(b))
		r.sleep(0.1)
		r.offer(via(a))
		both := r.offer(via(a, b))
		r.offerMany(10, via(a))
		r.offerMany(10, via(b))
		r.sleep(20)
		r.assertWent(both, 2)
	})
	// Here the call's turn comes at a, a second in, while b holds it for longer.
	turnComes := func(r *rig, a, b *Budget, until seconds) (both, later *caller) {
		first := r.offer(via(a))
		both, later = r.offer(via(a, b)), r.offer(via(a))
		r.sleep(0.5)
		b.Limiter.(*stub).hold.Until = r.start + until
		r.sleep(0.5)
		first.settle(limiter.Answered)
		return both, later
	}
	reported := func() *Budget { return &Budget{Limiter: &stub{}, Role: Reported, Unit: parse.Requests} }
	inRig(t, "a later call passes if that delays nobody", func(r *rig) {
		both, later := turnComes(r, bucket(1, 1), reported(), 10)
		r.sleep(20)
		r.assertWent(later, 1)
		r.assertWent(both, 10)
	})
	inRig(t, "a later call passes once the budget has refilled enough for both", func(r *rig) {
		a, b := bucket(1, 2), slots(1)
		r.offer(via(a), costing(2))
		r.offer(via(b))
		both, later := r.offer(via(a, b)), r.offer(via(a))
		r.sleep(100)
		r.assertWent(later, 2)
		assert.True(r, both.InLine())
	})
	inRig(t, "a slot is kept for a while", func(r *rig) {
		both, later := turnComes(r, slots(1), reported(), 20)
		r.sleep(30)
		r.assertWent(both, 20)
		assert.True(r, later.InLine())
	})
	inRig(t, "a slot is not kept for minutes", func(r *rig) {
		_, later := turnComes(r, slots(1), reported(), 300)
		r.assertWent(later, 1)
	})
	inRig(t, "a rate is kept about a minute for a call that waits for an answer", func(r *rig) {
		_, later := turnComes(r, bucket(1, 1), reported(), moment.Never)
		r.sleep(200)
		r.assertWent(later, 61)
	})
	inRig(t, "room is kept a little past the call's time, and no longer", func(r *rig) {
		b := reported()
		_, later := turnComes(r, slots(1), b, 5)
		b.Limiter.(*stub).hold.Until = r.start + 1000
		r.sleep(10)
		assert.InDelta(r, 5.2, later.endedAt, 0.17)
	})
}

func TestRefusals(t *testing.T) {
	// Each call finds three ahead of it at a bucket that gains one a second.
	for name, c := range map[string]struct {
		opt        option
		maxWaiters int
		want       hooks.Reason
	}{
		"time enough":                      {opt: within(4.1)},
		"too little for the line":          {opt: within(3.9), want: hooks.Deadline},
		"a retry's last moment":            {opt: func(c *caller) { c.NotAfter = moment.Now().Add(time.Second) }, want: hooks.MaxElapsed},
		"the longest wait is the server's": {opt: maxWait(2)},
		"a server that is slower":          {opt: maxWait(0.5), want: hooks.MaxWait},
		"no wait":                          {opt: noWait, want: hooks.NoWait},
		"a cost that is never paid":        {opt: costing(2), want: hooks.Permanent},
		"a full line":                      {opt: costing(1), maxWaiters: 3, want: hooks.LineFull},
		"a line with room":                 {opt: costing(1), maxWaiters: 4},
	} {
		inRig(t, name, func(r *rig) {
			r.q.MaxWaiters = c.maxWaiters
			p := via(bucket(1, 1))
			r.offerMany(4, p)
			call := r.offer(p, c.opt)
			r.sleep(5)
			if c.want == "" {
				r.assertWent(call, 4)
			} else {
				r.assertRefused(call, c.want, 0)
			}
		})
	}
	inRig(t, "a call needs time for its answer", func(r *rig) {
		p := via(slots(1))
		p.history.Add(1, 3)
		r.offer(p)
		call := r.offer(p, within(10))
		r.sleep(20)
		r.assertRefused(call, hooks.Deadline, 8)
	})
	inRig(t, "a hold that may end at any moment refuses only when time is up", func(r *rig) {
		b, _ := r.holding(limiter.Hold{Until: 100, Unsure: true})
		call := r.offer(via(b), within(10))
		r.sleep(20)
		r.assertRefused(call, hooks.Deadline, 10)
	})
	inRig(t, "an outage is waited for as long as its limiter says", func(r *rig) {
		b, _ := r.holding(limiter.Hold{Until: 100, Unsure: true, GiveUpAt: 15})
		call, hasty := r.offer(via(b)), r.offer(via(b), maxWait(5))
		r.sleep(20)
		r.assertRefused(call, hooks.ServerDown, 15)
		r.assertRefused(hasty, hooks.MaxWait, 5)
	})
	inRig(t, "an outage holds ten thousand calls", func(r *rig) {
		b, _ := r.holding(limiter.Hold{Until: moment.Never, Reason: hooks.WaitOutage, Unsure: true})
		p := via(b)
		b.waiting[0] = 9_999 // They stand for the calls that came before.
		assert.True(r, r.offer(p).InLine())
		r.assertRefused(r.offer(p), hooks.LineFull, 0)
	})
	inRig(t, "a pause refuses at once those in line that it dooms", func(r *rig) {
		b := bucket(1, 1)
		p := via(b)
		patient, doomed := r.offerMany(3, p)[2], r.offerMany(3, p, within(20))
		r.pause(b, 30)
		for _, call := range doomed {
			r.assertRefused(call, hooks.Deadline, 0)
		}
		assert.True(r, patient.InLine())
	})
	for spent, want := range map[int]hooks.Reason{30: "", 70: hooks.NoWait} {
		inRig(t, "a spare call needs about half the quota to be left", func(r *rig) {
			p := via(bucket(1, 100))
			r.offer(p, costing(float64(spent)))
			assert.Equal(r, want, r.offer(p, spare).cause())
		})
	}
}

func TestBadNewsCostsLittleHoweverOftenItComes(t *testing.T) {
	inRig(t, "", func(r *rig) {
		const calls, news = 50, 100
		b, s := r.holding(limiter.Hold{Until: moment.Never})
		r.offerMany(calls, via(b))
		s.checks = 0
		for range news {
			r.locked(func(seconds) { r.q.Revise(b) })
		}
		assert.InDelta(r, 6*calls, s.checks-news, 4*calls, "each call is looked at again a few times")
	})
}

func TestPrecautionYields(t *testing.T) {
	inRig(t, "", func(r *rig) {
		r.q.MaxWaiters = 1
		b, _ := r.holding(limiter.Hold{Until: moment.Never, Unsure: true, YieldsAfter: 0.25})
		p := via(b)
		patient, timed, hasty := r.offer(p), r.offer(p, within(8)), r.offer(p, noWait)
		r.sleep(10)
		r.assertWent(timed, 2)
		r.assertWent(hasty, 0)
		assert.True(r, patient.InLine())
	})
}

func TestObserveOnlyHoldsNothing(t *testing.T) {
	inRig(t, "", func(r *rig) {
		r.q.ObserveOnly = true
		call := r.offerMany(2, via(bucket(1, 1)), noWait)[1]
		r.assertWent(call, 0)
		assert.True(r, call.hold.Observed)
		assert.InDelta(r, 1, call.hold.Expected.Seconds(), slack)
	})
}

func TestPause(t *testing.T) {
	inRig(t, "does not yield because a longer hold would", func(r *rig) {
		b, _ := r.holding(limiter.Hold{Until: 1000, YieldsAfter: 0.1})
		r.locked(func(now seconds) { r.q.Pause(b, now, now, now+50) })
		r.assertRefused(r.offer(via(b), noWait), hooks.NoWait, 0)
	})
	inRig(t, "", func(r *rig) {
		b := open()
		r.pause(b, 30)
		call := r.offer(via(b))
		least, _ := call.NextWait(r.start)
		assert.Equal(r, 30*time.Second, least)
		r.sleep(1)
		r.locked(func(now seconds) { r.q.Pause(b, r.start, now, now+1) })
		r.sleep(4)
		assert.True(r, call.InLine(), "a call that was on its way cannot shorten it")
		r.pause(b, 2)
		r.sleep(4)
		r.assertWent(call, 7, "one that left since can")
	})
}

func TestLeavingTheLine(t *testing.T) {
	inRig(t, "a withdrawn call gives its turn to the next", func(r *rig) {
		calls := r.offerMany(3, via(bucket(1, 1)))
		assert.False(r, calls[1].withdraw())
		r.sleep(2)
		r.assertWent(calls[2], 1)
		assert.True(r, calls[2].withdraw(), "its turn had come, so it must be settled")
	})
	inRig(t, "await", func(r *rig) {
		p := via(bucket(1, 1))
		calls := r.offerMany(3, p)
		last, left, err := r.q.Await(r.Context(), &calls[1].Ticket, nil, nil)
		require.NoError(r, err)
		assert.True(r, left)
		assert.Equal(r, hooks.WaitDeclared, last.Reason)

		cancel := make(chan struct{})
		close(cancel)
		_, left, err = r.q.Await(r.Context(), &calls[2].Ticket, cancel, nil)
		require.ErrorIs(r, err, context.Canceled)
		assert.False(r, left)

		r.locked(func(now seconds) { r.q.Reroute(&p.lane, now) })
		_, _, err = r.q.Await(r.Context(), &calls[2].Ticket, nil, nil)
		assert.ErrorIs(r, err, ErrRerouted)
	})
	for length, want := range map[seconds]int{50: 0, 70: 1} {
		inRig(t, "one call hears of a hold of over a minute", func(r *rig) {
			b, told := open(), 0
			r.pause(b, length)
			for _, c := range r.offerMany(3, via(b)) {
				_, _, err := r.q.Await(r.Context(), &c.Ticket, nil, func(Hold) { told++ })
				require.NoError(r, err)
			}
			assert.Equal(r, want, told)
		})
	}
}

func TestFlushRunsItsFunctionsOutsideTheLock(t *testing.T) {
	var q Queue
	free := false
	q.Flush = func(seconds) []func() { return []func(){func() { free = q.mu.TryLock() }} }
	q.Unlock(q.Lock())
	assert.True(t, free)
}

func TestTimeNeverRunsBackwards(t *testing.T) {
	var q Queue
	at := moment.Now()
	first := q.LockAt(at)
	q.Unlock(first)
	assert.Positive(t, first)
	assert.Equal(t, first, q.LockAt(at.Add(-time.Hour)))
	assert.Equal(t, at, q.InstantOf(first))
}

func TestChildHasAnIDOfItsOwn(t *testing.T) {
	var q Queue
	parent, child := open(), open()
	id := q.Snapshot(parent, 1).ID
	child.Label = parent.Child("part")
	assert.NotEqual(t, id, q.Snapshot(child, 1).ID)
}

func TestPrintable(t *testing.T) {
	assert.Equal(t, "a?[31m??é b", Printable("a\x1b[31m\r\né b"))
	assert.Equal(t, strings.Repeat("é", 64), Printable(strings.Repeat("é", 1000)))
}
