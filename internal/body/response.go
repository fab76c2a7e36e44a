package body

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

const (
	// lookLimit is how much of a body a classifier is shown.
	lookLimit = 8 << 10
	// keepLimit is the most that is read to save a connection, and kept in case no retry follows.
	keepLimit = 64 << 10
)

// Upgraded reports whether resp's body is a connection, which must never be wrapped or read.
func Upgraded(resp *http.Response) bool {
	return resp.StatusCode == http.StatusSwitchingProtocols
}

// Empty reports whether b is known to hold nothing. Such a body must not be wrapped, since
// net/http recognises it by identity.
func Empty(b io.ReadCloser) bool { return b == nil || b == http.NoBody }

// Head returns a copy of resp with an empty body. It leaves out the trailers, which a read ahead
// may be filling in.
func Head(resp *http.Response) *http.Response {
	return &http.Response{
		Status: resp.Status, StatusCode: resp.StatusCode,
		Proto: resp.Proto, ProtoMajor: resp.ProtoMajor, ProtoMinor: resp.ProtoMinor,
		Header: resp.Header, Body: http.NoBody, ContentLength: resp.ContentLength, Request: resp.Request, TLS: resp.TLS,
	}
}

// ahead is a response body whose start has been read ahead of its owner.
type ahead struct {
	replayBuffer
	offset int
	closed atomic.Bool
}

func readAhead(resp *http.Response) *ahead {
	a, ok := resp.Body.(*ahead)
	if !ok || a.offset > 0 {
		a = &ahead{source: resp.Body}
		resp.Body = a
	}
	return a
}

// await returns what has been recorded once that is more than have bytes, the body has ended or
// ctx is done. It records no more than limit.
func (a *ahead) await(ctx context.Context, have, limit int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.data) <= have && a.err == nil && ctx.Err() == nil {
		done := a.recordLocked(limit - len(a.data))
		a.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		a.mu.Lock()
	}
	return a.data, a.err
}

func (a *ahead) Read(p []byte) (int, error) {
	if a.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	a.mu.Lock()
	if done := a.reading; done != nil && a.offset == len(a.data) {
		a.mu.Unlock()
		<-done
		a.mu.Lock()
	}
	rest, err := a.data[a.offset:], a.err
	n := copy(p, rest)
	a.offset += n
	a.mu.Unlock()
	switch {
	case len(rest) > 0:
		return n, nil
	case err != nil:
		return 0, err
	default:
		return a.source.Read(p)
	}
}

func (a *ahead) Close() error {
	a.closed.Store(true)
	return a.closeSource()
}

// A Look reads the start of a response's body and leaves it there for the response's owner. It ends
// 250 ms after it first reads, and as a Reader after 8 KiB. It touches the response only if it reads.
type Look struct {
	ctx    context.Context
	stop   context.CancelFunc
	resp   *http.Response
	offset int
}

// NewLook returns a look at resp that also ends with ctx. Call [Look.End] when done with it.
func NewLook(ctx context.Context, resp *http.Response) Look {
	return Look{ctx: ctx, resp: resp}
}

// Response returns a copy of the response whose body is the look, from its first byte.
func (l *Look) Response() *http.Response {
	view := Head(l.resp)
	view.Body, l.offset = io.NopCloser(l), 0
	return view
}

func (l *Look) Read(p []byte) (int, error) {
	if l.offset >= lookLimit {
		return 0, io.EOF
	}
	data, _ := l.await(l.offset, lookLimit) // The owner meets the error in its turn.
	if len(data) <= l.offset {
		return 0, io.EOF
	}
	n := copy(p, data[l.offset:min(len(data), lookLimit)])
	l.offset += n
	return n, nil
}

// Start returns up to limit bytes of the body, or what arrives in time. They must not be changed.
func (l *Look) Start(limit int) []byte {
	var data []byte
	for len(data) < limit {
		more, err := l.await(len(data), limit)
		if err != nil || len(more) == len(data) {
			return more
		}
		data = more
	}
	return data
}

func (l *Look) await(have, limit int) ([]byte, error) {
	if l.resp == nil || Empty(l.resp.Body) || Upgraded(l.resp) {
		return nil, io.EOF
	}
	if l.stop == nil {
		l.ctx, l.stop = context.WithTimeout(l.ctx, patience)
	}
	return readAhead(l.resp).await(l.ctx, have, limit)
}

// End releases the look's timer. Later reads find nothing.
func (l *Look) End() {
	l.resp = nil
	if l.stop != nil {
		l.stop()
	}
}

// Keep tries to move resp's body into memory, which frees its connection for another request. It
// reports false for a body that is over 64 KiB, takes over 250 ms or fails. Either way resp still
// reads from its first byte, and is the caller's to close.
func Keep(ctx context.Context, resp *http.Response) bool {
	if Empty(resp.Body) {
		return true
	}
	if resp.ContentLength > keepLimit {
		return false
	}
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	a := readAhead(resp)
	var data []byte
	var err error
	for err == nil && len(data) <= keepLimit && ctx.Err() == nil {
		data, err = a.await(ctx, len(data), keepLimit+1)
	}
	if err != io.EOF { //nolint:errorlint // Read returns io.EOF itself at a clean end.
		return false
	}
	_ = a.Close()
	resp.Body = io.NopCloser(bytes.NewReader(data))
	return true
}

// Close closes the body of resp, either of which may be nil.
func Close(resp *http.Response) {
	if resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
}
