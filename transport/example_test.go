package transport_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/transport"
)

// signer stands for middleware that must run afresh for each attempt.
type signer struct {
	next  http.RoundTripper
	nonce atomic.Int64
}

func (s *signer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Nonce", fmt.Sprint(s.nonce.Add(1)))
	return s.next.RoundTrip(req)
}

func ExampleChain() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Nonce") == "1" {
			w.Header().Set("Retry-After", "0.01")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, "nonce ", r.Header.Get("Nonce"))
	}))
	defer server.Close()

	sign := func(next http.RoundTripper) http.RoundTripper { return &signer{next: next} }
	client := &http.Client{
		Transport: transport.Chain(http.DefaultTransport, transport.Retry(headroom.WithMaxAttempts(3)), transport.Pace(), sign),
	}
	resp, err := client.Get(server.URL)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	_, _ = io.Copy(os.Stdout, resp.Body)
	// Output: nonce 2
}
