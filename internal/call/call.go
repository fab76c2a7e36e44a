// Package call holds the state of a call and of its attempts, which the middlewares pass each other.
//
// A call is one RoundTrip, and an attempt is one request sent for it. An [Attempt] never points to
// its [Call]. One that runs on another goroutine, as a hedge does, is made with [Attempt.Fork] and
// taken back with [Attempt.Adopt], so several can be in flight with no lock between them.
package call

import (
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/retry"
)

// A Call belongs to one goroutine, and is reused once its RoundTrip returns: nothing that outlives
// that, such as a response body, may point into it.
type Call struct {
	// Last is the attempt under way, or the one that ended last.
	Last Attempt
	// Start is when the call began.
	Start moment.Instant
	// Reason is why the call ended. It is empty until then, and when no middleware chose one.
	Reason hooks.Reason

	// earlier sums the attempts before Last.
	earlier Tally
}

// A Tally is what one attempt, or a whole call, has taken.
type Tally struct {
	// Sent counts the requests that reached the inner transport.
	Sent int
	// Waited is the time spent in line and between attempts. Whoever waits adds to it.
	Waited time.Duration
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	return Tally{Sent: t.Sent + other.Sent, Waited: t.Waited + other.Waited}
}

// Begin starts a call for req in a zero or reset Call.
func (c *Call) Begin(req *http.Request, chain *Chain, now moment.Instant) {
	c.Start = now
	c.Last.Begin(req, chain, now)
}

// BeginResume starts a zero Call from an attempt of the given number, whose response's body was cut
// by the given kind of failure.
func (c *Call) BeginResume(settings Settings, number int, failure string) {
	c.Start = moment.Now()
	c.Last.Plan = Plan{Settings: settings, Number: number, Resume: true}
	c.Last.Outcome = Outcome{SentAt: c.Start, Failure: failure, Class: retry.Transient}
	c.Last.Now = c.Start
}

// Next makes Last the attempt that follows it, which is to send req.
func (c *Call) Next(req *http.Request) {
	c.earlier = c.Total()
	a := &c.Last
	a.Number++
	a.Outcome = Outcome{}
	a.Unsent = req.Body
}

// Total returns the sum of the call's attempts so far.
func (c *Call) Total() Tally { return c.earlier.Plus(c.Last.Tally) }

// Abandon ends a call that has panicked. announced reports that the hook for its end has been run.
func (c *Call) Abandon(announced bool) {
	c.Last.Abandon()
	if !announced {
		c.Reason = hooks.Panicked
		c.Done(nil)
	}
}

// Reset makes c ready for another call. It keeps the storage of the ticket and of the report.
func (c *Call) Reset() {
	a := &c.Last
	a.Ticket.Reset()
	a.Plan = Plan{}
	a.Outcome = Outcome{}
	a.Held = nil
	c.Reason = ""
	c.earlier = Tally{}
}
