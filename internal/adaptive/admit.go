package adaptive

import (
	"math"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

// Check implements [limiter.Limiter].
func (a *Limiter) Check(now seconds, d *limiter.Demand) limiter.Hold {
	switch {
	case a.holds == nil || now > a.run.last+idleLife:
		return limiter.Hold{}
	case a.breaker.isOpen():
		return a.checkBreaker(now, d)
	case a.concurrency() > 0 && a.inFlight >= a.concurrency()+a.audit.extraSlots():
		return a.checkConcurrency()
	case a.audit.running && a.window.period > 0:
		return limiter.Hold{}
	}
	if until := min(a.rateReadyAt(0), a.window.testAt(a.margin())); until > now {
		h := limiter.Hold{Until: until, Reason: hooks.WaitQuota, Unsure: true, Guess: !a.followsStatedRate(), ProbeEvery: urgentThrottleGap}
		if a.trial.left > 0 {
			h.YieldsAfter = limiter.SlowStartShare
		}
		return h
	}
	if a.ramp.left > 0 {
		return limiter.Hold{Until: a.ramp.readyAt(a.inFlight), Reason: hooks.WaitLearning, Unsure: true, YieldsAfter: rampShare}
	}
	return limiter.Hold{}
}

func (a *Limiter) checkConcurrency() limiter.Hold {
	h := limiter.Hold{Until: moment.Never, Reason: hooks.WaitConcurrency, Unsure: true, Guess: true}
	if a.latency.Usual() == 0 {
		return h
	}
	// Some of the calls in flight are on their way there or back, which leaves the server's slots idle. A
	// call that would otherwise be lost may try for one.
	travelling := a.failureLatency.Usual() / a.latency.Usual()
	if a.capacity.limit > 0 && float64(a.inFlight+1)*(1-travelling) <= float64(a.capacity.limit)+moment.Tiny {
		h.YieldsAfter = 1
	}
	return h
}

// followsStatedRate reports that the rate is the one that the server states, and so no guess.
func (a *Limiter) followsStatedRate() bool {
	return a.suggestedRate > 0 && math.Abs(a.even.rate/a.suggestedRate-1) < otherRate
}

func (a *Limiter) rateReadyAt(ahead int) seconds {
	switch {
	case a.window.period > 0:
		return a.window.readyAt(ahead, a.margin())
	case a.even.rate > 0:
		return a.even.next + float64(ahead)/a.even.speed()
	default:
		return 0
	}
}

func (a *Limiter) checkBreaker(now seconds, d *limiter.Demand) limiter.Hold {
	h := limiter.Hold{
		Until: min(a.breaker.readyAt(), a.probeAcceptedAt()), Reason: hooks.WaitOutage,
		Unsure: true, Guess: !a.followsStatedRate(), ProbeEvery: probeGap, GiveUpAt: moment.Never,
	}
	if a.throttles {
		h.Reason, h.ProbeEvery = hooks.WaitQuota, urgentThrottleGap
	}
	if d.Call != nil {
		h.GiveUpAt = a.giveUpAt(now, d)
	}
	return h
}

// giveUpAt is when a call stops waiting for the breaker to close.
func (a *Limiter) giveUpAt(now seconds, d *limiter.Demand) seconds {
	b, c := &a.breaker, d.Call
	switch {
	case a.throttles && (a.answered || b.named > 0), c.OwnAttempts && c.Failures > 0:
		return moment.Never
	case a.throttles:
		return b.giveUpAt(c, firstThrottlePatience)
	case b.isHopeless(now, c) && !d.InBatch:
		return now
	case c.Serving:
		return c.Began + leastPatience
	case a.answered:
		return b.giveUpAt(c, outagePatience)
	default:
		return b.giveUpAt(c, 0)
	}
}

// slowFactor is how many times longer than a rejection a success must take, for the two to be told
// apart by time alone.
const slowFactor = 2

// successesAreSlow reports a server that takes much longer over a call than over rejecting one. Only
// then are the calls in flight mostly at the server, and not on the way there or back.
func (a *Limiter) successesAreSlow() bool {
	// The usual times are off while connections are being made, and the least ones where a cache answers.
	success, failure := &a.latency, &a.failureLatency
	return success.Samples() == 0 || success.Usual() > slowFactor*failure.Usual()+timerNoise ||
		success.Least() > slowFactor*failure.Least()+timerNoise
}

// timerNoise is the least difference in latency that means anything.
const timerNoise seconds = 0.005

// rejectionTrips is how many times its usual latency a rejection may take, on a slow connection.
const rejectionTrips = 4

// probeAcceptedAt is when a probe of a hidden quota would have been rejected by now if it was going
// to be, or never. It spares the calls of a slow API a whole latency after each rejection.
func (a *Limiter) probeAcceptedAt() seconds {
	if a.breaker.lastProbe == 0 || a.rate() == 0 || !a.successesAreSlow() {
		return moment.Never
	}
	return a.breaker.lastProbe + rejectionTrips*a.failureLatency.Usual() + firstProbeGap
}

// Forecast implements [limiter.Limiter].
func (a *Limiter) Forecast(now seconds, _ *limiter.Demand, ahead float64) moment.Seconds {
	switch {
	case a.holds == nil:
		return now
	case a.breaker.isOpen():
		return max(now, a.breaker.nextProbe)
	case a.concurrency() > 0:
		return now + math.Ceil(ahead/float64(a.concurrency()))*a.latency.Usual()
	default:
		return max(now, a.rateReadyAt(int(ahead)))
	}
}

// Take implements [limiter.Limiter].
func (a *Limiter) Take(now seconds, c *limiter.Claim) {
	if now > a.run.last+idleLife {
		a.holds = nil
	}
	if a.holds != nil && now >= a.probeAcceptedAt() {
		a.resume(now, a.breaker.lastProbe)
	}
	if a.alert() == limiter.Calm {
		c.Serial = a.Count(now)
	} else {
		c.Serial = a.depart(now)
	}
	c.Taken = true
	if a.holds != nil {
		a.takeHeld(now, c)
	}
}

// IsQuiet reports that it holds nothing and suspects nothing. Take then does no more than Count, and
// settling a success no more than Served.
func (a *Limiter) IsQuiet() bool { return a.holds == nil && a.noise.score == 0 }

// Count notes a call that is leaving while all is calm, and returns its serial.
func (a *Limiter) Count(now seconds) (serial uint64) {
	a.run.age(now, a.latency.Usual(), a.serial)
	return a.depart(now)
}

// depart notes a call that is leaving, calm or not, and returns its serial.
func (a *Limiter) depart(now seconds) (serial uint64) {
	a.serial++
	a.inFlight++
	a.run.last = now
	a.run.accepted++
	return a.serial
}

func (a *Limiter) takeHeld(now seconds, c *limiter.Claim) {
	if a.breaker.isOpen() {
		a.breaker.lastProbe = now
		return
	}
	if a.ramp.left > 0 {
		a.ramp.take(now, a.serial)
		c.Testing = true
	}
	switch {
	case a.audit.running:
		c.Testing = true
		a.even.next = now + 1/(auditFactor*a.rate())
	case a.rateReadyAt(0) > now+moment.Tiny, a.capacity.limit > 0 && a.inFlight > a.capacity.limit:
		c.Early = true
		a.window.tested(now, a.margin())
	case a.window.period > 0:
		a.window.take(now)
	case a.even.rate > 0:
		c.Testing = a.even.isTesting()
		a.run.began += a.even.take(now) // A lull says nothing about the server.
		if a.even.speedUp() > freeAt {
			// The measurements stay, in case a large bucket is all that has been emptied.
			a.even.rate, a.even.sent, a.trial, a.ramp = 0, 0, trial{}, newRamp(now, a.serial, 0)
		}
	case a.capacity.limit > 0:
		c.Testing = a.inFlight > a.capacity.proved
		a.capacity.reached = a.capacity.reached || a.inFlight >= a.capacity.limit
	case a.queue.limit > 0 && a.inFlight >= int(a.queue.limit):
		a.queue.unused = 0
	}
}
