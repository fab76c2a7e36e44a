package main

import (
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/headroom/headroom"
)

// A client is one of the libraries compared.
type client struct {
	name string
	// setup says how wrap configures it, and tag says so in a few words.
	setup, tag string
	// wrap puts it over base, as a careful user would who knew the documented limit and the job's size.
	wrap func(base http.RoundTripper, s scenario) http.RoundTripper
}

func clients() []client {
	return []client{
		{"Headroom", "default settings, not told the limit", "default settings", newHeadroom},
		{"go-retryablehttp", "default settings, which follow Retry-After", "default settings", newRetryable},
		{"failsafe-go", "its HTTP retry policy with backoff, over its limiter, set 2% under the documented limit", "told the limit", newFailsafe},
		{"x/time/rate", "Wait before each call, set 2% under the documented limit; it does not retry", "told the limit", newRate},
	}
}

func newHeadroom(base http.RoundTripper, _ scenario) http.RoundTripper {
	return headroom.NewTransport(base)
}

func newRetryable(base http.RoundTripper, _ scenario) http.RoundTripper {
	c := retryablehttp.NewClient()
	c.HTTPClient.Transport, c.Logger = base, nil
	return c.StandardClient().Transport
}

func newFailsafe(base http.RoundTripper, s scenario) http.RoundTripper {
	l := s.documented.withSlack()
	limiter := ratelimiter.NewBurstyBuilder[*http.Response](uint(l.burst), l.earning(l.burst))
	if l.kind == counter {
		// A second burst would meet the first one still counted.
		limiter = ratelimiter.NewSmoothBuilder[*http.Response](uint(l.quota), l.period)
	}
	// It gets as many attempts and the same backoff as the other two that retry. By default it has no delay.
	retry := failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(5).WithBackoff(time.Second, 30*time.Second)
	return failsafehttp.NewRoundTripper(base, retry.Build(), limiter.WithMaxWaitTime(time.Hour).Build())
}

func newRate(base http.RoundTripper, s scenario) http.RoundTripper {
	l := s.documented.withSlack()
	burst := l.burst
	if l.kind != bucket && s.calls > l.quota {
		// Within one period it would let through a burst and a whole period's refill, which is twice the quota.
		burst = 1
	}
	return waiting{rate.NewLimiter(rate.Limit(float64(l.quota)/l.period.Seconds()), burst), base}
}

// withSlack runs 2% slow. A limiter set to the exact limit is rejected whenever a call arrives a little
// early, and then loses a whole period.
func (l limit) withSlack() limit {
	l.period += l.period / 50
	return l
}

type waiting struct {
	limiter *rate.Limiter
	base    http.RoundTripper
}

func (w waiting) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := w.limiter.Wait(req.Context()); err != nil {
		return nil, err
	}
	return w.base.RoundTrip(req)
}
