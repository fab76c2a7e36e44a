package body

import (
	"io"
	"net/http"
)

// AtEnd runs done when the body of resp ends, fails or is closed, possibly more than once. For an
// empty body, or an upgraded connection, it runs done at once.
func AtEnd(resp *http.Response, done func()) {
	if Empty(resp.Body) || Upgraded(resp) {
		done()
		return
	}
	resp.Body = &ending{resp.Body, done}
}

type ending struct {
	io.ReadCloser
	done func()
}

func (e *ending) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if err != nil {
		e.done()
	}
	return n, err
}

func (e *ending) Close() error {
	defer e.done()
	return e.ReadCloser.Close()
}
