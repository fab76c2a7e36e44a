package proxy

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/mocksrv"
)

func TestRefusalSaysWhyAndWhenToComeBack(t *testing.T) {
	api := mocksrv.Start(t, mocksrv.Limit(1, time.Hour))
	p := start(t, "upstreams: {url: %s}", api.URL)
	require.Equal(t, http.StatusOK, p.get("/").status)

	got := p.get("/")
	assert.Equal(t, http.StatusTooManyRequests, got.status)
	refused := got.problem(t)
	assert.Equal(t, "max-wait", refused.Reason)
	assert.False(t, refused.MayHaveRun)
	assert.Contains(t, refused.Detail, "Nothing was sent.")
	assert.InDelta(t, 3600, refused.RetryAfter, 60)
	assert.Equal(t, strconv.Itoa(refused.RetryAfter), got.header.Get("Retry-After"))
	assert.Equal(t, 1, api.Stats().Requests)

	p.queue(p.request(http.MethodGet, "/", nil, "Headroom-Max-Wait: 2h"))
}

func TestCallersWaitTenMinutesByDefault(t *testing.T) {
	p := start(t, "upstreams: {url: %s}", mocksrv.Start(t, mocksrv.Limit(1, 9*time.Minute)).URL)
	require.Equal(t, http.StatusOK, p.get("/").status)
	p.queue(p.request(http.MethodGet, "/", nil))
}

func TestCallsAreNotTakenForPagesBeingServed(t *testing.T) {
	serving := context.WithValue(t.Context(), http.ServerContextKey, new(http.Server))
	assert.Nil(t, new(call).transportContext(serving).Value(http.ServerContextKey))
}

func TestLongestWaitBoundsTheTimeInAnyLine(t *testing.T) {
	p, api, _, _ := occupied(t, "max_wait: 10ms")
	got := p.get("/late")
	assert.Equal(t, http.StatusTooManyRequests, got.status)
	assert.Equal(t, "max-wait", got.problem(t).Reason)
	assert.NotEmpty(t, got.header.Get("Retry-After"))
	assert.Equal(t, []string{"/first"}, api.targets())
}

func TestCallIsCutShortOnlyWhileItWaits(t *testing.T) {
	for name, released := range map[string]bool{"released": true, "still in line": false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			c := &call{cancel: cancel, stopping: t.Context(), maxWait: time.Minute}
			c.joinLine(hooks.Wait{})
			time.Sleep(59 * time.Second)
			if released {
				assert.True(t, c.endWait())
			}
			time.Sleep(2 * time.Second)
			assert.Equal(t, released, ctx.Err() == nil, name)
			assert.Equal(t, released, c.endWait(), name)
		})
	}
}

func TestPrioritiesOrderTheLine(t *testing.T) {
	p, api, _, release := occupied(t, "")
	var calls []<-chan reply
	for _, priority := range []string{"low", "normal", "high"} {
		calls = append(calls, p.queue(p.request(http.MethodGet, "/"+priority, nil, "Headroom-Priority: "+priority)))
	}
	release()
	for _, answered := range calls {
		assert.Equal(t, http.StatusOK, (<-answered).status)
	}
	assert.Equal(t, []string{"/first", "/high", "/normal", "/low"}, api.targets())
}

func TestLineIsBounded(t *testing.T) {
	p, _, _, _ := occupied(t, "max_waiting: 1")
	p.queue(p.request(http.MethodGet, "/", nil))
	got := p.get("/")
	assert.Equal(t, http.StatusTooManyRequests, got.status)
	assert.Equal(t, "line-full", got.problem(t).Reason)
}

func TestCallerThatLeavesGivesUpItsPlace(t *testing.T) {
	p, api, _, release := occupied(t, "")
	for _, request := range []string{"GET /gone HTTP/1.1\nHost: localhost\n\n", "POST /gone HTTP/1.1\nHost: localhost\nContent-Length: 2\n\n{}"} {
		c, _ := p.dial(request)
		p.awaitWaiting(1)
		require.NoError(t, c.Close())
		p.awaitWaiting(0)
	}
	release()
	p.get("/next")
	assert.Equal(t, []string{"/first", "/next"}, api.targets())
}

