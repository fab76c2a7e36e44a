package hashicorp

import (
	"context"
	"math"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/retry"
)

// Options returns the options that match c's settings as they are now:
//
//   - RetryMax becomes [headroom.WithMaxAttempts], which counts the first attempt too.
//   - HTTPClient.Timeout becomes [headroom.WithAttemptTimeout], which ends at the response's headers.
//   - The default Backoff becomes a jittered one between RetryWaitMin and RetryWaitMax. Any other is
//     called as before, unless the server names a time, and cannot shorten the pause after a throttle.
//   - The stock CheckRetry policies give way to Headroom's rules. Any other is asked about every
//     attempt but a redirect, and sees the first 8 KiB of a body. Its no is final. Its yes still does
//     not repeat a POST that may have run, or overrule a server that says a retry is useless.
//
// No option can hold c's transport, ErrorHandler, PrepareRetry or log hooks, or return an error from
// its CheckRetry: [NewClient] carries those too. Options given to [Pace] or [Policy] are not
// included. It panics if c is nil.
func Options(c *retryablehttp.Client) []headroom.Option {
	config.Require(c != nil, "hashicorp.Options", "the client is nil")
	_, b := split(c)
	check := c.CheckRetry
	return append(retryOptions(c, func(ctx context.Context, a retry.Attempt) retry.Class {
		if view := a.Response; view != nil {
			a.Response = body.Head(view)
			a.Response.Body = view.Body
		}
		return ask(ctx, check, a.Request, a.Response, a.Err).classify(a)
	}), headroom.WithAttemptTimeout(b.timeout))
}

// retryOptions returns the options for c's retries, with custom standing for a custom CheckRetry.
func retryOptions(c *retryablehttp.Client, custom retry.Classifier) []headroom.Option {
	opts := []headroom.Option{
		headroom.WithMaxAttempts(min(max(c.RetryMax, 0), math.MaxInt-1) + 1),
		headroom.WithBackoff(backoffOf(c.Backoff, c.RetryWaitMin, c.RetryWaitMax)),
	}
	if !stockCheck(c.CheckRetry) {
		opts = append(opts, headroom.WithClassifier(custom))
	}
	return opts
}

func backoffOf(backoff retryablehttp.Backoff, low, high time.Duration) retry.Backoff {
	if stockBackoff(backoff) {
		return jitter(low, high)
	}
	return func(a retry.Attempt) time.Duration { return backoff(low, high, a.Number-1, a.Response) }
}
