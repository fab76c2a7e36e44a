package hashicorp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/retry"
)

// Policy returns Headroom's rules as a CheckRetry and a Backoff, both safe for concurrent use:
//
//	c.CheckRetry, c.Backoff = hashicorp.Policy()
//
// The CheckRetry does not repeat a POST or PATCH that may have run, nor wait for a server that asks
// for more than the longest wait or the context's deadline allows. The caller then gets the
// response, unread and with a nil error. After a network error go-retryablehttp shows it only the
// request's method, so a POST is then repeated only if its context says [headroom.Idempotent].
//
// The Backoff waits as long as the server asks, and otherwise a random time between the client's
// RetryWaitMin and RetryWaitMax, from a range that doubles with each attempt.
//
// Policy heeds [headroom.WithMaxWait] and [headroom.WithDialects], and ignores other options.
// It panics if one is invalid.
func Policy(opts ...headroom.Option) (retryablehttp.CheckRetry, retryablehttp.Backoff) {
	r := &rules{config.New(opts...)}
	return r.checkRetry, r.backoff
}

type rules struct{ cfg *config.Config }

// checkRetry gets both a response and an error when a redirect was not followed, or when the
// request's response handler failed.
func (r *rules) checkRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	switch {
	case err == nil && resp == nil:
		return false, nil
	case err != nil && ctx.Err() != nil:
		return false, ctx.Err()
	case refused(err), retriedBeneath(resp, err):
		return false, nil
	}
	first, sameMethod := firstRequest(resp, err)
	var c call.Attempt
	c.Begin(first.WithContext(ctx), call.NewChain(r.cfg), moment.Now())
	a := retry.Attempt{Number: 1, Request: first, Err: err}
	if err == nil {
		a = r.attempt(ctx, resp)
		c.Class = retry.Classify(a)
	} else {
		if wrapped, ok := err.(*url.Error); ok { //nolint:errorlint // Only http.Client's own wrapping.
			a.Err = wrapped.Err
		}
		c.Class = retry.Classify(a)
	}

	turnedAway := sameMethod && (resp == nil || err == nil) && c.Class != retry.Transient
	safe := turnedAway || c.Overrides.Idempotent || retry.Idempotent(first)
	if !c.Retryable() || !safe || c.Overrides.NoWait || ctx.Err() != nil {
		return false, nil
	}
	_, least := retry.Delay(noDelay, a, c.Class)
	deadline, bounded := ctx.Deadline()
	return least <= c.MaxWait(r.cfg) && (!bounded || least < time.Until(deadline)), nil
}

func (r *rules) backoff(low, high time.Duration, retries int, resp *http.Response) time.Duration {
	var a retry.Attempt
	class := retry.Transient
	if resp != nil {
		a = r.attempt(context.Background(), resp)
		class = retry.Classify(a)
	}
	a.Number = retries + 1
	delay, _ := retry.Delay(jitter(low, high), a, class)
	return delay
}

// A parsedBody carries the report of its response. The client asks about a response again after its
// handler has run, and asks for the backoff after discarding the body, when the words are gone.
type parsedBody struct {
	io.ReadCloser
	report parse.Report
}

// attempt leaves the response's body whole.
func (r *rules) attempt(ctx context.Context, resp *http.Response) retry.Attempt {
	a := retry.Attempt{Number: 1, Request: resp.Request, Response: body.Head(resp)}
	if parsed, known := resp.Body.(*parsedBody); known {
		a.Report = parsed.report
		return a
	}
	look := body.NewLook(ctx, resp)
	defer look.End()
	look.Parse(r.cfg.Parser, &a.Report, resp.Request, time.Now())
	rejected := resp.StatusCode >= http.StatusBadRequest || a.Report.Verdict != parse.NoVerdict
	if rejected && !body.Empty(resp.Body) {
		resp.Body = &parsedBody{resp.Body, a.Report}
	}
	return a
}

// firstRequest returns what is known of the request that a retry would repeat, which is the one
// before any redirects. If a redirect changed its method then it has run, whatever came after.
func firstRequest(resp *http.Response, err error) (first *http.Request, sameMethod bool) {
	if resp != nil && resp.Request != nil && resp.Request.URL != nil {
		first = resp.Request
		for first.Response != nil && first.Response.Request != nil {
			first = first.Response.Request
		}
		if first.Response == nil {
			return first, first.Method == resp.Request.Method
		}
		return &http.Request{Method: http.MethodPost, URL: new(url.URL)}, false
	}
	// Unless http.Client names the method, assume one that is not safe to repeat.
	first = &http.Request{Method: http.MethodPost, URL: new(url.URL)}
	if wrapped, ok := errors.AsType[*url.Error](err); ok && resp == nil && wrapped.Op != "" {
		first.Method = strings.ToUpper(wrapped.Op)
	}
	return first, true
}

// retriedBeneath reports whether a Headroom transport has already retried the request.
func retriedBeneath(resp *http.Response, err error) bool {
	if failed, ok := errors.AsType[*headroom.Error](err); ok {
		return failed.Attempts > 1
	}
	return headroom.StatsOf(resp).Attempts > 1
}

// jitter is full jitter on top of low, since go-retryablehttp's users are promised a least wait.
// Bounds that leave no range give the smaller.
func jitter(low, high time.Duration) retry.Backoff {
	low = max(0, min(low, high))
	if low == 0 || low == high {
		return func(retry.Attempt) time.Duration { return low }
	}
	extra := retry.FullJitter(min(low, high-low), high-low)
	return func(a retry.Attempt) time.Duration { return low + extra(a) }
}

func noDelay(retry.Attempt) time.Duration { return 0 }
