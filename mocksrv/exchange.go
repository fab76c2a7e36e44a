package mocksrv

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"
)

// maxBody is the largest body that is read whole to work out its cost.
const maxBody = 32 << 20

var (
	errBroken   = errors.New("mocksrv: connection broken")
	errTooLarge = errors.New("the request body is larger than 32 MiB")
)

// An exchange is one request's way through the server, the same over a socket and in memory.
type exchange struct {
	call
	verdict
	draft
	server  *Server
	reply   *Reply // from the script or a fault; never nil
	outcome Outcome
	arrived time.Time
	serial  int64
	now     instant // when the answer is written
	whole   bool    // body is all of the request's
}

var noReply Reply

func (s *Server) newExchange(r *http.Request) *exchange {
	x, _ := s.spare.Get().(*exchange)
	if x == nil {
		x = new(exchange)
	}
	x.server, x.reply = s, &noReply
	x.identify(r, s.accounts)
	return x
}

// recycle offers the buffers of a finished exchange to a later one, unless they have grown large.
func (x *exchange) recycle() {
	if cap(x.body)+cap(x.content) > 128<<10 {
		return
	}
	s := x.server
	*x = exchange{
		call:    call{body: x.body[:0]},
		verdict: verdict{charges: x.charges[:0], keys: x.keys[:0]},
		draft:   draft{fields: x.fields[:0], values: x.values[:0], content: x.content[:0]},
	}
	s.spare.Put(x)
}

// prepare takes the request up to the point where its answer is due.
// After an error there is no answer, and the connection is to be reset.
func (x *exchange) prepare() error {
	s := x.server
	there, back := s.legs()
	if err := x.sleep(there); err != nil {
		return err
	}
	rules := *s.rules.Load()
	if err := x.readWhole(rules); errors.Is(err, errTooLarge) {
		x.reply = &Reply{Status: http.StatusRequestEntityTooLarge}
	} else if err != nil {
		return err
	}
	x.price(rules, &x.call)
	x.admit()
	x.compose()
	if x.status != 0 {
		if err := x.readRest(); err != nil {
			return err
		}
		x.record(x.status, x.body)
	}
	if x.reply.Break == Stall {
		return x.wait(nil)
	}
	if err := x.sleep(x.queued + x.reply.Delay + back); err != nil {
		if x.status == 0 {
			x.record(0, x.body)
		}
		return err
	}
	if x.reply.Break == ResetConnection {
		return errBroken
	}
	return nil
}

// legs draws the time that a request takes to arrive, and its answer to return.
func (s *Server) legs() (there, back time.Duration) {
	there = s.cfg.Latency / 2
	back = s.cfg.Latency - there
	if half := int64(s.cfg.Jitter / 2); half > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		there += time.Duration(s.random.Int64N(half + 1))
		back += time.Duration(s.random.Int64N(half + 1))
	}
	return there, back
}

// admit settles the request's outcome.
func (x *exchange) admit() {
	s := x.server
	s.mu.Lock()
	defer s.mu.Unlock()
	x.arrived = time.Now()
	x.now = s.clock(x.arrived)
	s.stats.Requests++
	x.serial = int64(s.stats.Requests)
	if x.reply == &noReply {
		x.reply = s.nextReplyLocked(x.arrived)
	}
	if x.reply.bypassesPolicies() {
		x.outcome, x.charges = Injected, x.charges[:0]
		s.stats.Injected++
		return
	}
	x.decideLocked(&x.call, s.dialect, x.now)
	x.now += x.queued
	if x.refusal != nil {
		x.outcome = Rejected
		s.stats.Rejected++
		return
	}
	x.outcome = Accepted
	s.stats.Accepted++
	if x.observed != nil {
		s.stats.Observed++
	}
}

func (s *Server) nextReplyLocked(now time.Time) *Reply {
	if len(s.script) > 0 {
		reply := &s.script[0]
		s.script = s.script[1:]
		return reply
	}
	for i := range s.cfg.Faults {
		if f := &s.cfg.Faults[i]; f.strikes(now.Sub(s.started), s.random) {
			return &f.Reply
		}
	}
	return &noReply
}

