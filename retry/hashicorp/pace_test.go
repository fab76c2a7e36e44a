package hashicorp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/retry/hashicorp"
)

// pacedWays are the two ways to move that bring a pacer, and take over the HTTPClient's settings.
var pacedWays = map[string]func(*retryablehttp.Client) *http.Client{
	"Pace":      func(c *retryablehttp.Client) *http.Client { hashicorp.Pace(c); return c.StandardClient() },
	"NewClient": func(c *retryablehttp.Client) *http.Client { return hashicorp.NewClient(c) },
	"Pace twice": func(c *retryablehttp.Client) *http.Client {
		hashicorp.Pace(c)
		hashicorp.Pace(c, headroom.WithMaxWait(time.Hour))
		return c.StandardClient()
	},
	"every step": func(c *retryablehttp.Client) *http.Client {
		hashicorp.Pace(c)
		c.CheckRetry, c.Backoff = hashicorp.Policy()
		return hashicorp.NewClient(c)
	},
}

func TestPacedWays(t *testing.T) {
	for name, move := range pacedWays {
		onFakeTime(t, name+"/no rejections, and Timeout does not count the line", mocksrv.Limit(10, time.Minute),
			func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
				c.HTTPClient.Timeout = 5 * time.Second
				start := time.Now()
				runJob(t, move(c), 35)
				assert.Equal(t, mocksrv.Stats{Requests: 35, Accepted: 35}, srv.Stats())
				assert.Less(t, time.Since(start), 200*time.Second)
			})
		onFakeTime(t, name+"/Timeout ends a stalled attempt", script(mocksrv.Reply{Break: mocksrv.Stall}),
			func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
				c.HTTPClient.Timeout = 5 * time.Second
				start := time.Now()
				requireStatus(t, 200, send(t.Context(), move(c), "GET"))
				assert.Equal(t, 2, srv.Stats().Requests)
				assert.InDelta(t, 6.5, time.Since(start).Seconds(), 0.5)
			})
		onFakeTime(t, name+"/Timeout ends a stalled body", script(mocksrv.Reply{Break: mocksrv.StallBody}),
			func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
				c.HTTPClient.Timeout = 5 * time.Second
				start := time.Now()
				require.ErrorIs(t, send(t.Context(), move(c), "GET").err, context.DeadlineExceeded)
				assert.Equal(t, 5*time.Second, time.Since(start))
			})
		onFakeTime(t, name+"/the response's context outlives Timeout", mocksrv.Config{},
			func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
				c.HTTPClient.Timeout = 5 * time.Second
				resp, err := move(c).Get(api)
				requireStatus(t, 200, read(resp, err))
				time.Sleep(time.Minute)
				assert.NoError(t, resp.Request.Context().Err())
			})
		onFakeTime(t, name+"/retries are not multiplied", always(mocksrv.Reply{Status: 500}),
			func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
				c.RetryMax = 2
				send(t.Context(), move(c), "GET")
				assert.Equal(t, 3, srv.Stats().Requests)
			})
		onFakeTime(t, name+"/nor by a Headroom transport beneath", always(mocksrv.Reply{Status: 500}),
			func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
				c.RetryMax, c.HTTPClient.Transport = 2, transportFunc(headroom.NewTransport(srv).RoundTrip)
				send(t.Context(), move(c), "GET")
				assert.Equal(t, 3, srv.Stats().Requests)
			})
		onFakeTime(t, name+"/a shared HTTPClient is left alone", mocksrv.Config{},
			func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
				shared := c.HTTPClient
				shared.Timeout = time.Second
				move(c)
				assert.Equal(t, &http.Client{Transport: srv, Timeout: time.Second}, shared)
			})
		onFakeTime(t, name+"/the jar and redirect policy carry over",
			script(mocksrv.Reply{Status: 200, Header: http.Header{"Set-Cookie": {"a=b"}}}, redirect(302, "/other")),
			func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
				errStay := errors.New("stay")
				c.RetryMax = 0
				c.HTTPClient.Jar, _ = cookiejar.New(nil)
				c.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return errStay }
				client := move(c)
				requireStatus(t, 200, send(t.Context(), client, "GET"))
				require.ErrorIs(t, send(t.Context(), client, "GET").err, errStay)
				assert.Equal(t, "a=b", srv.Requests()[1].Header.Get("Cookie"))
			})
		t.Run(name+"/over a socket, from a client with nothing set", func(t *testing.T) {
			srv := mocksrv.Start(t, mocksrv.Config{})
			for _, c := range []*retryablehttp.Client{{}, {HTTPClient: &http.Client{Timeout: time.Minute}}} {
				requireStatus(t, 200, read(move(c).Get(srv.URL)))
			}
		})
	}
}

