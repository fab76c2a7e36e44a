package transport

import (
	"errors"
	"net/http"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/retry"
)

// This file holds the ways into a pacer that has no retry middleware directly above it.

// serve paces req as the attempt that its context carries, or else as a call of its own.
func (p *Pacer) serve(req *http.Request) (*http.Response, error) {
	if k := call.ClaimLink(req); k != nil {
		return p.follow(k, req)
	}
	return p.lead(p, req)
}

// follow paces the attempt that k carries.
func (p *Pacer) follow(k *call.Link, req *http.Request) (resp *http.Response, err error) {
	a := k.Fork(req)
	a.Enter(a.Above(p.chain))
	delivered := false
	defer func() {
		if !delivered {
			a.Abandon()
		}
		k.Release(a, resp, err)
	}()
	resp, err = p.attempt(a, req)
	a.End(resp)
	delivered = true
	return resp, err
}

// run makes the one attempt of a call that begins at the pacer.
func (p *Pacer) run(c *call.Call, req *http.Request) (*http.Response, error) {
	resp, err := p.attempt(&c.Last, req)
	c.Reason = soleReason(&c.Last, req, err)
	// A bare refusal would tell the caller that nothing was sent.
	if refusal, bare := err.(call.Refusal); bare && isRedirect(req) && c.Last.InnerReason == "" { //nolint:errorlint // Only the pacer's own.
		err = &Error{Host: c.Last.Host, Method: c.Last.Method, Reason: c.Reason, MayHaveRun: true, text: refusalText(refusal), err: err}
	}
	return resp, err
}

// attempt paces a, unless its caller has given up: such a request must spend no quota.
func (p *Pacer) attempt(a *call.Attempt, req *http.Request) (*http.Response, error) {
	if cause := interrupted(req); cause != nil {
		a.NeverSent = true
		return nil, cause
	}
	return p.roundTrip(a, req)
}

// soleReason says why a call ended with its one attempt.
func soleReason(a *call.Attempt, req *http.Request, err error) hooks.Reason {
	if a.InnerReason != "" {
		return a.InnerReason
	}
	if err != nil {
		if refusal, ok := errors.AsType[call.Refusal](err); ok {
			return refusal.Reason()
		}
		if cause := interrupted(req); cause != nil {
			return interruption(a, cause)
		}
	}
	switch {
	case a.Retryable():
		return hooks.MaxAttempts
	case a.Class == retry.Answered:
		return hooks.Answered
	default:
		return hooks.Permanent
	}
}

// joinRetrier has a retry middleware directly beneath p work on p's calls, unless it is joined to a
// pacer of its own.
func (p *Pacer) joinRetrier() {
	if r, ok := p.next.(*retrier); ok && r.inner == nil {
		p.inner, p.chain = r, p.chain.Above(r.chain)
	}
}

// roundTrip runs the retry loop for a pacer above it, to which all of that is the one attempt a.
func (r *retrier) roundTrip(a *call.Attempt, req *http.Request) (*http.Response, error) {
	c := &call.Call{Last: call.Attempt{Plan: a.Plan, Now: a.Now, Unsent: a.Unsent}, Start: a.Now}
	inLine := a.Tally
	defer func() {
		a.Adopt(&c.Last)
		a.Now, a.Unsent, a.Held = c.Last.Now, c.Last.Unsent, c.Last.Held
		a.Tally = inLine.Plus(c.Total())
		a.InnerReason = c.Reason
	}()
	return r.run(c, req)
}
