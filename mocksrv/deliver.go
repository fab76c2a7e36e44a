package mocksrv

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"sync"
)

// ServeHTTP answers a request that came over a connection.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := s.newExchange(r)
	defer x.recycle()
	defer x.release()
	if x.prepare() != nil || x.deliver(w, r) != nil {
		x.release()
		abort(w, x.reply.Break != CutBody)
	}
}

// abort ends the connection, with a TCP reset if asked and possible. On HTTP/2 it resets the stream.
func abort(w http.ResponseWriter, reset bool) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if tcp, ok := conn.(*net.TCPConn); ok && reset {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// deliver writes the prepared answer to r. After an error the connection is to be ended.
func (x *exchange) deliver(w http.ResponseWriter, r *http.Request) error {
	x.copyHeader(w.Header())
	out := &answerWriter{ResponseWriter: w, breaks: x.reply.Break}
	if x.status == 0 {
		x.runHandler(out, r)
	} else {
		out.WriteHeader(x.status)
		rest, err := x.stream(out)
		if out.breaks == "" {
			if err != nil {
				return err
			}
			x.release() // before the client can see the end and send its next request
		}
		_, _ = out.Write(rest)
	}
	switch out.breaks {
	case "":
		return nil
	case StallBody:
		out.Flush()
		return x.wait(nil)
	default:
		out.Flush()
		return errBroken
	}
}

func (x *exchange) runHandler(out *answerWriter, r *http.Request) {
	r = r.WithContext(r.Context())
	seen := &bodyTap{ReadCloser: r.Body, kept: x.body}
	switch {
	case !x.hasBody():
		r.Body = http.NoBody
	case x.whole:
		r.Body = io.NopCloser(bytes.NewReader(x.body))
	default:
		r.Body = seen
	}
	x.body = nil // the handler may keep it, so it is not for recycling
	out.begun = func(status int) { x.record(status, seen.bytes()) }
	defer out.begin(0) // a handler that panics is recorded too
	x.server.cfg.Handler.ServeHTTP(out, r)
	if !out.started {
		out.WriteHeader(http.StatusOK)
	}
}

// A bodyTap keeps the start of a body as a handler reads it.
type bodyTap struct {
	io.ReadCloser
	mu   sync.Mutex
	kept []byte
}

func (t *bodyTap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[:min(n, recordedBody-len(t.kept))]...)
	return n, err
}

func (t *bodyTap) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept
}

// An answerWriter notices when an answer begins, and lets through as much of it as a Break allows.
type answerWriter struct {
	http.ResponseWriter
	breaks       Break
	begun        func(status int)
	started, cut bool
}

func (w *answerWriter) begin(status int) {
	if !w.started && w.begun != nil {
		w.begun(status)
	}
	w.started = true
}

func (w *answerWriter) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.begin(status)
	}
	if w.breaks != LoseAnswer {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *answerWriter) Write(p []byte) (int, error) {
	w.begin(http.StatusOK)
	switch {
	case w.breaks == "":
		return w.ResponseWriter.Write(p)
	case w.breaks == LoseAnswer:
		return len(p), nil
	case !w.cut && len(p) > 0:
		w.cut = true
		n, _ := w.ResponseWriter.Write(p[:len(p)/2])
		return n, errBroken
	default:
		return 0, errBroken
	}
}

func (w *answerWriter) Flush() {
	w.begin(http.StatusOK)
	if w.breaks != LoseAnswer {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}

func (w *answerWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, rw, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
		w.breaks = ""
	}
	return conn, rw, err
}

func (w *answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
