// Package pipe carries the mock server's answers to a client in memory, as a socket would.
package pipe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// pipeBuffer is how far a handler may write ahead of its client, as a socket's buffers let it.
const pipeBuffer = 256 << 10

// A Pipe is a connection in memory: a ResponseWriter at one end and a response's body at the other.
// It waits only on channels, which testing/synctest can see.
type Pipe struct {
	request *http.Request   // the client's
	ctx     context.Context // the handler's
	hangUp  context.CancelFunc
	closed  <-chan struct{} // the server's

	// The handler's side.
	header http.Header
	resp   *http.Response

	readable, writable chan struct{}

	mu      sync.Mutex
	buffer  bytes.Buffer
	flushed bool  // the client may have resp
	err     error // why nothing more will come
	trailer http.Header
}

// New returns a pipe for the client's request r. The handler runs under ctx, which hangUp cancels,
// and closed is closed with the server.
func New(ctx context.Context, r *http.Request, hangUp context.CancelFunc, closed <-chan struct{}) *Pipe {
	return &Pipe{
		request: r, ctx: ctx, hangUp: hangUp, closed: closed, header: http.Header{},
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Header implements [http.ResponseWriter].
func (p *Pipe) Header() http.Header { return p.header }

// WriteHeader implements [http.ResponseWriter].
func (p *Pipe) WriteHeader(status int) {
	if p.resp != nil || status < http.StatusOK {
		return
	}
	p.resp = new(newResponse(p.request, status, p.header.Clone()))
	p.resp.Body, p.resp.ContentLength = pipeBody{p}, -1
	if n, err := strconv.ParseInt(p.header.Get("Content-Length"), 10, 64); err == nil {
		p.resp.ContentLength = n
	}
}

func (p *Pipe) Write(b []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	if !hasContent(p.request.Method, p.resp.StatusCode) {
		return len(b), nil
	}
	for written := 0; ; {
		if err := p.ctx.Err(); err != nil {
			return written, err
		}
		p.mu.Lock()
		if !p.flushed && len(b) > 0 && p.resp.Header["Content-Type"] == nil {
			p.resp.Header.Set("Content-Type", http.DetectContentType(b))
		}
		n, _ := p.buffer.Write(b[written:min(len(b), written+pipeBuffer-p.buffer.Len())])
		due := p.flushed || p.buffer.Len() > 4<<10
		p.mu.Unlock()
		if due {
			p.Flush()
		}
		written += n
		if written == len(b) {
			return written, nil
		}
		select {
		case <-p.writable:
		case <-p.ctx.Done():
		}
	}
}

// Flush implements [http.Flusher].
func (p *Pipe) Flush() {
	p.WriteHeader(http.StatusOK)
	p.mu.Lock()
	p.flushed = true
	p.mu.Unlock()
	signal(p.readable)
}

// Finish ends the answer, cleanly if err is nil.
func (p *Pipe) Finish(err error) {
	p.mu.Lock()
	defer signal(p.readable)
	defer p.mu.Unlock()
	if err != nil || p.err != nil {
		p.err = cmp.Or(p.err, err)
		return
	}
	p.WriteHeader(http.StatusOK)
	p.err, p.trailer = io.EOF, trailer(p.header)
	if !p.flushed && p.resp.ContentLength < 0 && p.trailer == nil {
		p.resp.ContentLength = int64(p.buffer.Len())
	}
	p.flushed = true
}

// trailer picks out the fields that a handler meant to follow its body.
func trailer(header http.Header) (fields http.Header) {
	add := func(name string, values []string) {
		if fields == nil {
			fields = http.Header{}
		}
		fields[http.CanonicalHeaderKey(strings.TrimSpace(name))] = values
	}
	for _, declared := range header["Trailer"] {
		for name := range strings.SplitSeq(declared, ",") {
			add(name, header.Values(strings.TrimSpace(name)))
		}
	}
	for name, values := range header {
		if name, ok := strings.CutPrefix(name, http.TrailerPrefix); ok {
			add(name, values)
		}
	}
	return fields
}

// await waits for the handler to do something.
func (p *Pipe) await() error {
	ctx := p.request.Context()
	select {
	case <-p.readable:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.closed:
		return ErrBroken
	}
}

// HangUp cancels the handler.
func (p *Pipe) HangUp() { p.hangUp() }

// Response waits for the handler to send its header, and returns the client's end.
func (p *Pipe) Response() (*http.Response, error) {
	for {
		err := p.await()
		if err == nil {
			p.mu.Lock()
			flushed := p.flushed
			err = p.err
			p.mu.Unlock()
			if flushed {
				return p.resp, nil
			}
		}
		if err != nil {
			return nil, ClientError(p.request.Context(), err)
		}
	}
}

// A pipeBody is the client's end of a pipe.
type pipeBody struct{ p *Pipe }

func (b pipeBody) Read(into []byte) (int, error) {
	p := b.p
	for len(into) > 0 {
		p.mu.Lock()
		n, _ := p.buffer.Read(into)
		err, trailer := p.err, p.trailer
		p.mu.Unlock()
		if n > 0 {
			signal(p.writable)
			return n, nil
		}
		if err == nil {
			err = p.await()
		}
		switch {
		case err == nil:
		case errors.Is(err, io.EOF):
			p.resp.Trailer = trailer
			return 0, io.EOF
		case errors.Is(err, ErrBroken) && p.request.Context().Err() == nil:
			return 0, io.ErrUnexpectedEOF
		default:
			return 0, ClientError(p.request.Context(), err)
		}
	}
	return 0, nil
}

func (b pipeBody) Close() error {
	p := b.p
	p.mu.Lock()
	p.buffer.Reset()
	p.err = http.ErrBodyReadAfterClose
	p.mu.Unlock()
	p.hangUp()
	signal(p.readable)
	return nil
}
