package mocksrv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strconv"
	"sync"
	"syscall"
)

// RoundTrip answers a request in memory, whatever its URL. A broken connection gives the errors
// that a socket would: ECONNRESET before the headers, and io.ErrUnexpectedEOF after them.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	x := s.newExchange(r)
	traceWritten(r.Context())
	err := x.prepare()
	if err == nil && (x.status == 0 || x.events.count > 0 || x.reply.Break != "") {
		return x.deliverPiped()
	}
	x.release()
	x.closeBody()
	if err != nil {
		return nil, clientError(r.Context(), err)
	}
	whole := &struct { // one allocation for both
		http.Response
		body wholeBody
	}{Response: newResponse(r, x.status, make(http.Header, len(x.fields)))}
	x.copyHeader(whole.Header)
	if !hasContent(x.method, x.status) || len(x.content) == 0 {
		x.recycle()
		return &whole.Response, nil
	}
	whole.body.owner, whole.body.rest = x, x.content
	whole.Body, whole.ContentLength = &whole.body, int64(len(x.content))
	return &whole.Response, nil
}

// traceWritten tells a client that watches for it that its request may have reached the server.
func traceWritten(ctx context.Context) {
	trace := httptrace.ContextClientTrace(ctx)
	if trace == nil || ctx.Err() != nil {
		return
	}
	if trace.WroteHeaders != nil {
		trace.WroteHeaders()
	}
	if trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{})
	}
}

func clientError(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errBroken):
		return &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	default:
		return err
	}
}

func newResponse(r *http.Request, status int, header http.Header) http.Response {
	text := "200 OK"
	if status != http.StatusOK {
		text = strconv.Itoa(status) + " " + http.StatusText(status)
	}
	return http.Response{
		Status: text, StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: http.NoBody, Request: r,
	}
}

func hasContent(method string, status int) bool {
	return method != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
}

// A wholeBody reads straight from an exchange's buffer, and recycles the exchange when closed.
type wholeBody struct {
	mu    sync.Mutex // Close may interrupt Read
	owner *exchange
	rest  []byte
}

func (b *wholeBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.owner == nil:
		return 0, http.ErrBodyReadAfterClose
	case len(b.rest) == 0:
		return 0, io.EOF
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}

func (b *wholeBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.owner != nil {
		b.owner.recycle()
		b.owner, b.rest = nil, nil
	}
	return nil
}

// deliverPiped runs deliver beside the caller, for answers that are written over time.
func (x *exchange) deliverPiped() (*http.Response, error) {
	sent := x.request
	ctx, hangUp := context.WithCancel(sent.Context())
	x.request = asReceived(ctx, sent, &x.call)
	p := newPipe(ctx, sent, hangUp, x.server.closed)
	x.server.track(p)
	go func() {
		err := errBroken
		defer func() {
			if v := recover(); v != nil && v != http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
				err = fmt.Errorf("mocksrv: the handler panicked: %v", v)
			}
			if ctx.Err() != nil { // the handler may have stopped short
				err = errBroken
			}
			x.release()
			if sent.Body != nil {
				_ = sent.Body.Close()
			}
			x.server.forget(p)
			p.finish(err)
			hangUp()
			x.recycle()
		}()
		err = x.deliver(p, x.request)
	}()
	return p.response()
}

// track has Close hang up on p's handler, even if no client is reading from it.
func (s *Server) track(p *pipe) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pipes[p] = struct{}{}
	select {
	case <-s.closed:
		p.hangUp()
	default:
	}
}

func (s *Server) forget(p *pipe) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pipes, p)
}

// asReceived returns a client's request as a server would hand it to a handler.
func asReceived(ctx context.Context, sent *http.Request, c *call) *http.Request {
	r := sent.Clone(ctx)
	r.Method, r.Host, r.RequestURI = c.method, c.host, sent.URL.RequestURI()
	r.URL.Scheme, r.URL.Host, r.URL.User, r.URL.Path = "", "", nil, c.path
	r.RemoteAddr = cmp.Or(sent.RemoteAddr, "127.0.0.1:1024")
	r.Proto, r.ProtoMajor, r.ProtoMinor = "HTTP/1.1", 1, 1
	if r.Header == nil {
		r.Header = http.Header{}
	}
	if r.ContentLength == 0 && r.Body != nil && r.Body != http.NoBody {
		r.ContentLength = -1
	}
	return r
}
