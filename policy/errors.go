package policy

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/hooks"
)

// A WaitError refuses a call rather than let it wait. The call was not sent. When the context's
// deadline is the cause, it matches [context.DeadlineExceeded] and Timeout reports true.
type WaitError struct {
	// Cause is [hooks.Deadline], [hooks.MaxWait], [hooks.MaxElapsed], [hooks.LineFull] or
	// [hooks.NoWait], or else [hooks.Permanent] for a call that costs more than a declared limit
	// will ever hold.
	Cause hooks.Reason
	// Budget is the budget that could not pay.
	Budget hooks.Budget
	// Wait is the least that the call would have waited. It is zero if that hung on another's answer.
	Wait time.Duration
	// RetryAt is the time to come back.
	RetryAt time.Time
}

func (e *WaitError) Error() string {
	held := fmt.Sprintf("headroom: not sent: budget %s of %q", e.Budget.ID, e.Budget.Host)
	if e.Cause == hooks.Permanent {
		return fmt.Sprintf("%s holds %g %s in all, less than the call costs; raise it with WithLimit", held, e.Budget.Quota, e.Budget.Unit)
	}
	if e.Wait > 0 {
		held += fmt.Sprintf(" has no room for %v, until %s", e.Wait.Round(time.Millisecond), e.RetryAt.UTC().Format(time.RFC3339))
	} else {
		held += " has no room now"
	}
	switch e.Cause {
	case hooks.Deadline:
		return held + "; the context's deadline leaves too little time"
	case hooks.MaxWait:
		return held + "; to wait that long, raise WithMaxWait"
	case hooks.MaxElapsed:
		return held + "; to retry that late, raise WithMaxElapsed"
	case hooks.LineFull:
		return held + "; its line is full, at the bound set by WithMaxWaiters"
	default:
		return held + "; the call was made with NoWait"
	}
}

// Reason returns Cause.
func (e *WaitError) Reason() hooks.Reason { return e.Cause }

// Timeout reports whether the context's deadline is the cause.
func (e *WaitError) Timeout() bool { return e.Cause == hooks.Deadline }

// Unwrap returns [context.DeadlineExceeded] if the context's deadline is the cause, or else nil.
func (e *WaitError) Unwrap() error {
	if e.Timeout() {
		return context.DeadlineExceeded
	}
	return nil
}