func TestARefusalIsNotRetried(t *testing.T) {
	ours, _ := hashicorp.Policy()
	for name, check := range map[string]retryablehttp.CheckRetry{
		"default":    retryablehttp.DefaultRetryPolicy,
		"propagated": retryablehttp.ErrorPropagatedRetryPolicy,
		"custom":     custom,
		"ours":       ours,
	} {
		onFakeTime(t, name, mocksrv.Limit(1, 3*time.Hour), func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
			c.CheckRetry = check
			hashicorp.Pace(c)
			start := time.Now()
			requireStatus(t, 200, read(c.Get(api)))

			var refusal *headroom.WaitError
			require.ErrorAs(t, read(c.Get(api)).err, &refusal)
			assert.WithinDuration(t, start.Add(3*time.Hour), refusal.RetryAt, 5*time.Second)
			assert.Zero(t, time.Since(start))
			assert.Equal(t, 1, srv.Stats().Requests)
		})
	}
}

func TestPace(t *testing.T) {
	onFakeTime(t, "keeps the propagated policy's errors", always(mocksrv.Reply{Status: 502}),
		func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
			c.CheckRetry = retryablehttp.ErrorPropagatedRetryPolicy
			hashicorp.Pace(c)
			assert.ErrorContains(t, read(c.Get(api)).err, "502")
		})
	onFakeTime(t, "shares a pacer between clients", mocksrv.Limit(5, time.Minute),
		func(t *testing.T, srv *mocksrv.Server, c *retryablehttp.Client) {
			pacer := hashicorp.Pace(c)
			other := clientOf(nil)
			other.HTTPClient = c.HTTPClient
			assert.Same(t, pacer, hashicorp.Pace(other))
			runJob(t, c.StandardClient(), 5)
			runJob(t, other.StandardClient(), 5)
			assert.Zero(t, srv.Stats().Rejected)
		})
	onFakeTime(t, "replaces the pacer when given options again", mocksrv.Config{},
		func(t *testing.T, _ *mocksrv.Server, c *retryablehttp.Client) {
			hashicorp.Pace(c, headroom.WithLimit(policy.Limit{Host: "api.example.com", Rate: 1, Per: time.Minute}))
			hashicorp.Pace(c, headroom.WithLimit(policy.Limit{Host: "api.example.com", Rate: 1}))
			start := time.Now()
			runJob(t, c.StandardClient(), 4)
			assert.InDelta(t, 3, time.Since(start).Seconds(), 0.5)
		})
}

type idleCounter struct {
	http.RoundTripper
	closed int
}

func (c *idleCounter) CloseIdleConnections() { c.closed++ }

func TestCloseIdleConnectionsReachesTheTransport(t *testing.T) {
	counter := new(idleCounter)
	c := clientOf(counter)
	hashicorp.Pace(c)
	c.HTTPClient.CloseIdleConnections()
	hashicorp.NewClient(c).CloseIdleConnections()
	c.CheckRetry = custom
	hashicorp.NewClient(c).CloseIdleConnections()
	assert.Equal(t, 3, counter.closed)
}

func TestANilClientIsNamed(t *testing.T) {
	assert.PanicsWithValue(t, "headroom: hashicorp.Pace: the client is nil", func() { hashicorp.Pace(nil) })
	assert.PanicsWithValue(t, "headroom: hashicorp.Options: the client is nil", func() { hashicorp.Options(nil) })
	assert.PanicsWithValue(t, "headroom: hashicorp.NewClient: the client is nil", func() { hashicorp.NewClient(nil) })
}
