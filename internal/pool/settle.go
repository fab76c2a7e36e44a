package pool

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/adaptive"
	"github.com/headroom/headroom/internal/failure"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/pacer"
	"github.com/headroom/headroom/parse"
)

// An Outcome is what came of an attempt that a member took.
type Outcome struct {
	pacer.Outcome
	// Status is zero if there was no response, and Failure is then the kind of error.
	Status  int
	Failure string
	// Final reports a result that would end the call if there were no pool.
	Final bool
	// Unsafe reports that the request may have run, and must not run twice.
	Unsafe bool
}

// Advice is what a pool knows that bears on a retry.
type Advice struct {
	// Shared reports that a retry may go to other members, so that its delay is for this one alone.
	Shared bool
	// Untried reports a member that is not set aside, and that the call has not been to.
	Untried bool
	// Refused reports a final result that speaks only for this member.
	Refused bool

	// down reports that every member has failed the call and is failing others. giveUpAt is then when
	// the call stops waiting, or zero if the pool has never answered.
	down     bool
	giveUpAt moment.Instant
}

// oversizedRule names the one final verdict that is about the size of a request, not about its sender.
const oversizedRule = "OpenAI: request larger than the quota"

// refusal reports whether another member might take a request that this one never will, and whether this
// one would refuse other requests too.
func (o *Outcome) refusal() (refused, everything bool) {
	switch {
	case !o.Final:
		return false, false
	case o.Report == nil:
		unreachable := o.Failure == failure.DNS || o.Failure == failure.Certificate || o.Failure == failure.TLS
		return unreachable, unreachable
	case o.Report.Verdict == parse.Final:
		return true, o.Report.Rule != oversizedRule
	default:
		shutOut := o.Status == http.StatusUnauthorized || o.Status == http.StatusPaymentRequired
		return shutOut, shutOut
	}
}

// Settle is [pacer.Pacer.Settle] for a pool. A member that is set aside or taken back is among the
// result's health changes.
func (t *Trip) Settle(o *Outcome, at moment.Instant) (pacer.Result, Advice) {
	p, s := t.pool, t.taken()
	advice, changes := t.judge(s, o, at)
	var result pacer.Result
	p.pacer.Settle(&s.ticket, &o.Outcome, &result, at)
	result.HealthChanges = append(result.HealthChanges, changes...)
	if advice.down && !result.Alone {
		// The failures are spread over the members, so that no one of them need look down yet. The call
		// waits for the pool as it would for a single server.
		advice.Shared, result.NextWait = false, 0
		if !advice.giveUpAt.IsZero() && !p.pacer.Queue().ObserveOnly {
			result.Excused, result.Answered, result.GiveUpAt = true, true, advice.giveUpAt
		}
	}
	if s.ticket.Misfit {
		q := p.pacer.Queue()
		now := q.Lock()
		defer q.Unlock(now)
		p.part(s.member)
	}
	return result, advice
}

// judge takes in what an outcome says about the member. That comes before the pacer settles it, which may
// let further calls go.
func (t *Trip) judge(s *seat, o *Outcome, at moment.Instant) (advice Advice, changes []hooks.HealthChanged) {
	p, m, q := t.pool, s.member, t.pool.pacer.Queue()
	now := q.LockAt(at)
	defer q.Unlock(now)

	refused, everything := o.refusal()
	wasAside := m.isAside()
	switch {
	case everything:
		p.setAside(m, now)
	case o.Result == limiter.Answered:
		p.answered(m, s.ticket.Sent())
		p.noteCount(m, &s.ticket, o.Report, now)
	case o.Result == limiter.TimedOut, o.Result == limiter.Failed && o.Unsafe:
		m.costCall(now)
	}
	failed := o.Result == limiter.Failed || o.Result == limiter.TimedOut
	switch {
	case failed:
		m.failingSince = cmp.Or(m.failingSince, s.ticket.Sent())
	case o.Report != nil:
		m.failingSince = 0
	}
	if m.isAside() != wasAside {
		change := hooks.HealthChanged{Budget: q.Snapshot(m.gate, now), Health: hooks.Down}
		if wasAside {
			change.Health = hooks.Healthy
		}
		changes = append(changes, change)
	}
	s.ticket.Kin = m.kin

	untried := func(other *member) bool {
		return other != m && !other.isAside() && !t.progress.hasTried(other)
	}
	advice.Untried = len(t.seats) > 1 && slices.ContainsFunc(p.members, untried)
	// In observe-only mode no line holds a retry for its delay.
	advice.Shared = advice.Untried || len(t.seats) > 1 && !q.ObserveOnly
	// A member that the call has been to may only have been busy.
	advice.Refused = refused && (advice.Untried || everything && advice.Shared && p.hasOtherThan(m))
	since := p.downSince()
	advice.down = failed && since > 0 && advice.Shared && !advice.Untried
	if advice.down && p.hasAnswered {
		advice.giveUpAt = q.InstantOf(adaptive.OutageGiveUpAt(since, &s.ticket.Place.Call))
	}
	return advice, changes
}
