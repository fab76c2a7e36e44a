package pacer

import (
	"cmp"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/health"
	"github.com/headroom/headroom/internal/limiter"
)

// noteSuccess has the adaptive limiters learn from a call that was answered.
func (p *Pacer) noteSuccess(t *Ticket, res *Result, now seconds) {
	r, result := t.route, limiter.Answered
	r.freshPauses = 0
	if t.Probed && p.endTestedPauses(t) {
		result = limiter.Misattributed
	}
	if t.quiet && r.account.isQuiet() && result == limiter.Answered && t.outcome.SuggestedRate == 0 {
		t.throttles.Served(&r.throttles, t.serials[0], now-t.sent)
		t.failures.Served(&r.failures, t.serials[1], now-t.sent)
	} else {
		p.settleTroubles(t, result, result, res, now)
	}
	r.hotURLs.Succeeded(&t.Key, t.pausedURL() != nil, now)
	r.history.Add(t.sent, now)
	r.account.origin.history.Add(t.sent, now)
}

// diagnose has the adaptive limiters learn from any other outcome, and applies any pause that is left to
// apply. explained reports a throttle that a reported quota accounts for.
func (p *Pacer) diagnose(t *Ticket, o *Outcome, explained bool, res *Result, now seconds) {
	r, origin := t.route, t.route.account.origin
	result, until := t.outcome.Result, t.outcome.RetryAt
	urlsOwn := until > 0 && !explained && t.isURLsOwn()
	if result == limiter.Throttled && !explained || result == limiter.Failed && o.Report != nil {
		u := t.pausedURL()
		urlsOwn = r.hotURLs.Failed(&t.Key, u != nil && u.IsPaused(now), t.sent) || urlsOwn
	}
	// Each limiter learns from its own kind of failure. A throttle shows that the server is up.
	forThrottles, forFailures := result, result
	switch {
	case urlsOwn:
		forThrottles, forFailures = limiter.Withdrawn, limiter.Withdrawn
	case explained:
		forThrottles, forFailures = limiter.Withdrawn, limiter.Reached
	case result == limiter.Throttled:
		forFailures = limiter.Reached
	case result == limiter.TimedOut && !t.showsQueue(now):
		forThrottles, forFailures = limiter.Inconclusive, limiter.Inconclusive
	case result == limiter.Failed, result == limiter.TimedOut:
		forThrottles = limiter.Inconclusive
	}
	f := *p.settleTroubles(t, forThrottles, forFailures, res, now)

	if until > 0 && (!explained || o.Report.Global) {
		p.obey(t, o, f.Pause, urlsOwn, now, until)
	}
	if result == limiter.Throttled || result == limiter.Failed || result == limiter.TimedOut {
		t.Place.Failures++
		t.Place.FirstFailedAt, t.Place.FailedAt = cmp.Or(t.Place.FirstFailedAt, now), now
		origin.firstCall = cmp.Or(origin.firstCall, t.sent)
		res.Answered, res.FirstCall = origin.history.Answered(), p.queue.InstantOf(origin.firstCall)
		res.ForSlot = f.ForSlot && !p.cfg.ObserveOnly
		res.Excused, res.Noise, res.Alone = f.Excused && !p.cfg.ObserveOnly, f.Noise, urlsOwn
	}
}

// settleTroubles gives each of a call's troubles its own view of the result, and returns the finding of the
// one that the result concerns.
func (p *Pacer) settleTroubles(t *Ticket, forThrottles, forFailures limiter.Result, res *Result, now seconds) *limiter.Finding {
	r, a, result := t.route, t.route.account, t.outcome.Result
	if t.quiet {
		t.drawLate()
	}
	t.outcome.Result = forThrottles
	ofThrottle := a.throttles.Settle(t.throttles, &r.throttles, &t.Key, t.DrawOn(&t.throttles.Budget), &t.outcome, now)
	t.outcome.Result = forFailures
	ofFailure := a.origin.failures.Settle(t.failures, &r.failures, &t.Key, t.DrawOn(&t.failures.Budget), &t.outcome, now)
	t.outcome.Result = result
	for _, trouble := range [...]*health.Trouble{t.throttles, t.failures} {
		if trouble.CheckHealth(now) {
			res.HealthChanges = append(res.HealthChanges, hooks.HealthChanged{Budget: p.queue.Snapshot(&trouble.Budget, now), Health: trouble.Health()})
		}
	}
	if result == limiter.Throttled {
		return ofThrottle
	}
	return ofFailure
}

// showsQueue reports whether a timeout says that the server is slow for everyone. It does not if the call
// had used most of its time before it was sent, or if its route has timed out before and never been answered,
// as with a long poll.
func (t *Ticket) showsQueue(now seconds) bool {
	r := t.route
	longPoll := r.timedOut && !r.history.Answered() && r.failures.HeldBy() == nil
	r.timedOut = true
	lateStart := now >= t.Place.Deadline && t.sent-t.Place.Began > now-t.sent
	return !longPoll && !lateStart && r.nearestHistory().IsOverdue(t.sent, now)
}
