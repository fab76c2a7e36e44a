package headroom

import (
	"context"
	"time"

	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
)

// A CallOption changes how the calls made with one context are treated. See [ForCall].
type CallOption = call.Option

// ForCall returns a context whose calls follow opts, on top of any call options that ctx has, in
// place of the transport's own settings. It panics, naming the option, if one is invalid.
func ForCall(ctx context.Context, opts ...CallOption) context.Context {
	for i, opt := range opts {
		config.Require(opt != nil, "ForCall", "option number %d is nil", i+1)
	}
	return call.Override(ctx, opts...)
}

// MaxAttempts is [WithMaxAttempts] for one call.
func MaxAttempts(n int) CallOption {
	return func(o *call.Overrides) {
		config.Require(n >= 1, "MaxAttempts", "%d is less than 1, which means no retries", n)
		o.MaxAttempts = n
	}
}

// MaxWait is [WithMaxWait] for one call.
func MaxWait(d time.Duration) CallOption {
	return func(o *call.Overrides) {
		config.Require(d >= 0, "MaxWait", "%v is negative", d)
		o.MaxWait = &d
	}
}

// AttemptTimeout is [WithAttemptTimeout] for one call.
func AttemptTimeout(d time.Duration) CallOption {
	return func(o *call.Overrides) {
		config.Require(d >= 0, "AttemptTimeout", "%v is negative", d)
		o.AttemptTimeout = &d
	}
}

// Idempotent declares that the request can safely run twice whatever its method, as a search sent
// by POST can, so that it is retried like a GET. It covers every request made with the context.
func Idempotent() CallOption {
	return func(o *call.Overrides) { o.Idempotent = true }
}

// NoWait ends a call rather than let it wait, in line or between attempts, for callers that would
// sooner requeue the work. It gets the server's response if it was sent, and otherwise a
// [*WaitError] with the time to come back.
func NoWait() CallOption {
	return func(o *call.Overrides) { o.NoWait = true }
}
