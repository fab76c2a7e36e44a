package transport

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/retry"
)

const (
	// elapsedMargin is how far the default time for attempts exceeds the longest wait.
	elapsedMargin = 5 * time.Minute
	// mostSends bounds the requests of a call, free attempts included, unless the user allows more.
	mostSends = 20
	// blindThrottling is how long throttles are free if the server answers other URLs meanwhile. It outlasts
	// a spent quota for the minute. The same goes for those that name no time from a server that has never
	// answered, counted from its first. Later calls to it get leastBlindThrottling.
	blindThrottling      = 90 * time.Second
	leastBlindThrottling = 15 * time.Second
	// aloneAttempts is the number of attempts that must have failed beside such answers. Under a limit one may by chance.
	aloneAttempts = 3
	// The longest that a retry waits for the retry budget, which is as long as for a server that is down.
	longestBudgetWait = 2 * time.Minute
	servingBudgetWait = 15 * time.Second

	// The default backoff.
	backoffBase  = time.Second
	backoffLimit = 30 * time.Second
	// While the pacer holds calls back, a call's own delay grows by these factors with each failure. They
	// make mostSends span the longest outage that a call waits for, and the default longest wait.
	outageGrowth   = 1.25
	throttleGrowth = 1.5
)

// decide returns the delay before the next attempt, or the reason why there is none. It leaves the
// response untouched, so that giving up loses nothing.
func (l *retryLoop) decide(resp *http.Response, err error) (time.Duration, hooks.Reason) {
	a := l.last
	if l.isFree() {
		l.free++
	}
	if a.Alone {
		l.alone++
	}
	switch {
	case !a.Retryable():
		return 0, hooks.Permanent
	case !l.idempotent && !a.TurnedAway():
		return 0, hooks.Unsafe
	case a.Number-l.free >= l.limit, a.Number >= max(l.limit, mostSends):
		return 0, hooks.MaxAttempts
	case !l.replayable():
		return 0, hooks.NotReplayable
	case a.Overrides.NoWait && !a.Pool.Untried:
		return 0, hooks.NoWait
	}
	if resp != nil {
		resp = body.Head(resp)
	}
	delay, least := retry.Delay(l.backoff(), a.Describe(l.template, resp, err), a.Class)
	if a.Pool.Shared {
		return l.failOver(delay)
	}
	if a.ForSlot && a.Report.RetryAfter == 0 && a.Report.DefaultPause == 0 && l.cfg.Backoff == nil && a.Number < l.limit {
		delay, least = 0, 0
	}
	patience, reason := l.patience()
	if max(least, a.NextWait) > patience && patience < a.MaxWait(l.cfg) || patience <= 0 {
		return 0, reason
	}
	delay = min(delay, patience)
	if a.Excused && !l.limitChosen && a.Number == mostSends-1 && (a.Report.RetryAfter == 0 || a.Class != retry.Throttled) {
		// The last send is kept for the last moment. But a quota that has broken its word so often will not come back.
		delay = max(delay, min(patience, a.MaxWait(l.cfg)))
	}
	delay, reason = l.fit(delay, least)
	if reason != "" || a.Class == retry.Throttled || a.Excused || a.Noise {
		return delay, reason
	}
	return l.drawOnBudget(delay)
}

// isFree reports whether the last attempt leaves the call's attempts as they were. A throttle or a
// probe of a sick server says nothing against the call, and nor does one member of a pool.
func (l *retryLoop) isFree() bool {
	a := l.last
	return !l.limitChosen && (a.Class == retry.Throttled || a.Excused && a.Answered || a.Pool.Untried)
}

