// Package sdks sets up other people's API clients over Headroom. Its functions are the code in
// docs/sdks.md, and its tests run them against the mock's presets.
package sdks

import (
	"net/http"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	"github.com/go-resty/resty/v2"
	"github.com/google/go-github/v94/github"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"golang.org/x/oauth2"

	"github.com/headroom/headroom"
)

// GitHub returns a go-github client that leaves rate limits to Headroom.
func GitHub(base http.RoundTripper, token string, opts ...github.ClientOptionsFunc) (*github.Client, error) {
	return github.NewClient(append(opts,
		github.WithTransport(headroom.NewTransport(base)),
		github.WithAuthToken(token),
		github.WithDisableRateLimitCheck(),
	)...)
}

// OpenAI returns an openai-go client that leaves retries to Headroom.
func OpenAI(base http.RoundTripper, key string, opts ...option.RequestOption) openai.Client {
	transport := headroom.NewTransport(base, headroom.WithAttemptTimeout(10*time.Minute))
	return openai.NewClient(append(opts,
		option.WithHTTPClient(&http.Client{Transport: transport}),
		option.WithAPIKey(key),
		option.WithMaxRetries(0),
		option.WithMiddleware(repeatable),
	)...)
}

// repeatable lets Headroom repeat a POST after a 5xx or a lost connection, as the SDK would have.
func repeatable(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	return next(req.WithContext(headroom.ForCall(req.Context(), headroom.Idempotent())))
}

// Anthropic returns an anthropic-sdk-go client that leaves retries to Headroom.
func Anthropic(base http.RoundTripper, key string, opts ...anthropicoption.RequestOption) anthropic.Client {
	transport := headroom.NewTransport(base, headroom.WithAttemptTimeout(10*time.Minute))
	return anthropic.NewClient(append(opts,
		anthropicoption.WithHTTPClient(&http.Client{Transport: transport}),
		anthropicoption.WithAPIKey(key),
		anthropicoption.WithMaxRetries(0),
		anthropicoption.WithMiddleware(repeatable),
		anthropicoption.WithRequestTimeout(24*time.Hour), // its default of 10 minutes counts the wait for quota
	)...)
}

// Resty returns a resty client that leaves retries to Headroom.
func Resty(base http.RoundTripper, baseURL string) *resty.Client {
	return resty.New().
		SetTransport(headroom.NewTransport(base)).
		SetBaseURL(baseURL).
		SetRetryCount(0)
}

// LastingToken returns a client for one user of a shared transport, whose token outlasts any wait.
func LastingToken(shared *headroom.Transport, tokens oauth2.TokenSource) *http.Client {
	return &http.Client{Transport: &oauth2.Transport{Source: tokens, Base: shared}}
}

// ExpiringToken returns a client for one account, which takes its token after any wait.
func ExpiringToken(base http.RoundTripper, tokens oauth2.TokenSource) *http.Client {
	signer := &oauth2.Transport{Source: oauth2.ReuseTokenSource(nil, tokens), Base: base}
	return &http.Client{Transport: headroom.NewTransport(signer)}
}
