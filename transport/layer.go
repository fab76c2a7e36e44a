package transport

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/internal/failure"
	"github.com/headroom/headroom/retry"
)

// A stage is the work of one of our middlewares on a call that has begun.
type stage interface {
	roundTrip(*call.Call, *http.Request) (*http.Response, error)
}

// A layer is what the middlewares have in common: beginning a call, sending it on and ending it.
type layer struct {
	cfg  *config.Config
	next http.RoundTripper
	// inner is next if that is our other middleware, which then gets the call directly.
	inner    stage
	innerCfg *config.Config
	// links is set where a pacer may lie beyond middleware that is not ours.
	links bool
	calls sync.Pool
	quickTime
}

// init readies the layer of the middleware s.
func (l *layer) init(s stage, next http.RoundTripper, opts []Option) {
	l.cfg, l.next = config.New(opts...), orDefault(next)
	l.calls.New = func() any { return new(call.Call) }
	_, retries := s.(*retrier)
	// A call has room for the state of one middleware of each kind, so a second begins its own.
	switch next := l.next.(type) {
	case *Pacer:
		if retries && next.inner == nil {
			l.inner, l.innerCfg = next, next.cfg
		}
	case *retrier:
		if !retries && next.inner == nil {
			l.inner, l.innerCfg = next, next.cfg
		}
	case *http.Transport:
	default:
		l.links = retries
	}
}

// CloseIdleConnections closes the idle connections of the inner transport, if it keeps any.
func (l *layer) CloseIdleConnections() { closeIdle(l.next) }

// serve is the pacer's RoundTrip: it runs s on the call that req belongs to, or else on a new one.
func (l *layer) serve(s stage, req *http.Request) (*http.Response, error) {
	if link := claimLink(req); link != nil {
		return l.follow(link, s, req)
	}
	return l.lead(s, req)
}

var errNoURL = errors.New("headroom: the request has no URL")

// lead runs s on a new call, and ends the call however s does.
func (l *layer) lead(s stage, req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errNoURL
	}
	c := l.newCall(req)
	c.Begin(req, l.now())
	l.join(c)
	ended, delivered := false, false
	defer func() {
		if delivered {
			l.recycle(c)
			return
		}
		abandon(c)
		if !ended {
			c.Reason = hooks.Panicked
			c.Done(nil)
		}
	}()
	resp, err := s.roundTrip(c, req)
	c.CloseUnsent()
	c.Announce(resp)
	if c.Reason == "" {
		c.Reason = soleReason(c, req, err)
	}
	if resp != nil {
		c.Summarize(req, resp)
	}
	ended = true
	c.Done(resp)
	delivered = true
	return resp, err
}

func (l *layer) newCall(req *http.Request) *call.Call {
	c, _ := l.calls.Get().(*call.Call)
	c.Unsent = req.Body
	return c
}

// join gives c the settings of this middleware and of the one that it passes calls to directly.
func (l *layer) join(c *call.Call) {
	if c.Join(l.cfg); l.inner != nil {
		c.Join(l.innerCfg)
	}
}

func (l *layer) recycle(c *call.Call) {
	c.Reset()
	l.calls.Put(c)
}

// abandon closes the bodies that a panic has left with no owner.
func abandon(c *call.Call) {
	c.CloseUnsent()
	body.Close(c.Held)
}

// soleReason says why a call that had no retry middleware ended with its one attempt.
func soleReason(c *call.Call, req *http.Request, err error) hooks.Reason {
	if err != nil {
		if refusal, ok := errors.AsType[call.Refusal](err); ok {
			return refusal.Reason()
		}
		if cause := interrupted(req); cause != nil {
			return interruption(c, cause)
		}
	}
	switch {
	case c.Retryable():
		return hooks.MaxAttempts
	case c.Class == retry.Answered:
		return hooks.Answered
	default:
		return hooks.Permanent
	}
}

// interrupted returns the context's error if the caller has given up on req. Client.Timeout closes
// Request.Cancel and ends the context in either order, so the clock is asked as well.
func interrupted(req *http.Request) error {
	ctx := req.Context()
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	select {
	case <-legacyCancel(req):
		return context.Canceled
	default:
		return nil
	}
}

// legacyCancel returns the channel that every wait must select on besides the context's.
func legacyCancel(req *http.Request) <-chan struct{} {
	return req.Cancel //nolint:staticcheck // Old callers and Client.Timeout still use it.
}

// interruption notes on c that its caller gave up, and returns the reason.
func interruption(c *call.Call, cause error) hooks.Reason {
	if errors.Is(cause, context.DeadlineExceeded) {
		c.Failure = failure.Timeout
		return hooks.Deadline
	}
	c.Failure = failure.Canceled
	return hooks.Canceled
}
