package hashicorp

import (
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/transport"
)

// NewClient returns a Headroom client to use in place of c or c.StandardClient(). It follows
// [Options] and then opts, and also carries over what no option can hold:
//
//   - HTTPClient's transport, cookie jar and redirect policy. Its Timeout bounds each attempt to the
//     end of the body, and does not count waiting.
//   - PrepareRetry and RequestLogHook, which run after any wait, on a copy of the request. They do not
//     run for a redirect's target, since they may add credentials.
//   - ResponseLogHook, which sees every response.
//   - ErrorHandler, which runs when a call ends in an error or in a response that CheckRetry would
//     retry. Without one, the caller gets that response.
//   - The error with which a custom CheckRetry stops a call. Here it may also read a whole body.
//
// The Logger is passed to the log hooks; for a log of retries, add hooks.Log. NewClient leaves c
// as it is, and later changes to c have no effect. It panics if c is nil or an option is invalid.
func NewClient(c *retryablehttp.Client, opts ...headroom.Option) *http.Client {
	config.Require(c != nil, "hashicorp.NewClient", "the client is nil")
	client, b := split(c)
	cb := &callbacks{
		stock: retryablehttp.DefaultRetryPolicy, onError: c.ErrorHandler, prepare: c.PrepareRetry,
		onRequest: c.RequestLogHook, onResponse: c.ResponseLogHook, logger: hookLogger(c.Logger),
	}
	if !stockCheck(c.CheckRetry) {
		cb.custom = c.CheckRetry
	} else if oneOf(c.CheckRetry, retryablehttp.ErrorPropagatedRetryPolicy, pacedPropagated) {
		cb.stock = retryablehttp.ErrorPropagatedRetryPolicy
	}
	opts = append(retryOptions(c, byVerdict), opts...)
	if cb.custom == nil && cb.onError == nil && cb.prepare == nil && cb.onRequest == nil && cb.onResponse == nil {
		client.Transport = headroom.NewTransport(b, opts...)
		return &client
	}
	client.Transport = transport.Chain(b,
		cb.aroundCall,
		func(next http.RoundTripper) http.RoundTripper { return headroom.NewTransport(next, opts...) },
		cb.aroundAttempt)
	return &client
}