func TestTimeInLineIsNotTheCallersSlowness(t *testing.T) {
	t.Parallel()
	api := newUpstream(t, nil)
	b := defaultBounds()
	b.stall = 500 * time.Millisecond
	p := startWithin(t, b, "upstreams: {url: %s, limits: {rate: 1, per: 700ms}}", api.URL)
	p.get("/")
	kept := p.begin(p.request(http.MethodPost, "/", strings.NewReader("kept")))
	streamed := p.begin(p.request(http.MethodPost, "/", unsized("streamed")))
	assert.Equal(t, http.StatusOK, (<-kept).status)
	assert.Equal(t, http.StatusOK, (<-streamed).status)
}

func TestUnreachableUpstreamIs503(t *testing.T) {
	gone := httptest.NewServer(nil)
	p := start(t, "upstreams: {url: %s}", gone.URL)
	gone.Close()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		got := p.do(p.request(method, "/secret-path", nil, "Headroom-Max-Wait: 0"))
		assert.Equal(t, http.StatusServiceUnavailable, got.status, got.body)
		assert.Equal(t, "server-down", got.problem(t).Reason)
		assert.False(t, got.problem(t).MayHaveRun)
		assert.NotEmpty(t, got.header.Get("Retry-After"))
		assert.NotContains(t, got.body, "secret-path")
	}
}

func TestRefusalForAServerThatIsDownIs503(t *testing.T) {
	assert.Equal(t, http.StatusServiceUnavailable, refusal(hooks.ServerDown, hooks.Budget{}, time.Now()).Status)
	assert.Equal(t, http.StatusServiceUnavailable, refusal(hooks.NoWait, hooks.Budget{DownSince: time.Now()}, time.Now()).Status)
}

func TestPostThatMayHaveRunIsSentOnceAndSaysSo(t *testing.T) {
	api := newUpstream(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	p := start(t, "upstreams: {url: %s}", api.URL)
	got := p.do(p.request(http.MethodPost, "/", strings.NewReader("pay")))
	assert.Equal(t, http.StatusBadGateway, got.status)
	assert.True(t, got.problem(t).MayHaveRun)
	assert.Empty(t, got.header.Get("Retry-After"))
	assert.Len(t, api.requests(), 1)
}

func TestShutdownFinishesCallsInFlightAndAnswersThoseInLine(t *testing.T) {
	p, api, first, release := occupied(t, "admin: 0")
	health := "http://" + p.AdminAddr().String() + "/healthz"
	waiting := p.queue(p.request(http.MethodPost, "/waiting", strings.NewReader("{}")))
	assert.Equal(t, http.StatusOK, p.get(health).status)

	p.signal()
	got := <-waiting
	assert.Equal(t, http.StatusServiceUnavailable, got.status)
	assert.Equal(t, "The proxy is shutting down. Nothing was sent.", got.problem(t).Detail)
	assert.Equal(t, http.StatusServiceUnavailable, p.get(health).status)

	release()
	assert.Equal(t, "done", (<-first).body)
	require.NoError(t, p.wait())
	assert.Equal(t, []string{"/first"}, api.targets())
}

func TestShutdownAnswersACallBetweenAttempts(t *testing.T) {
	api := newUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	p := start(t, "upstreams: {url: %s}", api.URL)
	answered := p.begin(p.request(http.MethodPost, "/", nil))
	eventually(t, func() bool { return strings.Contains(p.logText(), "retrying") })
	p.signal()
	assert.Equal(t, "The proxy is shutting down. No attempt took effect.", (<-answered).problem(t).Detail)
}

func TestShutdownDoesNotWaitForEver(t *testing.T) {
	api := newUpstream(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	b := defaultBounds()
	b.shutdown = soon
	p := startWithin(t, b, "upstreams: {url: %s}", api.URL)
	p.begin(p.request(http.MethodGet, "/", nil))
	eventually(t, func() bool { return len(api.requests()) == 1 })
	p.signal()
	assert.ErrorContains(t, p.wait(), "still in flight")
}
