// Package limiter holds the things that can make a call wait. Each is a [Limiter], which is all that
// the pacer knows of it:
//
//   - [Quota] follows a quota that the server reports.
//   - [Slots] is a limit on calls in progress, reported or declared.
//   - [TokenBucket] is a rate that the user declared.
//   - [SlowStart] sends a few calls ahead to a server of which nothing is known.
//   - [Delay] holds the first calls for a jittered start.
//   - [Open] holds nothing.
//
// The one that learns from failures what a server can take is in package adaptive.
//
// None is safe for concurrent use, and none reads the clock.
package limiter

import (
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
)

type seconds = moment.Seconds

// A Limiter decides when calls may go, and learns from what comes of them.
type Limiter interface {
	// Check says what holds a call now. It spends nothing.
	Check(now seconds, d *Demand) Hold
	// Forecast is the earliest that a call could go, behind others that cost ahead in all. Calls are
	// refused on its word, so it errs on the early side.
	Forecast(now seconds, d *Demand, ahead float64) seconds
	// Take spends for a call that is leaving. It may leave in spite of a hold, as a probe does.
	Take(now seconds, c *Claim)
	// Settle takes in what came of a call, and ends its claim unless the finding says otherwise.
	Settle(now seconds, c *Claim, o *Outcome) Finding
	// Compare says whether the count in an outcome could be this limiter's. It changes nothing.
	Compare(now seconds, c *Claim, o *Outcome) Match
	// State describes the limiter.
	State(now seconds) State
}

// A Demand is what one call asks of one limiter.
type Demand struct {
	// Cost is in the limiter's unit, and Source says how sure it is.
	Cost   float64
	Source measure.Source
	// Reserve is the fraction of the quota that the call must leave for others.
	Reserve float64
	// Likely asks Forecast for its best guess, on which no call is refused, in place of an early one.
	Likely bool
	// InBatch reports a call that should not be refused before its time, since another would follow at once.
	InBatch bool
	// Call is nil when the question is about no call in particular.
	Call *Call
}

// A Call is what the adaptive limiter and slow start know of the call that makes a demand.
type Call struct {
	// Began is when the call first came to the pacer, and Deadline when its caller leaves, or never.
	Began, Deadline seconds
	// Serving reports a call that is made while serving a request, so that somebody is waiting for it.
	Serving bool
	// OwnAttempts reports that the user has set its number of attempts, which are then all its patience.
	OwnAttempts bool
	// Failures counts its attempts that have failed, the first at FirstFailedAt and the last at FailedAt.
	Failures                int
	FirstFailedAt, FailedAt seconds
}

// A Hold is what keeps a call from going. The zero Hold keeps nothing.
type Hold struct {
	// Until is when the call may go if nothing else is heard first. It is never if the call waits for
	// another's answer, and no later than now if nothing holds it.
	Until  seconds
	Reason hooks.WaitReason
	// Guess reports a hold that the server did not state and the user did not declare. Rather than
	// refuse a call on it, or hold one for long, the pacer sends that call as a probe.
	Guess bool
	// ProbeEvery is the longest time between such probes, or zero if they may grow ever rarer.
	ProbeEvery seconds
	// Unsure reports a hold that may end at any moment, so that no call is refused on a forecast.
	Unsure bool
	// YieldsAfter is the fraction of a call's time after which the hold lets it go, or zero. It is for
	// a hold that is only a precaution.
	YieldsAfter float64
	// GiveUpAt is zero unless the server is turning every call away. It is then when this call stops
	// waiting for that to end, which may be never.
	GiveUpAt seconds
}

// A Claim is one attempt's draw on one limiter.
type Claim struct {
	Demand
	// Taken is set by Take. A count may also come for a call that was not known to draw on the
	// limiter, whose claim was never taken.
	Taken bool

	// The rest is what limiters note in Take for use in Settle.

	// SettledBefore is the limiter's settled spending when the call left.
	SettledBefore float64
	// SettledElsewhere is that of other processes, and Epoch names the record in which that holds.
	SettledElsewhere float64
	Epoch            string
	// Serial numbers the calls that an adaptive limiter lets go.
	Serial uint64
	// Testing reports a call sent beyond what the server is known to take, to find out if it takes
	// more. Early reports one that left in spite of the limiter's rate.
	Testing, Early bool
}

// A Match is how well a count fits a limiter.
type Match uint8

// The kinds of match.
const (
	// Impossible is a count that leaves more than this counter could have.
	Impossible Match = iota
	// Unlikely is a count that this counter could give only by a leap.
	Unlikely
	// Likely is a count that follows on from this counter's.
	Likely
)

// A State describes a limiter at one moment.
type State struct {
	// Kind names the model, as in [hooks.Budget].
	Kind string
	// Size is the whole quota and Remaining what is left of it. Each may be [parse.Unknown].
	Size, Remaining float64
	// MostSeen is Size, or if the server states none, the most that it has shown.
	MostSeen float64
	// MaxCost is the most that a call can cost and ever be paid for, or zero if that is not known.
	MaxCost float64
	// Refill is the units that come back in a second, over a long time, or zero if that is not known.
	Refill float64
	// Reset is when the server said that the quota resets, or zero. ResetDue is when that has
	// passed for certain, or long ago.
	Reset, ResetDue seconds
	// Resets counts the resets that have passed.
	Resets int
	// InFlight is the number of claims that are open.
	InFlight int

	// Alert is how much trouble an adaptive limiter sees.
	Alert Alert
	// Rate, in calls a second, and Concurrency are what an adaptive limiter enforces, or zero.
	Rate        float64
	Concurrency int
	// DownSince is when every call began to fail, or zero if they do not.
	DownSince seconds
}

// Uncounted is embedded by the limiters that no response describes.
type Uncounted struct{}

// Compare implements [Limiter].
func (Uncounted) Compare(seconds, *Claim, *Outcome) Match { return Impossible }
