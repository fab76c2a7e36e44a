package call

import (
	"context"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
)

// noHooks is never written.
var noHooks hooks.Hooks

func (c *Call) addHooks(inner *hooks.Hooks) {
	if c.clientHooks == nil {
		c.clientHooks = inner
	} else {
		h := *c.clientHooks
		fill(&h.OnBudgetUpdated, inner.OnBudgetUpdated)
		fill(&h.OnLimitNear, inner.OnLimitNear)
		fill(&h.OnWait, inner.OnWait)
		fill(&h.OnReleased, inner.OnReleased)
		fill(&h.OnAttempt, inner.OnAttempt)
		fill(&h.OnThrottled, inner.OnThrottled)
		fill(&h.OnRetry, inner.OnRetry)
		fill(&h.OnDone, inner.OnDone)
		fill(&h.OnStoreChanged, inner.OnStoreChanged)
		c.clientHooks = &h
	}
	c.Hooks = c.clientHooks
	if c.perCallHooks != nil {
		joined := hooks.Join(*c.clientHooks, *c.perCallHooks)
		c.Hooks = &joined
	}
}

func fill[E any](hook *func(context.Context, E), fallback func(context.Context, E)) {
	if *hook == nil {
		*hook = fallback
	}
}

// Event identifies the attempt under way to a hook.
func (c *Call) Event() hooks.Call {
	return hooks.Call{Host: c.Host, Method: c.Method, Attempt: c.Attempt}
}

// Announce runs the hooks of the latest attempt, unless they have run. It is apart from sending so
// that the pacer has settled by then, and a slow hook cannot delay a pause.
func (c *Call) Announce(resp *http.Response) {
	if !c.Unannounced {
		return
	}
	c.Unannounced = false
	if on := c.Hooks.OnAttempt; on != nil {
		on(c.Context, hooks.Attempt{Call: c.Event(), Status: c.Status, Failure: c.Failure, Took: c.Now.Sub(c.SentAt)})
	}
	if on := c.Hooks.OnThrottled; on != nil && c.Throttled && resp != nil {
		on(c.Context, hooks.Throttled{
			Call: c.Event(), Status: c.Status, RetryAfter: c.Report.RetryAfter,
			Header: c.Parser.LimitHeaders(resp.Header),
		})
	}
}

// Done runs the hook for the end of the call. The response is nil if the caller gets none.
func (c *Call) Done(resp *http.Response) {
	on := c.Hooks.OnDone
	if on == nil {
		return
	}
	e := hooks.Done{Call: c.Event(), Reason: c.Reason, Waited: c.Waited, Took: time.Since(c.Start)}
	if e.Attempt = c.Sent; c.RefusedBy != nil {
		e.Budget = *c.RefusedBy
	}
	if resp != nil {
		e.Status = resp.StatusCode
	} else {
		e.Failure = c.Failure
	}
	on(c.Context, e)
}
