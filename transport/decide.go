package transport

import (
	"math"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/retry"
)

// elapsedMargin is how far the default time for attempts exceeds the longest wait.
const elapsedMargin = 5 * time.Minute

// decide returns the delay before the next attempt, or the reason why there is none. It leaves the
// response untouched, so that giving up loses nothing.
func (a *attempts) decide(resp *http.Response, err error) (time.Duration, hooks.Reason) {
	c := a.c
	switch {
	case !c.Retryable():
		return 0, hooks.Permanent
	case !a.idempotent && !a.turnedAway():
		return 0, hooks.Unsafe
	case c.Attempt >= a.limit:
		return 0, hooks.MaxAttempts
	case !a.replayable():
		return 0, hooks.NotReplayable
	case c.Overrides.NoWait:
		return 0, hooks.NoWait
	}
	if resp != nil {
		resp = body.Head(resp)
	}
	delay, reason := a.fit(retry.Delay(a.cfg.Backoff, c.Describe(a.template, resp, err), c.Class))
	if reason == "" && c.Class != retry.Throttled && !a.reserve.Withdraw(a.template.URL, c.Now) {
		return 0, hooks.RetryBudget
	}
	return delay, reason
}

// fit holds a delay to the call's bounds on time. Only the part above least is ours to give up.
func (a *attempts) fit(delay, least time.Duration) (time.Duration, hooks.Reason) {
	c := a.c
	needed, maxWait := max(least, c.NextWait), c.MaxWait(a.cfg)
	if needed > maxWait || maxWait == 0 && delay > 0 {
		return 0, hooks.MaxWait
	}
	delay = min(delay, maxWait)

	maxElapsed := a.cfg.MaxElapsed
	if maxElapsed == 0 {
		maxElapsed = min(maxWait, math.MaxInt64/2) + elapsedMargin
	}
	c.Latest = a.first.Add(maxElapsed)
	room, reason := c.Latest.Sub(c.Now), hooks.MaxElapsed
	if deadline, ok := a.template.Context().Deadline(); ok && deadline.Before(c.Latest) {
		room, reason = deadline.Sub(c.Now), hooks.Deadline
	}
	switch {
	case max(delay, needed) < room:
		return delay, ""
	case least > 0 && needed < room:
		return least, ""
	default:
		return 0, reason
	}
}
