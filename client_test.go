package headroom_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/transport"
)

func TestDefaultBaseKeepsConnectionsBetweenWaves(t *testing.T) {
	const wave = 20
	var dialed atomic.Int32
	var arrived sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dialed.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	client := headroom.NewClient()
	defer client.CloseIdleConnections()
	for _, calls := range []int{1, wave, wave, wave} {
		arrived.Add(calls)
		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() {
				if resp, err := client.Get(server.URL); assert.NoError(t, err) {
					_ = resp.Body.Close()
				}
			})
		}
		wg.Wait()
	}
	assert.EqualValues(t, wave, dialed.Load())
	assert.Zero(t, client.Timeout)
}

func TestNilBaseHonoursAReplacedDefault(t *testing.T) {
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	http.DefaultTransport = fake.Answer(http.StatusTeapot)
	assert.Equal(t, http.StatusTeapot, fake.Get(t.Context(), headroom.NewTransport(nil)).Status)
	assert.Equal(t, http.StatusTeapot, fake.Get(t.Context(), transport.Chain(nil, transport.Retry())).Status)
}

func TestPlainCallBarelyAllocates(t *testing.T) {
	rt, req := headroom.NewTransport(instant()), fake.Request(t.Context(), http.MethodGet, nil)
	allocs := testing.AllocsPerRun(1000, func() {
		resp, _ := rt.RoundTrip(req)
		headroom.StatsOf(resp)
	})
	assert.LessOrEqual(t, allocs, 2.0)
}
