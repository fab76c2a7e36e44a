package transport

import (
	"errors"
	"net/http"
	"sync"

	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/internal/moment"
)

// A stage is the work of one of our middlewares on a call that has begun. It sets the call's Reason.
type stage interface {
	run(*call.Call, *http.Request) (*http.Response, error)
}

// An innerLayer is one of our middlewares, directly beneath the other.
type innerLayer interface {
	roundTrip(*call.Attempt, *http.Request) (*http.Response, error)
}

// A layer is what the middlewares have in common: beginning a call, sending its attempts on and
// ending it.
type layer struct {
	cfg  *config.Config
	next http.RoundTripper
	// inner takes attempts in place of next if that is our other middleware. The two then work on one
	// call, and chain has the settings of both.
	inner innerLayer
	chain *call.Chain
	// links is set where a pacer may lie beyond middleware that is not ours.
	links bool
	calls sync.Pool
	wall  moment.WallClock
}

func (l *layer) init(next http.RoundTripper, opts []Option) {
	l.cfg = config.New(opts...)
	l.next, l.chain = orDefault(next), call.NewChain(l.cfg)
	l.calls.New = func() any { return new(call.Call) }
}

// CloseIdleConnections closes the idle connections of the inner transport, if it keeps any.
func (l *layer) CloseIdleConnections() { closeIdle(l.next) }

var errNoURL = errors.New("headroom: the request has no URL")

// lead runs s on a new call, and ends the call however s does.
func (l *layer) lead(s stage, req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errNoURL
	}
	c, _ := l.calls.Get().(*call.Call)
	c.Begin(req, l.chain, moment.Now())
	ended, delivered := false, false
	defer func() {
		if !delivered {
			c.Abandon(ended)
		}
	}()
	resp, err := s.run(c, req)
	c.Last.End(resp)
	if resp != nil {
		c.Summarize(req, resp)
	}
	ended = true
	c.Done(resp)
	delivered = true
	c.Reset()
	l.calls.Put(c)
	return resp, err
}
