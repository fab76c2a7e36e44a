package hashicorp_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/headroom/headroom/mocksrv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const api = "https://api.example.com/things"

// onFakeTime runs test with a mock server, and a quiet go-retryablehttp client that reaches it.
func onFakeTime(t *testing.T, name string, cfg mocksrv.Config, test func(*testing.T, *mocksrv.Server, *retryablehttp.Client)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			srv := mocksrv.InMemory(t, cfg)
			test(t, srv, clientOf(srv))
		})
	})
}

func clientOf(rt http.RoundTripper) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.Logger, c.HTTPClient = nil, &http.Client{Transport: rt}
	return c
}

func script(replies ...mocksrv.Reply) mocksrv.Config { return mocksrv.Config{Script: replies} }

func always(reply mocksrv.Reply) mocksrv.Config {
	return mocksrv.Config{Faults: []mocksrv.Fault{{Reply: reply, Rate: 1}}}
}

func redirect(status int, to string) mocksrv.Reply {
	return mocksrv.Reply{Status: status, Header: http.Header{"Location": {to}}}
}

// A result is a call with its response read to the end.
type result struct {
	status int
	body   string
	err    error
}

func read(resp *http.Response, err error) result {
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, string(data), err}
}

// send makes a call, with a body unless it is a GET. The header is a name and a value, or nothing.
func send(ctx context.Context, client *http.Client, method string, header ...string) result {
	var payload io.Reader
	if method != http.MethodGet {
		payload = strings.NewReader("payload")
	}
	req, err := http.NewRequestWithContext(ctx, method, api, payload)
	if err != nil {
		return result{err: err}
	}
	if len(header) > 0 {
		req.Header.Set(header[0], header[1])
	}
	return read(client.Do(req))
}

func requireStatus(t *testing.T, want int, got result) {
	t.Helper()
	require.NoError(t, got.err)
	require.Equal(t, want, got.status)
}

// runJob makes n concurrent calls, all of which must succeed.
func runJob(t *testing.T, client *http.Client, n int) {
	t.Helper()
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			got := send(t.Context(), client, http.MethodGet)
			assert.NoError(t, got.err)
			assert.Equal(t, http.StatusOK, got.status)
		})
	}
	wg.Wait()
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// custom is a policy of the user's that decides as the default one does.
func custom(ctx context.Context, resp *http.Response, err error) (bool, error) {
	return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
}
