package transport

import (
	"errors"
	"net/http"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/watch"
	"github.com/headroom/headroom/parse"
)

var errNoAnswer = errors.New("headroom: the inner transport returned neither a response nor an error")

// tooLateError refuses a retry that was held up, by a slow hook say, past the time for attempts.
type tooLateError struct{}

func (tooLateError) Error() string        { return "the retry was held up for too long" }
func (tooLateError) Reason() hooks.Reason { return hooks.MaxElapsed }

// send passes one attempt on, and returns exactly one of a response and an error. By then a.Now,
// a.Report and a.Outcome describe the result. It may run the user's classifier, and leaves the
// attempt's own hooks to [call.Attempt.End].
func (l *layer) send(a *call.Attempt, req *http.Request) (*http.Response, error) {
	if l.inner != nil {
		resp, err := l.inner.roundTrip(a, req)
		a.Paced = true
		return resp, err
	}
	if !a.Latest.IsZero() && a.Now > a.Latest {
		a.NeverSent = true
		a.Report = parse.Report{Limits: a.Report.Limits[:0]}
		return nil, tooLateError{}
	}
	if l.links || a.WantProof || a.AttemptTimeout() > 0 {
		return l.sendWatched(a, req)
	}
	resp, err := l.exchange(a, req)
	a.Unannounced = true
	l.read(a, req, resp, err)
	return resp, err
}

// sendWatched is send for an attempt that needs a context of its own.
func (l *layer) sendWatched(a *call.Attempt, req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	var timer *watch.Timer
	if a.AttemptTimeout() > 0 {
		ctx, timer = watch.StartTimer(ctx, a.AttemptTimeout())
		defer timer.Release()
	}
	var proof *watch.Proof
	if a.WantProof {
		ctx, proof = watch.Trace(ctx)
	}
	var link *call.Link
	if l.links {
		link = call.NewLink(ctx, a, req, timer)
		ctx = link
		defer link.Close(a)
	}
	watched := req.WithContext(ctx)
	resp, err := l.exchange(a, watched)
	restoreRequest(resp, watched, req)
	if timer != nil {
		resp, err = timer.Settle(resp, err)
		a.Held = resp
	}
	if link == nil || !link.Close(a).Matches(resp, err) {
		a.Unannounced, a.NeverSent = !a.Paced, false
		l.read(a, req, resp, err)
	}
	if err != nil && proof != nil && proof.NeverSent() {
		a.NeverSent = true
	}
	return resp, err
}

// restoreRequest has resp name the original request in place of a copy with a context of its own.
// Callers reuse the context of Response.Request, for the next page say, after the copy's has ended.
func restoreRequest(resp *http.Response, copied, original *http.Request) {
	if resp != nil && resp.Request == copied {
		resp.Request = original
	}
}

// exchange calls the next transport, and mends what a careless one returns.
func (l *layer) exchange(a *call.Attempt, req *http.Request) (resp *http.Response, err error) {
	a.SentAt = a.Now
	a.Sent++
	if a.OnSend != nil {
		a.OnSend()
	}
	if a.Detour != nil {
		resp, err = a.Detour.Send(l.next, req)
	} else {
		resp, err = l.next.RoundTrip(req)
	}
	a.Unsent = nil
	a.Now = moment.Now()
	switch {
	case err != nil:
		body.Close(resp)
		return nil, err
	case resp == nil:
		return nil, errNoAnswer
	}
	a.Held = resp
	return resp, nil
}