// patience is how much longer the call keeps trying a server that turns it away, and why it then stops.
func (l *retryLoop) patience() (time.Duration, hooks.Reason) {
	a := l.last
	patience, reason := time.Duration(math.MaxInt64), hooks.ServerDown
	if !a.GiveUpAt.IsZero() {
		patience = a.GiveUpAt.Sub(a.Now)
	}
	if a.Class != retry.Throttled || a.Number < l.limit {
		return patience, reason
	}
	// Only free attempts are left.
	longest := a.MaxWait(l.cfg)
	switch {
	case l.alone >= aloneAttempts:
		longest = min(longest, blindThrottling)
	case a.Report.RetryAfter > 0 || a.NextWait > 0:
	case !a.Answered:
		spent := l.first.Sub(cmp.Or(a.FirstCall, l.first))
		longest = min(longest, max(blindThrottling-spent, leastBlindThrottling))
	}
	if left := longest - a.Now.Sub(l.first); left < patience {
		return left, hooks.MaxWait
	}
	return patience, reason
}

// backoff returns the user's backoff, or else the default for the last attempt. One that the pacer
// excused is soon back in line, where the pacer times it: a call that slept on would miss the recovery.
func (l *retryLoop) backoff() retry.Backoff {
	a := l.last
	switch {
	case l.cfg.Backoff != nil:
		return l.cfg.Backoff
	case a.Excused && a.Class == retry.Throttled:
		return l.grown(throttleGrowth)
	case a.Excused && a.Answered:
		// A long delay after some short ones would miss a recovery by more than its growth allows for.
		jittered, longest := l.grown(outageGrowth), backoffBase+time.Duration((outageGrowth-1)*float64(a.Now.Sub(l.first)))
		return func(failed retry.Attempt) time.Duration { return min(jittered(failed), longest) }
	default:
		usual, excused := retry.FullJitter(backoffBase, backoffLimit), l.excused
		return func(failed retry.Attempt) time.Duration {
			failed.Number -= excused
			return usual(failed)
		}
	}
}

// grown counts an excused attempt, and returns a backoff that has grown by a factor for each one before.
func (l *retryLoop) grown(growth float64) retry.Backoff {
	ceiling := time.Duration(float64(backoffBase) * math.Pow(growth, float64(min(l.excused, mostSends))))
	l.excused++
	return retry.EqualJitter(ceiling, ceiling)
}

// drawOnBudget takes a retry from the origin's budget, and lengthens its delay until there is one.
func (l *retryLoop) drawOnBudget(delay time.Duration) (time.Duration, hooks.Reason) {
	a := l.last
	longest := longestBudgetWait
	if a.Serving {
		longest = servingBudgetWait
	}
	room, _ := l.room()
	wait, ok := l.reserve.Withdraw(l.template.URL, a.Now, max(delay, min(longest, room, a.MaxWait(l.cfg))))
	if !ok {
		return 0, hooks.RetryBudget
	}
	return max(delay, wait), ""
}

// room is the time that is left for another attempt to begin, and the bound that ends it.
func (l *retryLoop) room() (time.Duration, hooks.Reason) {
	a := l.last
	if deadline, ok := l.template.Context().Deadline(); ok && time.Until(deadline) < a.Latest.Sub(a.Now) {
		return time.Until(deadline), hooks.Deadline
	}
	return a.Latest.Sub(a.Now), hooks.MaxElapsed
}

// fit holds a delay to the call's bounds on time. Only the part above least is ours to give up.
func (l *retryLoop) fit(delay, least time.Duration) (time.Duration, hooks.Reason) {
	a := l.last
	needed, maxWait := max(least, a.NextWait), a.MaxWait(l.cfg)
	if needed > maxWait || maxWait == 0 && delay > 0 {
		return 0, hooks.MaxWait
	}
	delay = min(delay, maxWait)

	maxElapsed := l.cfg.MaxElapsed
	if maxElapsed == 0 {
		maxElapsed = min(maxWait, math.MaxInt64/2) + elapsedMargin
	}
	a.Latest = l.first.Add(maxElapsed)
	room, reason := l.room()
	switch {
	case max(delay, needed) < room:
		return delay, ""
	case least > 0 && needed < room:
		return least, ""
	default:
		return 0, reason
	}
}
