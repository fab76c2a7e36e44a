// Package fake is a scripted network for the tests of the call path. It needs no sockets, so it
// runs on testing/synctest's clock.
package fake

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A RoundTripper is a function used as an [http.RoundTripper].
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Text is the body of every [Reply].
const Text = `{"message":"from the server"}`

// Reply returns a response with the given headers, each written "Name: value".
func Reply(status int, headers ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, ContentLength: -1, Body: NewBody(Text)}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		resp.Header.Add(name, value)
	}
	return resp
}

// Request returns a request for a fixed URL.
func Request(ctx context.Context, method string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, "https://api.test/items/1", body)
	if err != nil {
		panic(err)
	}
	return req
}

// A Body can be read once, and not after it is closed.
type Body struct {
	io.Reader
	closes atomic.Int32
}

// NewBody returns a body that holds text.
func NewBody(text string) *Body { return &Body{Reader: strings.NewReader(text)} }

func (b *Body) Read(p []byte) (int, error) {
	if b.Closes() > 0 {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.Reader.Read(p)
}

// Close counts the call.
func (b *Body) Close() error {
	b.closes.Add(1)
	return nil
}

// Closes returns how often b has been closed.
func (b *Body) Closes() int { return int(b.closes.Load()) }

// Answer returns a step that replies with the given status and headers.
func Answer(status int, headers ...string) RoundTripper {
	return func(*http.Request) (*http.Response, error) { return Reply(status, headers...), nil }
}

// AnswerWith is [Answer] with a body of the test's own.
func AnswerWith(status int, body io.ReadCloser, headers ...string) RoundTripper {
	return func(*http.Request) (*http.Response, error) {
		resp := Reply(status, headers...)
		resp.Body = body
		return resp, nil
	}
}

// Fail returns a step that fails with err.
func Fail(err error) RoundTripper {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

// Hang is a step that never answers.
func Hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, context.Cause(req.Context())
}

// An Arrival is a request as a [Script] received it.
type Arrival struct {
	At      time.Time
	Request *http.Request
	Body    string
}

// A Script reads each request whole and answers with the next of its steps, the last of which
// repeats. It is safe for concurrent use.
type Script struct {
	steps []RoundTripper

	mu       sync.Mutex
	arrivals []Arrival
}

// NewScript returns a script of at least one step.
func NewScript(steps ...RoundTripper) *Script { return &Script{steps: steps} }

// RoundTrip implements [http.RoundTripper].
func (s *Script) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		_ = req.Body.Close()
		if err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	step := s.steps[min(len(s.arrivals), len(s.steps)-1)]
	s.arrivals = append(s.arrivals, Arrival{time.Now(), req, string(body)})
	s.mu.Unlock()
	resp, err := step(req)
	if resp != nil {
		resp.Request = req
	}
	return resp, err
}

// Arrivals returns the requests so far.
func (s *Script) Arrivals() []Arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.arrivals)
}

// Gaps returns the times between arrivals.
func (s *Script) Gaps() []time.Duration {
	var gaps []time.Duration
	arrivals := s.Arrivals()
	for i := 1; i < len(arrivals); i++ {
		gaps = append(gaps, arrivals[i].At.Sub(arrivals[i-1].At))
	}
	return gaps
}
