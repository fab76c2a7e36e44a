package hashicorp

import (
	"context"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/body"
)

// A base sends one attempt through the transport of the user's http.Client. It goes beneath the
// pacer and takes over that client's Timeout, which above the pacer would count the time in line.
type base struct {
	// next is nil for whatever http.DefaultTransport is at the time.
	next    http.RoundTripper
	timeout time.Duration
}

// split divides c's http.Client into a base and a copy of the rest, which has no Timeout and needs a
// Transport. The original may be shared, so it is left alone. What [Pace] added is left out.
func split(c *retryablehttp.Client) (http.Client, base) {
	original := c.HTTPClient
	if original == nil {
		original = retryablehttp.NewClient().HTTPClient
	}
	b := base{next: original.Transport}
	if p, ok := b.next.(*paced); ok {
		b = p.base
	}
	if original.Timeout > 0 {
		b.timeout = original.Timeout
	}
	rest := *original
	rest.Transport, rest.Timeout = nil, 0
	return rest, b
}

func (b base) transport() http.RoundTripper {
	if b.next == nil {
		return http.DefaultTransport
	}
	return b.next
}

func (b base) RoundTrip(req *http.Request) (*http.Response, error) {
	next, ctx := b.transport(), req.Context()
	if _, plain := next.(*http.Transport); !plain {
		// There may be a Headroom transport further down, whose retries would multiply those above.
		ctx = headroom.ForCall(ctx, headroom.MaxAttempts(1))
	} else if b.timeout == 0 {
		return next.RoundTrip(req)
	}
	if b.timeout == 0 {
		return sendWith(ctx, next, req)
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	resp, err := sendWith(ctx, next, req)
	if err != nil || resp == nil {
		cancel()
		return resp, err
	}
	body.AtEnd(resp, cancel)
	return resp, nil
}

// sendWith keeps ctx out of the response, whose request's context callers reuse after the attempt.
func sendWith(ctx context.Context, next http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := next.RoundTrip(req.WithContext(ctx))
	if resp != nil {
		resp.Request = req
	}
	return resp, err
}

func (b base) CloseIdleConnections() {
	(&http.Client{Transport: b.next}).CloseIdleConnections()
}
