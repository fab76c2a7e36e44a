package call

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/pacer"
	"github.com/headroom/headroom/internal/pool"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/retry"
)

// An Attempt is one try at a request: what is asked of it, its ticket with the pacer, the bodies
// that it owns and what came of it. It belongs to one goroutine at a time.
type Attempt struct {
	Plan
	// Ticket is what the pacer keeps about the attempt.
	Ticket pacer.Ticket
	Outcome
	// Report is the reading of the response, and empty if there was none.
	Report parse.Report

	// Now is the latest reading of the clock: fresh as the attempt enters a middleware, and the
	// time of the response's headers once it is sent. Whoever waits must update it.
	Now moment.Instant

	// Unsent is the request body while no inner transport has taken it. Whoever began the attempt
	// closes it on every path, so the middlewares beneath never do.
	Unsent io.ReadCloser
	// Held is the response to close if a panic keeps it from the caller.
	Held *http.Response
}

// A Plan is what is asked of an attempt. It is a plain value, which the attempt hands on to the next
// one, to its forks, and across middleware that is not ours. Whatever must last from one attempt
// to the next, such as a place in line, belongs here.
type Plan struct {
	Settings
	// Number counts from 1.
	Number int
	// Place is the call's place with the pacer.
	Place queue.Place
	// Pooled is its progress through a pool. Detour is set while the pacer is sending a request that a
	// pool changes.
	Pooled *pool.Progress
	Detour *pool.Detour
	// Previous is the delay that came before this attempt.
	Previous time.Duration
	// Latest is the last moment at which this attempt may be sent, or zero for any.
	Latest moment.Instant
	// WantProof asks for the trace that can prove that the attempt was never sent.
	WantProof bool
	// Hedge marks an attempt that races one still in flight. It goes at once or not at all, and
	// only where there is room to spare.
	Hedge bool
	// Resume marks an attempt to get the rest of a response's body, after the call has returned.
	Resume bool
	// OnSend, unless it is nil, runs as the attempt is passed to an inner transport. That happens
	// twice if other middleware lies between ours.
	OnSend func()
}

// An Outcome is what came of an attempt.
type Outcome struct {
	Tally
	// SentAt is when the attempt went to the inner transport. It is zero if it never did.
	SentAt moment.Instant
	// Status is zero if there was no response.
	Status int
	// Failure is the kind of error, if there was no response.
	Failure string
	// Class is the attempt's classification.
	Class retry.Class
	// Throttled reports a rejection for rate. A 429 that no retry can cure, as when the credit is
	// gone, is one too, but is of class [retry.Permanent] and holds no other call.
	Throttled bool
	// NeverSent reports proof that the failed attempt did not reach the server.
	NeverSent bool
	// Paced reports that the attempt passed through a pacer.
	Paced bool
	// Unannounced reports that the attempt's hooks have still to run.
	Unannounced bool
	// RefusedBy is the budget that kept the attempt from being sent, or nil.
	RefusedBy *hooks.Budget
	// Advice is set by the pacer after an attempt that might be retried. Its wait counts from Now.
	pacer.Advice
	// Pool is set with it, for an attempt that a member of a pool took.
	Pool pool.Advice
	// InnerReason is why a retry middleware beneath the pacer stopped, if there is one.
	InnerReason hooks.Reason
}

// ThrottledNoRetry is a class for the adapters of other retry policies. It ends the call with the
// response, as [retry.Answered] does, and still tells the pacer of a throttle.
const ThrottledNoRetry = ^retry.Class(0)

// Retryable reports whether the outcome is of a class that is ever retried.
func (o *Outcome) Retryable() bool {
	return o.Class == retry.Transient || o.Class == retry.Refused || o.Class == retry.Throttled || o.Class == retry.Conflict
}

// TurnedAway reports whether the attempt is known not to have run.
func (o *Outcome) TurnedAway() bool {
	return o.NeverSent || o.Throttled || o.Class == retry.Refused || o.Class == retry.Conflict
}

// A Refusal is an error for an attempt that was not sent and must not be retried. Its text holds
// no secret.
type Refusal interface {
	error
	Reason() hooks.Reason
}

// Begin readies a as the first attempt at req.
func (a *Attempt) Begin(req *http.Request, chain *Chain, now moment.Instant) {
	a.begin(req, chain)
	a.Number = 1
	a.Now = now
	a.Unsent = req.Body
}

// Fork returns a new attempt with this plan, which is to send req. It shares nothing that changes.
func (p *Plan) Fork(req *http.Request) *Attempt {
	return &Attempt{Plan: *p, Now: moment.Now(), Unsent: req.Body}
}

// Adopt makes a's result that of a fork which has ended.
func (a *Attempt) Adopt(fork *Attempt) {
	a.Plan = fork.Plan
	a.Outcome = fork.Outcome
	a.Report = fork.Report
}

// Refuse notes that the pacer did not let a go, for the reason err.
func (a *Attempt) Refuse(err error) {
	if refusal, ok := errors.AsType[*policy.WaitError](err); ok {
		a.RefusedBy = &refusal.Budget
	}
	a.NeverSent = true
}

// Describe returns the attempt as a classifier or backoff sees it.
func (a *Attempt) Describe(req *http.Request, resp *http.Response, err error) retry.Attempt {
	return retry.Attempt{
		Number: a.Number, Request: req, Response: resp, Err: err,
		Report: a.Report, Previous: a.Previous, Paced: a.Paced,
	}
}

// End closes the request body if no inner transport has taken it, and runs the attempt's hooks
// unless they have run. It is apart from sending so that the pacer has settled by then, and a slow
// hook cannot delay a pause.
func (a *Attempt) End(resp *http.Response) {
	if a.Unsent != nil || a.Unannounced && a.HasHooks() {
		a.end(resp)
	}
}

func (a *Attempt) end(resp *http.Response) {
	a.closeUnsent()
	if a.Unannounced {
		a.Unannounced = false
		a.announce(resp)
	}
}

// Abandon closes the bodies that a panic has left with no owner.
func (a *Attempt) Abandon() {
	a.closeUnsent()
	body.Close(a.Held)
	a.Held = nil
}

func (a *Attempt) closeUnsent() {
	if unsent := a.Unsent; unsent != nil {
		a.Unsent = nil
		_ = unsent.Close()
	}
}
