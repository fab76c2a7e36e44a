package transport

import (
	"errors"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/internal/reserve"
	"github.com/headroom/headroom/retry"
)

// Retry returns a middleware that repeats a request when that is safe and may help. When it gives
// up, the caller gets the last response with its body unread, or an [*Error] if there is none.
// It also resumes downloads that are cut, and hedges if asked to. Each transport that it returns
// has a retry budget of its own, and is safe for concurrent use. It panics if an option is invalid.
func Retry(opts ...Option) Middleware {
	cfg := config.New(opts...)
	return func(next http.RoundTripper) http.RoundTripper {
		r := &retrier{reserve: reserve.New()}
		r.init(next, []Option{cfg.Option()})
		r.findPacer()
		if cfg.Hedging {
			r.hedging = &hedging{keys: reqkey.NewHasher()}
		}
		return r
	}
}

type retrier struct {
	layer
	reserve *reserve.Reserve
	// hedging is nil unless the user asked for it.
	hedging *hedging
}

// findPacer chooses how attempts reach a pacer beneath r: directly, through a link, or not at all.
func (r *retrier) findPacer() {
	switch next := r.next.(type) {
	case *Pacer:
		if next.inner == nil {
			r.inner, r.chain = next, r.chain.Above(next.chain)
		}
	case *retrier, *http.Transport:
	default:
		r.links = true
	}
}

// RoundTrip implements [http.RoundTripper].
func (r *retrier) RoundTrip(req *http.Request) (*http.Response, error) { return r.lead(r, req) }

// A retryLoop makes the attempts of one call.
type retryLoop struct {
	*retrier
	request
	call *call.Call
	// last is the call's latest attempt.
	last *call.Attempt
	// limit is the most attempts that may be used. Unless the user chose it, some are free.
	limit       int
	limitChosen bool
	// free counts the attempts that were, and excused those after which the backoff did not grow.
	free, excused int
	// alone counts those that were put down to the call's URL.
	alone int

	// first is when the first attempt was sent.
	first moment.Instant
	// mayHaveRun is set once an attempt was neither turned away nor provably unsent.
	mayHaveRun bool
	// The last attempt that was sent left a status or an error, and its response if that could be
	// kept whole while waiting for the next.
	lastStatus int
	lastErr    error
	kept       *http.Response
}

// begin readies a zero loop for a call whose attempt c.Last is at req. It takes over the request's body.
func (l *retryLoop) begin(r *retrier, c *call.Call, req *http.Request) {
	a := &c.Last
	l.retrier, l.call, l.last = r, c, a
	l.mayHaveRun = isRedirect(req)
	l.limit, l.limitChosen = a.MaxAttempts(r.cfg)
	a.Unsent = l.prepare(req, r.cfg, l.limit > 1).Body
	l.idempotent = l.idempotent || a.Overrides.Idempotent
	a.WantProof = !l.idempotent
}

// run makes the attempts of a call that has just begun.
func (r *retrier) run(c *call.Call, req *http.Request) (*http.Response, error) {
	var l retryLoop
	l.begin(r, c, req)
	if l.replay != nil {
		defer l.replay.Finish()
	}
	if cause := interrupted(req); cause != nil {
		return nil, l.interrupt(cause)
	}
	resp, err := l.repeat(l.template)
	if c.Reason == hooks.Answered {
		l.makeResumable(resp)
	}
	return resp, err
}

// repeat sends req, and then copies of it, until one is answered or there is a reason to stop.
func (l *retryLoop) repeat(req *http.Request) (*http.Response, error) {
	for {
		resp, err := l.attempt(req)
		if resp != nil && l.last.Class == retry.Answered {
			l.reserve.Deposit(req.URL, l.last.Now)
			l.call.Reason = hooks.Answered
			return resp, nil
		}
		if refusal, ok := errors.AsType[call.Refusal](err); ok {
			return l.refused(refusal, err)
		}
		l.record(resp, err)
		if err != nil {
			if cause := interrupted(req); cause != nil {
				return nil, l.interrupt(cause)
			}
		}
		delay, reason := l.decide(resp, err)
		if reason == "" {
			reason = l.setAside(resp)
		}
		if reason != "" {
			return l.giveUp(reason, resp, err)
		}
		if cause := backOff(l.last, req, delay); cause != nil {
			return nil, l.interrupt(cause)
		}
		req, err = l.again()
		if err != nil {
			return l.fallBack(hooks.NotReplayable, "the request body could not be reopened", err)
		}
		l.call.Next(req)
	}
}

// used returns how many of its attempts the call has used up.
func (l *retryLoop) used() int { return l.last.Number - l.free }

// record notes the result of an attempt, unless the pacer held it back.
func (l *retryLoop) record(resp *http.Response, err error) {
	a := l.last
	if a.SentAt.IsZero() && resp == nil {
		return
	}
	if l.first.IsZero() {
		l.first = a.SentAt
	}
	if l.first.IsZero() {
		l.first = a.Now // Middleware above the pacer gave the response.
	}
	l.lastStatus, l.lastErr, l.kept = a.Status, err, nil
	// Where a hedge was sent too, the outcome speaks for only one of the two.
	l.mayHaveRun = l.mayHaveRun || !a.TurnedAway() || a.Sent > 1
}

// setAside frees the connection and the request body for the next attempt. If it returns a reason
// not to retry after all, resp is still whole.
func (l *retryLoop) setAside(resp *http.Response) hooks.Reason {
	// The response comes first, since cutting off the upload may break the connection.
	if resp != nil && body.Keep(l.template.Context(), resp) {
		l.kept = resp
	}
	if l.replay != nil && !l.replay.Rewind() {
		return hooks.NotReplayable
	}
	l.last.Held = nil
	if l.kept == nil {
		body.Close(resp)
	}
	return ""
}

// backOff announces a retry and sleeps until delay after the end of a, or returns why the caller of
// req gave up.
func backOff(a *call.Attempt, req *http.Request, delay time.Duration) error {
	if on := a.Hooks.OnRetry; on != nil {
		on(a.Context, hooks.Retry{Call: a.Event(), Status: a.Status, Failure: a.Failure, Delay: delay})
	}
	from := a.Now
	timer := time.NewTimer(delay - moment.Now().Sub(from))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-req.Context().Done():
	case <-legacyCancel(req):
	}
	a.Now = moment.Now()
	a.Previous = delay
	a.Waited += a.Now.Sub(from)
	return interrupted(req)
}
