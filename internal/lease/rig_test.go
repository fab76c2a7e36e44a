package lease

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// start is the moment at which every rig begins.
const start seconds = 100

var errDown = errors.New("down")

// A rig plays the store, the lock and the line for one share. The test moves its clock and gives every answer.
type rig struct {
	*share
	t       *testing.T
	now     seconds
	waiting int

	steps     []sentStep
	announced []time.Duration

	mu        sync.Mutex // A timer makes the roll calls.
	rollCalls []sentStep
}

type sentStep struct {
	policy.Step
	done func(policy.Tally, error)
}

// play runs a test in a bubble, where no timer fires unless the test sleeps.
func play(t *testing.T, name string, l limiter.Limiter, test func(*testing.T, *rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t, now: start}
			r.share = New(r, r, 0).Share(l, reqkey.DigestOf("limit"), r).(*share)
			test(t, r)
		})
	})
}

func declaredRate(perSecond, burst float64) limiter.Limiter {
	return limiter.NewTokenBucket(perSecond, burst, burst)
}

func reportedQuota() limiter.Limiter { return limiter.NewQuota(measure.Counted) }

func (r *rig) Lock() seconds                     { return r.now }
func (r *rig) Waiting() int                      { return r.waiting }
func (r *rig) Wake()                             {}
func (r *rig) Watch(func(string, time.Duration)) {}

func (r *rig) Unlock(now seconds) {
	for _, call := range r.fleet.Flush(now) {
		call()
	}
}

func (r *rig) Step(s policy.Step, done func(policy.Tally, error)) {
	if s.Key == r.key {
		r.steps = append(r.steps, sentStep{s, done})
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rollCalls = append(r.rollCalls, sentStep{s, done})
}

func (r *rig) rolls() []sentStep {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rollCalls
}

func (r *rig) Pause(_ []string, d time.Duration, _ func(error)) { r.announced = append(r.announced, d) }

// check asks what holds a call that costs 1.
func (r *rig) check() limiter.Hold {
	defer r.Unlock(r.now)
	return r.Check(r.now, &limiter.Demand{Cost: 1})
}

func (r *rig) goes() bool { return r.check().Until <= r.now }

// drain lets calls go until one is held, and counts them.
func (r *rig) drain() (calls int) {
	for ; r.goes(); calls++ {
		require.Less(r.t, calls, 1000)
		r.take()
	}
	return calls
}

func (r *rig) take() *limiter.Claim {
	defer r.Unlock(r.now)
	c := &limiter.Claim{Cost: 1}
	r.Take(r.now, c)
	return c
}

// respond ends a call with a count of a quota of 1,000 an hour.
func (r *rig) respond(c *limiter.Claim, remaining float64) {
	defer r.Unlock(r.now)
	count := &parse.Limit{Quota: 1000, Remaining: remaining, Window: time.Hour, Reset: time.Hour, Precision: time.Second}
	r.Settle(r.now, c, &limiter.Outcome{Sent: r.now, Responded: true, Count: &limiter.Count{Limit: count, Charged: 1, Source: measure.Counted, CountedBy: r.now}})
}

// sent is the newest step.
func (r *rig) sent() policy.Step {
	require.NotEmpty(r.t, r.steps)
	return r.steps[len(r.steps)-1].Step
}

// answer ends the step under way after a time.
func (r *rig) answer(after seconds, t policy.Tally, err error) {
	r.t.Helper()
	require.NotNil(r.t, r.pending, "no step is under way")
	r.now += after
	if t.Epoch == "" {
		t.Epoch = "epoch"
	}
	r.steps[len(r.steps)-1].done(t, err)
}

// connect has one call in line take the first step, which a store that is trip away answers.
func (r *rig) connect(trip seconds, t policy.Tally) {
	r.waiting = max(r.waiting, 1)
	r.check()
	r.answer(trip, t, nil)
}

// lease connects, and has the store grant so much at the next step.
func (r *rig) lease(trip seconds, t policy.Tally, granted float64) {
	r.connect(trip, t)
	r.check()
	t.Granted, t.Held = granted, t.Held+granted
	r.waiting = 0
	r.answer(trip, t, nil)
}

// count has the census hear of so many members, twice.
func (r *rig) count(members int) {
	for range 2 {
		r.fleet.census.counted(r.roster, &policy.Tally{Members: members}, nil)
	}
}
