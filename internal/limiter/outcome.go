package limiter

import (
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/parse"
)

// A Result is the kind of an outcome.
type Result uint8

// The kinds of outcome.
const (
	// Answered is a response that is no throttle and no sign of a sick server, such as a 200 or a 404.
	Answered Result = iota
	// Throttled is a rejection for the call's rate. It was not charged.
	Throttled
	// Failed is a 5xx or a network error. The call may have been charged.
	Failed
	// TimedOut is a call that was given up for taking too long. It may have been charged.
	TimedOut
	// Inconclusive says nothing about the server, as when the caller cancels or a cache answers. The
	// call may have been charged.
	Inconclusive
	// Withdrawn is a call that provably cost nothing and says nothing.
	Withdrawn
	// Reached is a call that the server turned away for a reason that is not this limiter's concern.
	// It shows that the server is up.
	Reached
	// Misattributed is a call whose success has shown that earlier failures were only their own URLs'.
	// An adaptive limiter drops what it concluded from them.
	Misattributed
	// Misrouted is a call whose count has shown that its route spends from another counter. The
	// limiter drops what it concluded from that route's counts.
	Misrouted
	// BodyEnded is the second outcome of a claim that was kept for its response's body.
	BodyEnded
)

// An Outcome is what came of an attempt.
type Outcome struct {
	Result Result
	// Sent is when the attempt left.
	Sent seconds
	// Responded reports that there is a response, whose body may still be open.
	Responded bool
	// Unavailable reports a 503, the only 5xx with which limiters commonly reject.
	Unavailable bool
	// NeverSent reports proof that a failed attempt did not reach the server, and so was not charged.
	NeverSent bool
	// RetryAt is when the server said to come back, or zero.
	RetryAt seconds
	// Count is nil unless the response describes this limiter's quota.
	Count *Count
	// AtLeast is what is known to be left although the response has no count, or zero.
	AtLeast float64
	// Streak counts the failures in a row on the call's route, this one included.
	Streak int
	// SuggestedRate is a limit that the response stated without a count, in calls a second, or zero.
	SuggestedRate float64
}

// A Count is what one response says about one quota.
type Count struct {
	*parse.Limit
	// Charged is what the call cost if it was accepted, and Source says how sure that is.
	Charged float64
	Source  measure.Source
	// CountedBy is a moment such that any call sent later is counted later.
	CountedBy seconds
	// Clock places an absolute reset on our clock. It is nil if the response had no current Date.
	Clock *measure.Clock
	// NotModified reports a 304, which some servers do not charge for.
	NotModified bool
}

// A Finding is what a limiter makes of an outcome.
type Finding struct {
	// Explains reports that this limiter accounts for a throttle, so that no hidden limit need be sought.
	Explains bool
	// Pause reports that every caller of this limiter should wait as long as the server said.
	Pause bool
	// Worsened reports that calls in line may have to wait longer than was forecast.
	Worsened bool
	// KeptForBody reports that the claim lasts until it is settled again, with BodyEnded.
	KeptForBody bool

	// The rest is for adaptive limiters.

	// Alert is what the limiter now makes of the server.
	Alert Alert
	// Signal reports a failure that made it hold back more.
	Signal bool
	// Excused reports a failure that is put down to the server's trouble and not to the call. The
	// limiter will time the retry.
	Excused bool
	// ForSlot reports that it is put down to want of a slot, which comes free in one latency.
	ForSlot bool
	// Noise reports a failure of a kind that the server has at any load.
	Noise bool
}

// An Alert is how much trouble an adaptive limiter sees.
type Alert uint8

// The levels of alert.
const (
	Calm       Alert = iota // failures, if there are any, are noise
	Suspicious              // some failures have come close together
	Limiting                // calls are held to a rate or a concurrency
	Blocking                // every call fails, so only probes go
)
