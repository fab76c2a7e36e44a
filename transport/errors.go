package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/failure"
)

// ErrAttemptTimeout is the cause of an attempt that ran past the attempt timeout. Like net/http's
// own timeouts, it also matches [context.DeadlineExceeded].
var ErrAttemptTimeout = failure.ErrAttemptTimeout

// An Error ends a call that has no response to return. [errors.Is] and [errors.As] see through it
// to what ended the call, such as the context's error, and to the last attempt's error. Its text
// quotes neither, since they may hold a URL or a credential.
type Error struct {
	// Host and Method are the request's.
	Host, Method string
	// Reason says why no further attempt was made.
	Reason hooks.Reason
	// Attempts is how many were sent.
	Attempts int
	// LastStatus is the status of the last attempt sent, or zero if it got no response.
	LastStatus int
	// MayHaveRun reports that the request may have reached the server and taken effect. It is false
	// only if every attempt was turned away, as by a 429, or provably never sent. That proof is
	// sought only for requests that are not idempotent.
	MayHaveRun bool

	text string
	err  error
}

// Error says what went wrong and, where a setting would help, which.
func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "headroom: %s %s: %s", e.Method, e.Host, e.text)
	if e.Attempts > 1 {
		fmt.Fprintf(&b, " (%d attempts)", e.Attempts)
	}
	if e.MayHaveRun && e.Method != http.MethodGet && e.Method != http.MethodHead {
		b.WriteString("; the request may have reached the server")
	}
	if hint := advice(e.Reason); hint != "" {
		b.WriteString("; " + hint)
	}
	return b.String()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.err }

// Is matches [context.DeadlineExceeded] when the deadline ended the call, even before it passed.
func (e *Error) Is(target error) bool {
	return e.Reason == hooks.Deadline && target == context.DeadlineExceeded
}

// Timeout reports whether the call ended because time ran out.
func (e *Error) Timeout() bool {
	return e.Reason == hooks.Deadline || e.Reason != hooks.Canceled && failure.IsTimeout(e.err)
}

func advice(reason hooks.Reason) string {
	switch reason {
	case hooks.Unsafe:
		return "to have it retried, send an Idempotency-Key or mark the call Idempotent"
	case hooks.NotReplayable:
		return "its body cannot be sent again, which takes a working Request.GetBody and no trailers"
	case hooks.MaxAttempts:
		return "WithMaxAttempts allows no more attempts"
	case hooks.MaxElapsed:
		return "WithMaxElapsed leaves no time for another attempt"
	case hooks.MaxWait:
		return "another attempt would wait longer than WithMaxWait allows"
	case hooks.Deadline:
		return "the deadline leaves no time for another attempt"
	case hooks.RetryBudget:
		return "not retried while so many calls to this host are failing"
	default:
		return ""
	}
}

// giveUp ends the call with the result of its latest attempt.
func (a *attempts) giveUp(reason hooks.Reason, resp *http.Response, err error) (*http.Response, error) {
	a.c.Reason = reason
	// http.Client explains this error, as HTTP on an HTTPS port, only if it is not wrapped.
	if _, plain := err.(tls.RecordHeaderError); resp != nil || plain { //nolint:errorlint // As http.Client tests it.
		return resp, err
	}
	return nil, a.newError(failure.Of(err).Text, err)
}

// refused ends a call whose attempt a pacer would not send, and so came back with err.
func (a *attempts) refused(refusal call.Refusal, err error) (*http.Response, error) {
	// A refusal that something beneath has wrapped may be for another request, made after ours.
	_, bare := err.(call.Refusal) //nolint:errorlint // Whether it is wrapped is the question.
	a.mayHaveRun = a.mayHaveRun || !bare && !a.c.SentAt.IsZero()
	if a.c.Attempt == 1 && !a.mayHaveRun {
		a.c.Reason = refusal.Reason()
		return nil, refusal
	}
	return a.fallBack(refusal.Reason(), strings.TrimPrefix(refusal.Error(), "headroom: "), err)
}

// fallBack ends a call whose next attempt could not be sent, with the response of the one before
// if that was kept.
func (a *attempts) fallBack(reason hooks.Reason, text string, cause error) (*http.Response, error) {
	a.c.Reason = reason
	if a.kept != nil {
		return a.kept, nil
	}
	return nil, a.afterLast(text, cause)
}

// interrupt ends a call whose caller gave up.
func (a *attempts) interrupt(cause error) error {
	a.c.Reason = interruption(a.c, cause)
	text := cause.Error()
	if custom := context.Cause(a.template.Context()); custom != nil && !errors.Is(cause, custom) {
		cause = errors.Join(cause, custom)
	}
	return a.afterLast(text, cause)
}

// afterLast returns an error for cause that also tells of the last attempt's failure.
func (a *attempts) afterLast(text string, cause error) *Error {
	switch {
	case a.lastStatus != 0:
		text += fmt.Sprint(", after status ", a.lastStatus)
	case a.lastErr != nil && !errors.Is(cause, a.lastErr):
		text += ", after: " + failure.Of(a.lastErr).Text
		cause = errors.Join(cause, a.lastErr)
	}
	return a.newError(text, cause)
}

func (a *attempts) newError(text string, cause error) *Error {
	c := a.c
	return &Error{
		Host: c.Host, Method: c.Method, Reason: c.Reason, Attempts: c.Sent,
		LastStatus: a.lastStatus, MayHaveRun: a.mayHaveRun, text: text, err: cause,
	}
}
