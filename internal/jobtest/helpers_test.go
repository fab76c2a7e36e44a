package jobtest

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

func with(req *http.Request, opts ...headroom.CallOption) *http.Request {
	return req.WithContext(headroom.ForCall(req.Context(), opts...))
}

func within(t *testing.T, d time.Duration, req *http.Request) *http.Request {
	ctx, cancel := context.WithTimeout(req.Context(), d)
	t.Cleanup(cancel)
	return req.WithContext(ctx)
}

// slow answers as step does, after d.
func slow(d time.Duration, step fake.RoundTripper) fake.RoundTripper {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(d)
		return step(req)
	}
}

// A client is a transport under test, with its events.
type client struct {
	*headroom.Transport
	t   *testing.T
	log *fake.Log
}

func newClient(t *testing.T, base http.RoundTripper, opts ...headroom.Option) client {
	log := new(fake.Log)
	opts = append([]headroom.Option{headroom.WithHooks(log.Hooks())}, opts...)
	return client{headroom.NewTransport(base, opts...), t, log}
}

func serve(t *testing.T, cfg mocksrv.Config, opts ...headroom.Option) (client, *mocksrv.Server) {
	srv := mocksrv.InMemory(t, cfg)
	return newClient(t, srv, opts...), srv
}

func (c client) send(req *http.Request) fake.Result { return fake.Send(c, cloneRequest(req)) }

// cloneRequest returns a copy of req with an unread body.
func cloneRequest(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	if req.GetBody != nil {
		req.Body, _ = req.GetBody()
	}
	return req
}

// goes sends req n times in turn, and requires each call to succeed without a wait.
func (c client) goes(n int, req *http.Request) {
	c.t.Helper()
	for i := range n {
		r := c.send(req)
		require.NoError(c.t, r.Err, "call %d", i+1)
		require.Less(c.t, r.Status, 300, "call %d", i+1)
		require.Equal(c.t, headroom.Stats{Attempts: 1}, headroom.StatsOf(r.Response), "call %d", i+1)
	}
}

// waits requires req to succeed at its first attempt, after a time within the bounds.
func (c client) waits(least, most time.Duration, req *http.Request) {
	c.t.Helper()
	r := c.send(req)
	require.NoError(c.t, r.Err)
	require.Less(c.t, r.Status, 300)
	require.Equal(c.t, 1, headroom.StatsOf(r.Response).Attempts)
	between(c.t, least, most, r.Took)
}

// refuses requires req to be refused at once, for the given cause.
func (c client) refuses(cause hooks.Reason, req *http.Request) headroom.WaitError {
	c.t.Helper()
	r := c.send(req)
	var refusal *headroom.WaitError
	require.ErrorAs(c.t, r.Err, &refusal, "status %d after %v", r.Status, r.Took)
	assert.Equal(c.t, cause, refusal.Cause)
	assert.Zero(c.t, r.Took)
	return *refusal
}

// holds requires that req could not go now. It sends nothing, and no time passes.
func (c client) holds(req *http.Request) headroom.WaitError {
	c.t.Helper()
	return c.refuses(hooks.NoWait, with(req, headroom.NoWait()))
}

// rejected sends req once, and requires the server to answer with status.
func (c client) rejected(status int, req *http.Request) {
	c.t.Helper()
	r := c.send(with(req, headroom.MaxAttempts(1)))
	require.NoError(c.t, r.Err)
	require.Equal(c.t, status, r.Status)
}

// start begins n calls together, and returns when all have ended or blocked. The function that it
// returns waits for their results.
func (c client) start(n int, req *http.Request) func() []fake.Result {
	var wg sync.WaitGroup
	results := make([]fake.Result, n)
	for i := range results {
		wg.Go(func() { results[i] = c.send(req) })
	}
	synctest.Wait()
	return func() []fake.Result {
		wg.Wait()
		return results
	}
}

// succeed requires every result to be a success, and returns the time of the slowest.
func succeed(t *testing.T, results []fake.Result) (slowest time.Duration) {
	t.Helper()
	for _, r := range results {
		require.NoError(t, r.Err)
		require.Less(t, r.Status, 300)
		slowest = max(slowest, r.Took)
	}
	return slowest
}

func between(t *testing.T, least, most, got time.Duration) {
	t.Helper()
	assert.True(t, least <= got && got <= most, "%v is not between %v and %v", got, least, most)
}

const (
	ietf       = mocksrv.Draft11
	xRateLimit = mocksrv.XRateLimit
	second     = time.Second
	minute     = time.Minute
)

// left reports n of 100 units, and a reset in a minute.
func left(n int, more ...string) []string {
	return append(more, "X-Ratelimit-Limit: 100", "X-Ratelimit-Remaining: "+strconv.Itoa(n), "X-Ratelimit-Reset: 60")
}
