package transport

import (
	"maps"
	"net/http"

	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/failure"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/pacer"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/retry"
)

// This file puts a request, and what came of it, in the terms of package pacer.

// describe fills in a ticket. It goes field by field, since a literal would be built aside and then copied.
func (p *Pacer) describe(to *pacer.Ticket, c *call.Attempt, req *http.Request) {
	o := c.Overrides
	if o.Label != "" || p.cfg.Label != nil {
		c.Identify(p.cfg, req)
	}
	to.ForgetScope()
	to.Key.Set(p.budgets.Keys(), req, apartIfExempt(req, c.Partition(p.cfg, req)))
	to.Label, to.Costs = c.Label, o.Costs
	to.Length, to.Points = max(req.ContentLength, 0), p.queries.Of(req)
	to.Free = isQuotaCheck(req) && !p.budgets.HasLimits() // The user's own limits count every call.
	to.Watch = c.Hooks.OnBudgetUpdated != nil || c.Hooks.OnLimitNear != nil

	to.Place = c.Place
	to.Priority, to.MaxWait, to.NotAfter = o.Priority, c.MaxWait(p.cfg), c.Latest
	to.NoWait, to.Spare, to.Serving = o.NoWait, c.Hedge, c.Serving
	_, to.OwnAttempts = c.MaxAttempts(p.cfg)
	to.Deadline, _ = req.Context().Deadline()
	if p.cfg.Cost != nil {
		to.Costs = overlay(p.cfg.Cost(req), o.Costs)
	}
}

// overlay returns the costs of base, with those of top in their place where both have one.
func overlay(base, top policy.Costs) policy.Costs {
	if len(top) == 0 {
		return base
	}
	both := policy.Costs{}
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}

// describeOutcome fills in a zero Outcome with what an attempt shows about the server.
func describeOutcome(o *pacer.Outcome, a *call.Attempt, responded bool) {
	if responded {
		o.Report, o.Unavailable = &a.Report, a.Status == http.StatusServiceUnavailable
		o.Success, o.NotModified = a.Status < http.StatusBadRequest, a.Status == http.StatusNotModified
	}
	if responded && a.Class == retry.Answered && !a.Throttled && a.Status < http.StatusInternalServerError {
		o.Result = limiter.Answered
		return
	}
	o.NeverSent, o.Retryable = a.NeverSent, a.Retryable()
	passing := a.Class == retry.Transient || a.Class == retry.Refused
	switch {
	case a.Throttled && a.Class != retry.Permanent:
		o.Result = limiter.Throttled
		if responded { // A retrier beneath the pacer can leave a report behind, and return an error.
			o.Wait, o.UsualWait = a.Report.RetryAfter, a.Report.DefaultPause
		}
	case a.Failure == failure.Timeout && !a.NeverSent:
		o.Result = limiter.TimedOut
	case passing && (!responded || a.Status >= http.StatusInternalServerError):
		o.Result = limiter.Failed
		if o.Unavailable && a.Report.Verdict == parse.NoVerdict {
			o.Wait = a.Report.RetryAfter
		}
	default:
		o.Result = limiter.Inconclusive
	}
}