// compose writes the headers and, unless the user's handler is to, the rest of the answer.
func (x *exchange) compose() {
	s, d, reply := x.server, x.server.dialect, x.reply
	x.set("Date", s.dateAt(x.now))
	d.report(x)
	switch {
	case x.refusal != nil:
		d.refuse(x)
		x.status = cmp.Or(x.refusal.Status, x.status)
	case reply.Body != "":
		x.status = reply.Status
		x.write(reply.Body)
		x.set("Content-Type", contentType(x.content))
	case reply.Status >= http.StatusBadRequest:
		d.fail(x, reply.Status, http.StatusText(reply.Status))
	case reply.Status > http.StatusOK:
		x.status = reply.Status
	case s.cfg.Handler == nil || reply.Break == ResetConnection || reply.Break == Stall:
		d.answer(x)
	}
	if reply.RetryAfter > 0 {
		x.setInt("Retry-After", x.round(reply.RetryAfter, time.Second))
	}
}

// readWhole reads the body if a policy or the dialect needs it.
func (x *exchange) readWhole(rules []*rule) error {
	needed := x.server.dialect.readsBody || slices.ContainsFunc(rules, func(r *rule) bool {
		if !r.readsBody() {
			return false
		}
		_, ok := r.covers(&x.call)
		return ok
	})
	if !needed || !x.hasBody() {
		return nil
	}
	if x.request.ContentLength > maxBody {
		return errTooLarge
	}
	x.whole = true
	if err := x.read(maxBody + 1); err != nil {
		return err
	}
	if len(x.body) > maxBody {
		return errTooLarge
	}
	x.prompt = readPrompt(x.body, x.path)
	return nil
}

// readRest reads the start of the body for the record. Like a real server, it takes in the rest
// only if it is going to serve the request.
func (x *exchange) readRest() error {
	if x.whole || !x.hasBody() {
		return nil
	}
	if err := x.read(recordedBody); err != nil || len(x.body) < recordedBody || x.status >= http.StatusBadRequest {
		return err
	}
	_, err := io.Copy(io.Discard, x.request.Body)
	return err
}

func (x *exchange) read(most int64) error {
	// A declared length sizes the buffer only as far as it is cheap to believe.
	b := slices.Grow(x.body, int(min(max(x.request.ContentLength+1, 64), most, 64<<10)))
	for int64(len(b)) < most {
		b = slices.Grow(b, 1)
		n, err := x.request.Body.Read(b[len(b):min(int64(cap(b)), most)])
		b = b[:len(b)+n]
		if err == io.EOF {
			break
		}
		if err != nil {
			return err
		}
	}
	x.body = b
	return nil
}

func (x *exchange) hasBody() bool { return x.request.Body != nil && x.request.Body != http.NoBody }

func (x *exchange) closeBody() {
	if x.request.Body != nil {
		_ = x.request.Body.Close()
	}
}

// release gives back the request's concurrency slots, once.
func (x *exchange) release() {
	if x.holding {
		x.holding = false
		x.server.mu.Lock()
		defer x.server.mu.Unlock()
		x.releaseLocked()
	}
}

// sleep waits for d, unless the client gives up or the server closes first.
func (x *exchange) sleep(d time.Duration) error {
	if d <= 0 {
		select {
		case <-x.server.closed:
			return errBroken
		default:
			return x.request.Context().Err()
		}
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	return x.wait(timer.C)
}

// wait with a nil channel stalls, and always ends in an error.
func (x *exchange) wait(done <-chan time.Time) error {
	ctx := x.request.Context()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-x.server.closed:
		return errBroken
	}
}

func contentType(body []byte) string {
	if b := bytes.TrimSpace(body); len(b) > 0 && (b[0] == '{' || b[0] == '[') {
		return jsonType
	}
	return http.DetectContentType(body)
}
