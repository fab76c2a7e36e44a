// Package adaptive holds the [Limiter] that learns from failures what a server can take. Three files
// follow a call:
//
//   - admit.go has what happens to it on its way out.
//   - diagnose.go has what is made of its outcome.
//   - recover.go has how a spell of failures ends.
//
// Five gather the evidence:
//
//   - noise.go tells trouble from the failures that a server has at any load.
//   - run.go counts the calls that got through between two spells of failures.
//   - tally.go turns runs into the rate that they prove.
//   - trial.go finds out whether scattered failures come from going too fast.
//   - audit.go finds out whether a hold is needed.
//
// The rest are the holds:
//
//   - breaker.go lets only probes go while every call fails.
//   - concurrency.go limits the calls in flight, and ramps them up after an outage.
//   - rate.go spaces calls evenly.
//   - window.go spends a quota that comes back all at once.
//
// Nothing here is safe for concurrent use, and nothing reads the clock.
package adaptive

import (
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
)

type seconds = moment.Seconds

// A Limiter learns from failures what a server can take. It is a circuit breaker, a concurrency limit
// and a rate limit in one, and holds nothing until failures exceed the server's noise. Then:
//
//   - Quick failures beside slow successes are read as a capacity, and timeouts as a queue. Either
//     sets a limit on concurrency.
//   - Anything else, or failures that go on at any concurrency, opens the breaker. When a probe
//     succeeds, calls return along a ramp.
//   - If they soon fail again there is a hidden quota. The run between the two spells measures it,
//     as a window if the whole quota came back, and otherwise as an even rate.
//   - Failures that are too scattered for any of that get a trial at the rate which is getting through.
//   - If calls fail within what the server has proved it can take, an audit decides whether that is
//     noise, in which case the hold is dropped.
type Limiter struct {
	limiter.Uncounted
	// throttles reports that it learns from throttles. Otherwise it learns from failures and timeouts.
	throttles bool
	answered  bool

	inFlight int
	serial   uint64 // of the last call to leave
	// signalSerial is that of the last call to leave before the last signal. The failures of calls up
	// to it are the same news.
	signalSerial uint64
	// failedLast reports that the last outcome was a failure, leaving out the calls up to signalSerial.
	failedLast bool

	latency, failureLatency measure.Latency
	suggestedRate           float64
	run                     run
	noise                   noise
	trials                  trials

	// holds is nil until the first signal, which keeps the limiter of a healthy server small.
	*holds
}

// holds are the ways in which an adaptive limiter can be holding calls back. Beside the breaker, one
// at most is in force.
type holds struct {
	breaker  breaker
	ramp     ramp
	capacity capacityLimit
	queue    queueLimit
	even     evenRate
	window   hiddenWindow
	audit    audit
	trial    trial
	// triedCapacity reports that a limit on concurrency has had its chance.
	triedCapacity bool
}

// idleLife is the quiet after which what was learned is dropped. It outlasts an hourly window.
const idleLife seconds = 2 * 3600

// ForThrottles returns a limiter that learns from throttles. It is told whether the server has
// answered a call before, since calls wait longer for one that has.
func ForThrottles(answered bool) *Limiter {
	return &Limiter{throttles: true, answered: answered}
}

// ForFailures returns a limiter that learns from 5xx responses, network errors and timeouts.
func ForFailures(answered bool) *Limiter { return &Limiter{answered: answered} }

func (a *Limiter) alert() limiter.Alert {
	switch {
	case a.holds != nil && a.breaker.isOpen():
		return limiter.Blocking
	case a.holds != nil && (a.ramp.left > 0 || a.concurrency() > 0 || a.rate() > 0):
		return limiter.Limiting
	case a.noise.score > 0:
		return limiter.Suspicious
	default:
		return limiter.Calm
	}
}

// concurrency is the limit on calls in flight, or zero.
func (h *holds) concurrency() int { return max(h.capacity.limit, int(h.queue.limit)) }

// rate is the proved number of calls a second that is being followed, or zero.
func (h *holds) rate() float64 {
	if h.window.period > 0 {
		return float64(len(h.window.sends)) / h.window.period
	}
	return h.even.rate
}

// marginTrips is the margin for calls that overtake each other, in round trips to the limiter.
const marginTrips = 0.75

func (a *Limiter) margin() seconds { return marginTrips * a.failureLatency.Usual() }

// State implements [limiter.Limiter].
func (a *Limiter) State(seconds) limiter.State {
	s := limiter.State{Kind: "learned", Size: parse.Unknown, Remaining: parse.Unknown, InFlight: a.inFlight, Alert: a.alert()}
	if a.holds == nil {
		return s
	}
	if a.trial.left == 0 {
		s.Rate, s.Concurrency = a.rate(), a.concurrency()
	}
	// Shorter spells are how a rate limit that answers with a 503 looks.
	if b := &a.breaker; !a.throttles && b.isOpen() && b.spent-b.since >= probeGap {
		s.Kind, s.DownSince = "outage", b.since
	}
	return s
}
