package adaptive

import (
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

// earliestProbe and latestProbe, as multiples of its gap, bound how far a probe is moved to fall on a round
// time. Sooner costs a rejection at most, so there is more room that way.
const (
	earliestProbe = 0.5
	latestProbe   = 1.25
)

// scheduleProbe takes in a failure while the breaker is open.
func (a *Limiter) scheduleProbe(now seconds, o *limiter.Outcome) {
	b, r := &a.breaker, &a.run
	b.lastProbe, b.spent = 0, max(b.spent, o.Sent)
	gap := max(b.gap(now, a.throttles), firstProbeGap)
	if r.resumed && r.failedSoon(b.since, now) {
		gap = max(gap, r.previousSpell*outageGapFraction) // A server that was slow to make room will be again.
	}
	switch start := r.began + a.margin(); {
	case o.RetryAt > 0:
		// The pacer holds calls for a wait that the server names, which may be rounded up by a second.
		b.named, b.nextProbe, b.spent = o.RetryAt, now, max(b.spent, o.RetryAt-(now-o.Sent)-1)
	case o.Result == limiter.TimedOut:
		b.nextProbe = max(b.nextProbe, o.Sent+probeGap)
	case a.rate() == 0 && r.repeats() && start+r.previousPeriod > now+gap:
		b.nextProbe = start + r.previousPeriod
		b.spent = b.nextProbe - 1
	case !a.answered:
		b.nextProbe = now + max(gap, probeGap)
	case a.even.rate > 0:
		b.nextProbe = now + max(b.gap(now, a.throttles), 1/a.even.rate)
	default:
		// If the run spent a window, that ends a round time after the run began.
		b.nextProbe = start + roundest(now+earliestProbe*gap-start, now+latestProbe*gap-start)
	}
}

// resume closes the breaker, now that a probe sent at resumed has got through.
func (a *Limiter) resume(now, resumed seconds) {
	ended := a.run
	ended.accepted = max(ended.accepted-1, 1) // The probe belongs to the next run.
	// The server took between least and most to give back what the run had spent.
	least, most := a.breaker.spent-ended.began-a.margin(), max(resumed-ended.began, timerNoise)
	period := roundest(least, most)
	spell, headStart := resumed-a.breaker.since, max(resumed-a.breaker.spent, 0)

	switch {
	case a.queue.limit > 0:
	case !a.breaker.responded:
		a.ramp = newRamp(now, a.serial, 0)
		ended.accepted = 0
	case a.window.period > 0:
		a.resumeWindow(now, resumed, ended.accepted, least, most)
	case a.even.rate == 0 && ended.showsWindow(spell, period):
		a.window = newHiddenWindow(int(ended.accepted), period, a.breaker.since)
		a.window.begin(resumed)
		a.ramp = newRamp(now, a.serial, 0)
	case a.even.calls == 0 && ended.spentSavings(most):
		a.even = newEvenRate(tally{calls: ended.previous + ended.accepted, took: max(ended.previousSpell, ended.previousPeriod) + most})
	case ended.resumed && (a.even.rate > 0 || a.even.calls > 0 && ended.accepted < enoughCalls || ended.failedSoon(a.breaker.since, resumed) && ended.isWorthPacing()):
		a.measureRate(tally{calls: ended.accepted, took: most, saved: ended.headStart - headStart}, least, resumed)
	case a.even.rate == 0:
		// A first run began with an unknown amount in hand, and one spell of failures may be an outage.
		a.even, a.ramp = evenRate{}, newRamp(now, a.serial, int(ended.accepted))
		a.ramp.gentle = a.throttles && spell > soon
	}
	if a.even.rate > 0 {
		a.even.restart(resumed)
	}
	a.breaker = breaker{}
	a.run = run{
		began: resumed, last: now, serial: a.serial, accepted: 1,
		resumed: true, previous: ended.accepted, previousPeriod: period, previousSpell: spell, headStart: headStart,
	}
}

// resumeWindow takes in a run that failed although it kept to a window.
func (a *Limiter) resumeWindow(now, resumed seconds, calls float64, least, most seconds) {
	switch w := &a.window; {
	case w.isAtStart(calls):
		w.correct(calls, least, most, a.breaker.since, a.margin())
		w.begin(resumed)
		a.ramp = newRamp(now, a.serial, 0)
	case w.survivesMiss():
		w.take(resumed)
	default:
		a.even, a.window = w.asEvenRate(a.margin()), hiddenWindow{}
	}
}

// fastRate, in calls a second, is the rate from which a second too many in a run's length matters.
const fastRate = 5

// measureRate takes in a run that need have taken only least, and was ended by a probe sent at resumed.
func (a *Limiter) measureRate(run tally, least, resumed seconds) {
	run.calls /= 1 - a.noise.share() // Noise strikes calls that the quota had room for.
	e, calls, most := &a.even, run.calls, run.took
	failedAt, wasted := moment.Never, e.idle
	if e.rate > 0 {
		failedAt = e.speed()
	}
	if e.calls > 0 {
		e.measure(run)
	} else {
		*e = newEvenRate(run)
		a.noise.excuse(flukes) // It is likely to have caused as many between its first signals.
		if late := resumed - a.breaker.nextProbe; most < lull && a.breaker.named == 0 && late > 0 {
			// Every caller was backing off when the probe was due, which is most of so short a run.
			e.rate = calls / max(most-late, firstProbeGap)
		}
		if !a.throttles {
			e.rate = max(e.rate, leastFirstRate)
		}
	}
	// Retries and named waits come in whole seconds, so the end of the run may have been needless.
	if lost := min(most-least, slotWait); calls/most >= fastRate && lost >= 1 {
		e.allowFor(lost)
		wasted++ // Only the whole second is waste. The rest is the round trips, which every run has.
	}
	if wasted > 0 {
		e.try(calls/max(most-wasted, 1), failedAt)
	}
}
