package hashicorp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/retry/hashicorp"
)

func withOptions(base http.RoundTripper, c *retryablehttp.Client) *http.Client {
	return &http.Client{Transport: headroom.NewTransport(base, hashicorp.Options(c)...)}
}

func TestOptions(t *testing.T) {
	onFakeTime(t, "RetryMax", mocksrv.Config{}, func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
		for retryMax, want := range map[int]int{-1: 1, 0: 1, 2: 3, math.MaxInt: 7} {
			srv := mocksrv.InMemory(t, mocksrv.Script(500, 500, 500, 500, 500, 500))
			c.RetryMax = retryMax
			require.NoError(t, send(t.Context(), withOptions(srv, c), "GET").err)
			assert.Equal(t, want, srv.Stats().Requests, "RetryMax %d", retryMax)
		}
	})
	onFakeTime(t, "Timeout and waits", script(mocksrv.Reply{Break: mocksrv.Stall}),
		func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
			c.HTTPClient.Timeout, c.RetryWaitMin, c.RetryWaitMax = 5*time.Second, time.Minute, time.Minute
			hashicorp.Pace(c)
			start := time.Now()
			requireStatus(t, 200, send(t.Context(), withOptions(srv, c), "GET"))
			assert.Equal(t, 65*time.Second, time.Since(start))
		})
	onFakeTime(t, "a custom Backoff gets the arguments that it always did", mocksrv.Config{},
		func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
			cfg := script(mocksrv.Reply{Status: 500}, mocksrv.Reply{Break: mocksrv.ResetConnection}, mocksrv.Reply{Status: 502})
			var calls [][4]int64
			c.Backoff = func(low, high time.Duration, n int, resp *http.Response) time.Duration {
				status := 0
				if resp != nil {
					status = resp.StatusCode
				}
				calls = append(calls, [4]int64{int64(low), int64(high), int64(n), int64(status)})
				return 7 * time.Second
			}
			c.HTTPClient.Transport = mocksrv.InMemory(t, cfg)
			requireStatus(t, 200, read(c.Get(api)))
			start := time.Now()
			requireStatus(t, 200, send(t.Context(), withOptions(mocksrv.InMemory(t, cfg), c), "GET"))
			assert.Equal(t, 21*time.Second, time.Since(start))
			require.Len(t, calls, 6)
			assert.Equal(t, calls[:3], calls[3:])
		})
	onFakeTime(t, "a stock policy is still known after Pace", mocksrv.Config{},
		func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
			for _, check := range []retryablehttp.CheckRetry{retryablehttp.DefaultRetryPolicy, retryablehttp.ErrorPropagatedRetryPolicy} {
				c.CheckRetry = check
				hashicorp.Pace(c)
				hashicorp.Pace(c)
				requireStatus(t, 507, send(t.Context(), withOptions(mocksrv.InMemory(t, mocksrv.Script(507)), c), "GET"))
			}
		})
}

func TestACustomCheckRetry(t *testing.T) {
	unlessOK := func(_ context.Context, resp *http.Response, err error) (bool, error) {
		return err != nil || resp.StatusCode != http.StatusOK, nil
	}
	never := func(context.Context, *http.Response, error) (bool, error) { return false, nil }
	byBody := func(_ context.Context, resp *http.Response, _ error) (bool, error) {
		defer resp.Body.Close()
		data, err := io.ReadAll(resp.Body)
		return strings.Contains(string(data), "again"), err
	}
	long := strings.Repeat("x", 100<<10)
	for _, tt := range []struct {
		name, method string
		check        retryablehttp.CheckRetry
		reply        mocksrv.Reply
		requests     int
	}{
		{"adds a status", "GET", unlessOK, mocksrv.Reply{Status: 409}, 2},
		{"keeps a status that only the default retries", "GET", custom, mocksrv.Reply{Status: 507}, 2},
		{"declines a status", "GET", never, mocksrv.Reply{Status: 503}, 1},
		{"declines a throttle", "GET", never, mocksrv.Reply{Status: 429}, 1},
		{"declines an error", "GET", never, mocksrv.Reply{Break: mocksrv.ResetConnection}, 1},
		{"retries a 200 by its body", "GET", byBody, mocksrv.Reply{Status: 200, Body: "try again"}, 2},
		{"takes nothing from a body", "GET", byBody, mocksrv.Reply{Status: 200, Body: long}, 1},
		{"repeats a refused POST", "POST", unlessOK, mocksrv.Reply{Status: 429}, 2},
		{"repeats a POST throttled by a 403", "POST", byBody, mocksrv.Reply{Status: 403, Body: "rate limit exceeded, try again"}, 2},
		{"cannot repeat a POST that may have run", "POST", unlessOK, mocksrv.Reply{Status: 500}, 1},
		{"cannot overrule the server", "GET", unlessOK, mocksrv.Reply{Status: 429, Body: noCredit}, 1},
	} {
		onFakeTime(t, tt.name, script(tt.reply), func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
			c.CheckRetry = tt.check
			other := mocksrv.InMemory(t, script(tt.reply))
			for srv, client := range map[*mocksrv.Server]*http.Client{srv: hashicorp.NewClient(c), other: withOptions(other, c)} {
				got := send(t.Context(), client, tt.method)
				assert.Equal(t, tt.requests, srv.Stats().Requests)
				if tt.requests == 1 && tt.reply.Body != "" {
					assert.Equal(t, result{status: tt.reply.Status, body: tt.reply.Body}, got)
				}
			}
		})
	}
	onFakeTime(t, "is not shown a redirect", script(redirect(302, "/there")),
		func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
			c.CheckRetry = unlessOK
			requireStatus(t, 200, send(t.Context(), withOptions(srv, c), "GET"))
			assert.Equal(t, "/there", srv.Requests()[1].URL.Path)
		})
	onFakeTime(t, "leaves a declined throttle's pause in force", script(mocksrv.Reply{Status: 429, RetryAfter: time.Minute}),
		func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
			c.CheckRetry = never
			client, start := withOptions(srv, c), time.Now()
			requireStatus(t, 429, send(t.Context(), client, "GET"))
			requireStatus(t, 200, send(t.Context(), client, "GET"))
			assert.GreaterOrEqual(t, time.Since(start), time.Minute)
		})
	onFakeTime(t, "gets errors in the form that the default policy knows", mocksrv.Config{},
		func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
			c.CheckRetry = custom
			for cause, want := range map[error]int{&tls.CertificateVerificationError{Err: io.EOF}: 1, errors.New("unheard of"): 5} {
				failing := transportFunc(func(*http.Request) (*http.Response, error) { return nil, cause })
				var failed *headroom.Error
				require.ErrorAs(t, send(t.Context(), withOptions(failing, c), "GET").err, &failed)
				assert.Equal(t, want, failed.Attempts)
			}
		})
}
