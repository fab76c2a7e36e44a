package mocksrv_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/headroom/headroom/mocksrv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// chat is 86 bytes long, so it costs 22 tokens in and 100 out.
const chat = `{"model":"small","max_tokens":100,"messages":[{"role":"user","content":"Say hello."}]}`

func one(p mocksrv.Policy) mocksrv.Config { return mocksrv.Config{Policies: []mocksrv.Policy{p}} }

// newRequest takes header names and values in turn.
func newRequest(t testing.TB, method, url, body string, header ...string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return req
}

type answer struct {
	status int
	header http.Header
	body   string
}

func do(t testing.TB, srv *mocksrv.Server, req *http.Request) answer {
	t.Helper()
	resp, err := srv.Client().Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp.StatusCode, resp.Header, string(body)}
}

func get(t testing.TB, srv *mocksrv.Server, path string, header ...string) answer {
	t.Helper()
	return do(t, srv, newRequest(t, http.MethodGet, srv.URL+path, "", header...))
}

func post(t testing.TB, srv *mocksrv.Server, path, body string, header ...string) answer {
	t.Helper()
	return do(t, srv, newRequest(t, http.MethodPost, srv.URL+path, body, header...))
}

// drain sends requests until one is refused, and returns how many were not.
func drain(t testing.TB, srv *mocksrv.Server, path string, header ...string) int {
	t.Helper()
	for n := range 10_000 {
		if get(t, srv, path, header...).status != http.StatusOK {
			return n
		}
	}
	require.FailNow(t, "never refused")
	return 0
}

// bubble runs a subtest on fake time, which starts at midnight on 1 January 2000 (Unix time 946684800).
func bubble(t *testing.T, name string, cfg mocksrv.Config, test func(*testing.T, *mocksrv.Server)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, mocksrv.InMemory(t, cfg)) })
	})
}

// bothWays runs a subtest in memory and over a socket, which must behave alike.
func bothWays(t *testing.T, name string, cfg mocksrv.Config, test func(*testing.T, *mocksrv.Server)) {
	t.Helper()
	bubble(t, name+"/memory", cfg, test)
	t.Run(name+"/socket", func(t *testing.T) { test(t, mocksrv.Start(t, cfg)) })
}
