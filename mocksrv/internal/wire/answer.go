// Package wire writes the mock server's answers, in the dialect of a standard or a vendor.
package wire

import (
	"bytes"
	"cmp"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/mocksrv/internal/call"
	"github.com/headroom/headroom/mocksrv/internal/meter"
	"github.com/headroom/headroom/mocksrv/internal/prompt"
	"github.com/headroom/headroom/mocksrv/internal/quota"
)

// The units of a policy that dialects report apart.
const (
	requests     = "requests"
	inputTokens  = "input-tokens"
	outputTokens = "output-tokens"
	tokens       = "tokens"
)

// A Style is what all of a server's answers share. It is safe for concurrent use.
type Style struct {
	Dialect   *Dialect
	RoundDown bool
	// Events is how many events of a stream carry content, and Interval the pause between them.
	Events   int
	Interval time.Duration
	// AnswerTokens is the longest answer that a model gives, or 0 for no limit.
	AnswerTokens int64
	Cache        prompt.Cache

	date atomic.Pointer[httpDate]
}

// An Answer is a request, the verdict on it, and the response being written from the two.
type Answer struct {
	call.Call
	quota.Verdict
	Style *Style
	// Now is when the answer is written, and Serial the request's number.
	Now    meter.Instant
	Serial int64
	// Status is 0 until one of the Write methods, or the caller, settles it.
	Status int

	draft
}

// Clear empties the answer for another request, and keeps its buffers.
func (x *Answer) Clear() {
	*x = Answer{
		Body: x.Body[:0], Charges: x.Charges[:0],
		fields: x.fields[:0], values: x.values[:0], content: x.content[:0],
	}
}

// Retained is how many bytes of bodies [Answer.Clear] would keep.
func (x *Answer) Retained() int { return cap(x.Body) + cap(x.content) }

// Content returns the body that has been written.
func (x *Answer) Content() []byte { return x.content }

// FieldCount returns how many header fields have been written.
func (x *Answer) FieldCount() int { return len(x.fields) }

// IsStream reports whether the body is to be sent over time, through [Answer.Stream].
func (x *Answer) IsStream() bool { return x.events.count > 0 }

// WriteLimits writes the fields that every answer has: its date and the state of the limits.
func (x *Answer) WriteLimits() {
	x.set("Date", x.Style.dateAt(x.Now))
	x.Style.Dialect.report(x)
}

// WriteSuccess writes the dialect's placeholder for the request.
func (x *Answer) WriteSuccess() { x.Style.Dialect.answer(x) }

// WriteRefusal writes the dialect's words for the verdict's refusal.
func (x *Answer) WriteRefusal() {
	x.Style.Dialect.refuse(x)
	x.Status = cmp.Or(x.Refusal.Status, x.Status)
}

// WriteError writes an error in the dialect's style.
func (x *Answer) WriteError(status int) { x.Style.Dialect.fail(x, status, http.StatusText(status)) }

// WriteBody writes a body as it is, with the type that it looks like.
func (x *Answer) WriteBody(status int, body string) {
	x.Status = status
	x.write(body)
	x.set("Content-Type", contentType(x.content))
}

// WriteRetryAfter names a wait, in seconds.
func (x *Answer) WriteRetryAfter(wait time.Duration) {
	x.setInt("Retry-After", x.round(wait, time.Second))
}

func contentType(body []byte) string {
	if b := bytes.TrimSpace(body); len(b) > 0 && (b[0] == '{' || b[0] == '[') {
		return jsonType
	}
	return http.DetectContentType(body)
}
