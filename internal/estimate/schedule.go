package estimate

import (
	"math"

	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
)

const (
	// cheapShare is the part of a period that may be lost to waiting before it is worth a risk to save it.
	cheapShare = 0.05
	// headStartShare is the same for a head start, whose risk is smaller.
	headStartShare = 0.025
	// marginLapse is how long, in seconds, a margin stays untouched when nothing is heard.
	marginLapse = 120
	// overduePeriods is how many periods a steady refill may yield nothing before a probe goes anyway. A
	// counter can take two.
	overduePeriods = 2
	// longestBackoff is the most, in seconds, between probes of a server that names no time.
	longestBackoff = 30
	// forecastHaste is how many times the proved rate, which is on the low side, a forecast allows for.
	forecastHaste = 1.2
)

// A Demand is what one call asks of a quota.
type Demand struct {
	// Reserve is the fraction of the quota that the call must leave for others.
	Cost, Reserve float64
}

// A Hold says when a call may go.
type Hold struct {
	// Until is when, if nothing else is heard first. It is no later than now if nothing holds the call.
	Until seconds
	// Learning reports that the call waits for another's answer.
	Learning bool
	// Guess reports that the hold rests on something that the server has neither said nor shown.
	Guess bool
}

// need is the credit that a call needs, before any margin.
func (q *Quota) need(d Demand) float64 {
	return min(q.cost(d)+math.Floor(d.Reserve*q.size()), max(q.size(), 1))
}

// Check says what holds a call now.
func (q *Quota) Check(now seconds, d Demand) Hold {
	if q.disbelieved() {
		return Hold{Until: now}
	}
	need, inFlight := q.need(d), q.ledger.Calls > 0
	want := span{Lo: need, Hi: q.size()}.Clamp(need+q.margin(d)) - tiny
	q.wanted = want + 2*tiny
	at := q.creditAt(now, want)
	if at <= now {
		if inFlight && q.stale() {
			return Hold{Until: q.ledger.TookAt + 1, Learning: true}
		}
		return Hold{Until: now}
	}

	probe, c := q.probeAt(need), &q.newest
	probeLeft := q.ledger.TookAt >= probe || q.model == log && q.ledger.TookAt >= probe-c.Precision
	onlyMargin := !inFlight && q.optimisticCredit >= need-tiny
	switch {
	case q.model == log && at < probe+max(2*c.Precision, 1):
		return Hold{Until: at} // our own record is finer than the reset, and tells of the same unit
	case inFlight && probeLeft:
		return Hold{Until: min(at, q.ledger.TookAt+q.latency.Patience()), Learning: true}
	case onlyMargin && q.secondHand && !q.crowd.Present():
		probe = min(probe, c.Heard+relayLapse)
	case onlyMargin:
		probe = min(probe, c.Heard+marginLapse)
	}
	until := min(at, probe)
	return Hold{Until: until, Guess: q.guessed(until, need)}
}

// stale reports that the credit may be gone, because of neighbours or a rejection, and that a call has
// left to find out.
func (q *Quota) stale() bool {
	quiet := q.ledger.TookAt - q.newest.Heard
	return q.crowd.Present() && quiet > q.latency.Patience() || q.newest.Rejected && quiet > 0
}

// creditAt is when the credit reaches want without another answer, or never.
func (q *Quota) creditAt(now seconds, want float64) seconds {
	short := want - q.credit(now)
	switch {
	case short <= 0:
		return now
	case q.model == counter:
		return span{Lo: now, Hi: q.cycle.Reset.Hi + q.cycle.Period}.First(func(at seconds) bool { return q.credit(at) >= want })
	case q.model.steady():
		return now + short/q.rate + tiny
	}
	return q.expiryAt(want)
}

// probeAt is when one call may go without credit. Its answer decides for the rest.
func (q *Quota) probeAt(need float64) seconds {
	if q.retryAt > 0 {
		return q.retryAt
	}
	if spare := q.unconfirmedCredit(); spare > 0 && q.optimisticCredit+spare >= need {
		return q.newest.Heard
	}
	test := q.testAt(need)
	if test < never && q.newest.HasReset && q.newest.Told == 0 {
		return test // the reset was rounded down, and a call at once would only be rejected
	}
	return min(test, q.refillAt(need))
}

// refillAt is when something should have come back. A reset promises no more than that.
func (q *Quota) refillAt(need float64) seconds {
	c := &q.newest
	// A steady refill needs no probe, unless its credit is long overdue. But a drip's rate is only a
	// lower bound, and a call at its reset is sure to find a unit.
	overdue := overduePeriods * q.horizon()
	refills := q.model.steady() && q.rate > 0
	if q.model == counter {
		refills = q.credit(c.Heard+overdue) >= need
	}
	sureOfOne := q.model == drip && c.HasReset && need <= c.Remaining+1 && q.ledger.TookAt <= c.Sent
	if refills && !sureOfOne {
		return max(c.Heard, q.ledger.TookAt) + max(overdue, need/q.rate)
	}
	at := q.dueAt()
	if q.secondHand && c.HasReset && c.Sent >= q.cycle.Reset.Lo && !q.cycle.Brief(c) {
		// Members bound a reset differently, so this count may be from another's probe of it, which took
		// all that came back. The reset to wait for is then the one that the probe read.
		at = max(at, c.Reset.Hi)
	}
	if q.plausible(counter) {
		at = q.counterProbeAt(at, need)
	}
	if at <= c.Sent {
		return q.onWholeSecond(c.Heard + Backoff(q.rejections))
	}
	return at
}

// headStart is how much sooner than a period after one call's answer another may leave, and still
// arrive a period after it did. The answer's way back and the call's way there add up to a round
// trip, which is seldom quicker than the quickest yet. That risk is run only where it saves much, and
// not on top of another guess.
func (q *Quota) headStart() seconds {
	l := &q.latency
	known := l.Samples() == measure.LatencyMemory && l.Usual() <= measure.Transit && !q.secondHand
	if !known || l.Usual() < headStartShare*q.cycle.Period || q.roundsUp() && !q.cycle.BorneOut {
		return 0
	}
	return l.Least() - l.Fixed() // the fixed part is already off every count's moment
}

// Backoff is the wait after a number of rejections in a row that named no useful time.
func Backoff(rejections int) moment.Seconds {
	return min(longestBackoff, math.Exp2(float64(max(0, rejections-1))))
}

// Forecast is the earliest that a call could go, behind others that cost ahead in all. It errs on the early side.
func (q *Quota) Forecast(now seconds, d Demand, ahead float64) moment.Seconds {
	need, queued := q.need(d), ahead*q.price.Scale
	short := need + queued - max(q.optimisticCredit+q.unconfirmedCredit(), q.credit(now)) - tiny
	if short <= 0 || q.disbelieved() || ahead == 0 && q.Check(now, d).Until <= now {
		return now
	}
	first := min(q.creditAt(now, need-tiny), q.probeAt(need))
	if !q.model.steady() {
		if q.optimisticCredit >= need-tiny {
			first = min(q.expiryAt(need), q.probeAt(need))
		}
		return max(now, first) + math.Floor(short/max(q.size(), 1))*q.period()
	}
	if q.model == drip && q.newest.HasReset && need <= 1 {
		first = min(first, q.dueAt()) // however low the proved rate, the reset brings a unit
	}
	rate := min(forecastHaste*q.rate, max(q.rates[q.model].Hi, q.rate))
	if q.model == counter {
		rate = q.size() / q.period()
	}
	if rate == 0 {
		return first
	}
	return min(now+short/rate, first+queued/rate)
}
