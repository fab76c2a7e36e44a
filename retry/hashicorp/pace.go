package hashicorp

import (
	"context"
	"errors"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/transport"
)

// Pace makes each of c's attempts wait until the server's quota has room for it. It adds no retries
// and leaves c's as they are, except that a call which the pacer refuses ends at once, with an error
// that wraps a [*headroom.WaitError]. It returns the pacer, for its Budgets.
//
// Call it after setting c up and before using it. It gives c a copy of its HTTPClient, so one that
// is shared stays as it was. The copy's Timeout moves beneath the pacer: it still bounds each
// attempt to the end of its body, but not the time in line.
//
// If c's HTTPClient is already paced, Pace keeps that pacer, which is how several clients share one.
// Given options or a new Timeout, it replaces it. Options that concern retries are ignored.
// It panics if c is nil or an option is invalid.
func Pace(c *retryablehttp.Client, opts ...headroom.Option) *transport.Pacer {
	config.Require(c != nil, "hashicorp.Pace", "the client is nil")
	var p *paced
	if c.HTTPClient != nil {
		p, _ = c.HTTPClient.Transport.(*paced)
	}
	client, b := split(c)
	if p == nil || len(opts) > 0 || b.timeout != p.base.timeout {
		p = &paced{transport.NewPacer(b, opts...), b}
	}
	client.Transport = p
	c.HTTPClient, c.CheckRetry = &client, stopAtRefusal(c.CheckRetry)
	return p.Pacer
}

// paced is the transport that Pace installs.
type paced struct {
	*transport.Pacer
	base base
}

// stopAtRefusal returns check, but for a pacer's refusals, which it would take for network errors.
// A stock policy becomes a named function, so that [stockCheck] can still tell it from a custom one.
func stopAtRefusal(check retryablehttp.CheckRetry) retryablehttp.CheckRetry {
	switch {
	case check == nil, oneOf(check, retryablehttp.DefaultRetryPolicy):
		return pacedDefault
	case oneOf(check, retryablehttp.ErrorPropagatedRetryPolicy):
		return pacedPropagated
	case stockCheck(check):
		return check
	}
	return func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		return unlessRefused(ctx, resp, err, check)
	}
}

func pacedDefault(ctx context.Context, resp *http.Response, err error) (bool, error) {
	return unlessRefused(ctx, resp, err, retryablehttp.DefaultRetryPolicy)
}

func pacedPropagated(ctx context.Context, resp *http.Response, err error) (bool, error) {
	return unlessRefused(ctx, resp, err, retryablehttp.ErrorPropagatedRetryPolicy)
}

func unlessRefused(ctx context.Context, resp *http.Response, err error, check retryablehttp.CheckRetry) (bool, error) {
	if refused(err) {
		return false, nil
	}
	return check(ctx, resp, err)
}

func refused(err error) bool {
	_, ok := errors.AsType[call.Refusal](err)
	return ok
}
