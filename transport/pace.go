package transport

import (
	"net/http"

	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
)

// Pace returns the middleware of [NewPacer]. It panics if an option is invalid.
func Pace(opts ...Option) Middleware {
	cfg := config.New(opts...)
	return func(next http.RoundTripper) http.RoundTripper { return NewPacer(next, cfg.Option()) }
}

// A Pacer holds each request until the server's quota has room for it. It never repeats one. It is
// safe for concurrent use.
type Pacer struct {
	layer
}

// NewPacer returns a pacer that sends through next, or [http.DefaultTransport] if that is nil. It
// panics if an option is invalid.
func NewPacer(next http.RoundTripper, opts ...Option) *Pacer {
	p := new(Pacer)
	p.init(p, next, opts)
	return p
}

// RoundTrip implements [http.RoundTripper].
func (p *Pacer) RoundTrip(req *http.Request) (*http.Response, error) { return p.serve(p, req) }

// roundTrip paces one attempt. Its caller closes the request body if it is not sent, closes the
// response after a panic, and runs OnAttempt, OnThrottled and OnDone. A wait here must add to
// c.Waited, update c.Now, and end with the request's context or legacyCancel.
func (p *Pacer) roundTrip(c *call.Call, req *http.Request) (*http.Response, error) {
	return p.send(c, req)
}
