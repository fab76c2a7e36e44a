package transport

import (
	"net/http"
	"slices"

	"github.com/headroom/headroom/internal/config"
)

// An Option is one of the options of package headroom.
type Option = config.Option

// A Middleware wraps a transport in another.
type Middleware func(next http.RoundTripper) http.RoundTripper

// Chain wraps base in the middlewares, the first outermost. A nil base means
// [http.DefaultTransport]. The result passes CloseIdleConnections down to base, even through
// middleware that has no such method.
func Chain(base http.RoundTripper, middlewares ...Middleware) http.RoundTripper {
	chain := orDefault(base)
	for i, wrap := range slices.Backward(middlewares) {
		config.Require(wrap != nil, "Chain", "middleware number %d is nil", i+1)
		outer := wrap(chain)
		if _, ok := outer.(idleCloser); !ok {
			outer = &forwarder{outer, chain}
		}
		chain = outer
	}
	return chain
}

func orDefault(rt http.RoundTripper) http.RoundTripper {
	if rt == nil {
		return http.DefaultTransport
	}
	return rt
}

type idleCloser interface{ CloseIdleConnections() }

func closeIdle(rt http.RoundTripper) {
	if closer, ok := rt.(idleCloser); ok {
		closer.CloseIdleConnections()
	}
}

// A forwarder carries CloseIdleConnections past a middleware that lacks it.
type forwarder struct {
	http.RoundTripper
	next http.RoundTripper
}

func (f *forwarder) CloseIdleConnections() { closeIdle(f.next) }
