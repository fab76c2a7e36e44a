package call

import (
	"net/http"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/moment"
)

// Event identifies the attempt to a hook.
func (p *Plan) Event() hooks.Call {
	return hooks.Call{
		Host: p.Host, Method: p.Method, Label: p.Label, Member: p.Pooled.Member(),
		Attempt: p.Number, Hedge: p.Hedge, Resume: p.Resume,
	}
}

func (a *Attempt) announce(resp *http.Response) {
	if on := a.Hooks.OnAttempt; on != nil {
		on(a.Context, hooks.Attempt{Call: a.Event(), Status: a.Status, Failure: a.Failure, Took: a.Now.Sub(a.SentAt)})
	}
	if on := a.Hooks.OnThrottled; on != nil && a.Throttled && resp != nil {
		on(a.Context, hooks.Throttled{
			Call: a.Event(), Status: a.Status, RetryAfter: a.Report.RetryAfter,
			Header: a.Parser.LimitHeaders(resp.Header),
		})
	}
}

// Done runs the hook for the end of the call. The response is nil if the caller gets none.
func (c *Call) Done(resp *http.Response) {
	if c.Last.Hooks.OnDone != nil {
		c.announce(resp)
	}
}

func (c *Call) announce(resp *http.Response) {
	a, total := &c.Last, c.Total()
	e := hooks.Done{
		Host: a.Host, Method: a.Method, Label: a.Label, Member: a.Pooled.Member(), Attempt: total.Sent,
		Reason: c.Reason, Waited: total.Waited, Took: moment.Now().Sub(c.Start),
	}
	if a.RefusedBy != nil {
		e.Budget = *a.RefusedBy
	}
	if resp != nil {
		e.Status = resp.StatusCode
	} else {
		e.Failure = a.Failure
	}
	a.Hooks.OnDone(a.Context, e)
}
