package queue

import (
	"cmp"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/policy"
)

// An obstacle is a hold that keeps a call from going, and the draw that it is on.
type obstacle struct {
	*Draw
	limiter.Hold
}

// obstacle predicts the draws of t, and returns what holds it longest, or nil if it may go.
func (t *Ticket) obstacle(now seconds) (worst *obstacle) {
	t.Owner.Predict(now)
	for i := range t.Draws {
		d := &t.Draws[i]
		if d.Free || d.isClear(now) {
			continue
		}
		if o := d.obstacle(t, now); o != nil && (worst == nil || rank(o.Until, now) > rank(worst.Until, now)) {
			worst = o
		}
	}
	return worst
}

// isClear reports a budget that can pay for the draw, and has neither a pause nor other calls to serve.
func (d *Draw) isClear(now seconds) bool {
	b := d.Budget
	return !b.hasClaimants() && !b.IsPaused(now) && b.Limiter.Check(now, &d.Demand).Until <= now
}

// check says what holds a call at the draw's budget, be it the limiter or a pause.
func (d *Draw) check(t *Ticket, now seconds) limiter.Hold {
	d.InBatch = d.Budget.isBatch(t, now)
	h := d.Budget.Limiter.Check(now, &d.Demand)
	d.Budget.Pause.addTo(&h, now)
	return h
}

// obstacle returns what holds t at the draw's budget, allowing for probes and for its line, or nil.
func (d *Draw) obstacle(t *Ticket, now seconds) *obstacle {
	h := d.check(t, now)
	if !t.isLateRetry(now) {
		if h.YieldsAfter > 0 && now >= t.yieldsAt(h) {
			return nil
		}
		if h.Until > now {
			d.planProbe(t, &h, now)
		}
	}
	if h.Until > now {
		return &obstacle{d, h}
	}
	if until, owed := d.Budget.owesEarlierCall(t, d, now); owed && !d.isProbe(now) {
		return &obstacle{d, limiter.Hold{Until: until, Reason: hooks.WaitQuota, Unsure: d.Budget.Role == Learned}}
	}
	return nil
}

// isLateRetry reports a retry that has less time left than an answer takes. No hold makes an exception for it,
// since it could only use up the room that another call needs.
func (t *Ticket) isLateRetry(now seconds) bool {
	return t.Place.Failures > 0 && now+t.History.Usual() > t.Place.Deadline
}

// rank puts a wait for an answer below any wait for a time, which says more about the outlook.
func rank(until, now seconds) seconds {
	if until == moment.Never {
		return now + moment.Tiny
	}
	return until
}

// yieldsAt is when a hold that is only a precaution stops holding t, so that it never refuses a call.
func (t *Ticket) yieldsAt(h limiter.Hold) seconds {
	p := &t.Place
	switch {
	case h.YieldsAfter == 0:
		return moment.Never
	case t.NoWait || t.MaxWait == 0:
		return 0
	default:
		return min(p.Began+h.YieldsAfter*(p.Deadline-p.Began), p.Deadline-t.History.Tail()-moment.Tiny)
	}
}

// timeNeeded is the time that a call needs once b releases it. An overloaded server should not be sent a
// call that may well time out, so there it allows for a slow answer.
func (t *Ticket) timeNeeded(b *Budget) seconds {
	if b.Role == Learned {
		return t.History.Tail()
	}
	return t.History.Usual()
}

// An outlook is what lies ahead of a call that is held.
type outlook struct {
	// first is when the budget could pay for it, and expected when it is likely to go, behind the others.
	first, expected seconds
	// giveUpAt is when it is refused for cause if it has not gone, which may be now or never.
	giveUpAt seconds
	cause    hooks.Reason
}

func (o *outlook) giveUpBy(at seconds, cause hooks.Reason) {
	if at < o.giveUpAt {
		o.giveUpAt, o.cause = at, cause
	}
}

// outlook predicts the wait of a call that has been held since joined, behind a number of others.
func (q *Queue) outlook(t *Ticket, o *obstacle, ahead int, joined, now seconds) outlook {
	b := o.Budget
	first := b.Forecast(now, &o.Demand, 0)
	out := outlook{first: first, expected: first, giveUpAt: moment.Never}
	if ahead > 0 {
		out.expected = max(first, b.Forecast(now, &o.Demand, float64(ahead)*b.queued.mean(o.Cost)))
	}
	out.giveUpBy(t.Place.Deadline-t.timeNeeded(b), hooks.Deadline)
	if !t.NotAfter.IsZero() {
		out.giveUpBy(q.secondsAt(t.NotAfter), hooks.MaxElapsed)
	}
	if o.GiveUpAt > 0 {
		out.giveUpBy(o.GiveUpAt, hooks.ServerDown)
		out.giveUpBy(cmp.Or(t.Place.FirstFailedAt, joined)+t.MaxWait.Seconds(), hooks.MaxWait)
	}
	switch {
	case o.Unsure && t.MaxWait > 0:
	case out.expected > out.giveUpAt && out.cause == hooks.Deadline && o.InBatch && out.giveUpAt-now <= t.MaxWait.Seconds():
	case out.expected > out.giveUpAt:
		out.giveUpAt = now
	case first-now > t.MaxWait.Seconds() && b.Role != Start:
		out.giveUpBy(now, hooks.MaxWait)
		out.expected = first
	}
	return out
}

func (q *Queue) refusal(cause hooks.Reason, b *Budget, now, retryAt seconds) error {
	return &policy.WaitError{Cause: cause, Budget: q.Snapshot(b, now), Wait: moment.Duration(retryAt - now), RetryAt: q.TimeOf(retryAt)}
}
