package queue

import (
	"slices"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
)

// A Way is one ticket of a [Choice]. It stands between the ticket and its owner.
type Way struct {
	*Ticket
	// Rank orders the ways. One is taken only if none of a lower rank has room.
	Rank int
	// Load is the number of calls in flight. Within a rank, the way with the fewest is taken.
	Load int
	// NotBefore is the earliest that this call may go this way, or zero. Other calls are not held for it.
	NotBefore moment.Instant
	// Gate is drawn on beside the ticket's own budgets. While its limiter is [limiter.Blocking], the way
	// is set aside, and no call counts on it.
	Gate *Budget
	// Deferral, from [NewDeferral], is where calls wait while a way of a lower rank is about to have room.
	Deferral *Budget

	choice *Choice
	owner  Owner
	held   *obstacle
	rest   *rest
}

// A rest holds one way of one call until its NotBefore. It has a lane of its own, so that the call does
// not stand in the way of others.
type rest struct {
	Budget
	lane Lane
}

func (w *Way) attach(c *Choice, now seconds) {
	w.choice, w.owner, w.rest = c, w.Owner, nil
	w.Owner, w.way, w.waiter = w, w, nil
	if w.NotBefore.IsZero() {
		return
	}
	if until := c.queue.secondsAt(w.NotBefore); until > now {
		pause := Pause{Until: until, NoProbe: true}
		w.rest = &rest{Limiter: limiter.Open{Kind: "backoff"}, Role: Paused, Label: w.Gate.Label, Pause: pause}
	}
}

// Predict implements [Owner].
func (w *Way) Predict(now seconds) {
	w.owner.Predict(now)
	if w.choice.ended != nil {
		return
	}
	w.AddDraw(w.Gate)
	if w.rest != nil && w.rest.IsPaused(now) {
		w.AddDraw(&w.rest.Budget)
		w.Lane = &w.rest.lane
	}
	if slices.ContainsFunc(w.choice.Ways, func(other *Way) bool { return other.Rank < w.Rank && other.hasRoom(now) }) {
		w.AddDraw(w.Deferral)
	}
}

// Departed implements [Owner].
func (w *Way) Departed(now seconds) {
	w.owner.Departed(now)
	w.choice.end(w)
}

// Dismissed implements [Owner].
func (w *Way) Dismissed() {
	w.owner.Dismissed()
	w.choice.end(w)
}

// hasRoom reports a way that is ready, or that waits only for its turn or for word of how much room it has.
func (w *Way) hasRoom(now seconds) bool {
	o := w.obstacle(now)
	if o == nil || w.NoWait || w.Spare || w.MaxWait == 0 {
		return o == nil
	}
	if b := o.Budget; b.Role == Reported && o.Reason == hooks.WaitQuota && b.Limiter.State(now).InFlight > 0 {
		return o.Until <= now || b.Forecast(now, &o.Demand, 0) <= now // The answers to come may show that there is.
	}
	return o.Until <= now || o.Reason == hooks.WaitLearning || o.Reason == hooks.WaitStore || o.Reason == hooks.WaitStart
}

// A deferral holds every call that draws on it. Its first call keeps looking at the ways that it defers to.
type deferral struct{ limiter.Open }

func (deferral) Check(now seconds, _ *limiter.Demand) limiter.Hold {
	return limiter.Hold{Until: now + recheckGap, Reason: hooks.WaitLearning, Unsure: true}
}

// NewDeferral returns a budget for [Way.Deferral].
func NewDeferral(label Label) *Budget {
	return &Budget{Limiter: deferral{limiter.Open{Kind: "standby"}}, Role: Paused, Label: label}
}

func isBlocking(b *Budget, now seconds) bool { return b.Limiter.State(now).Alert == limiter.Blocking }

// The methods from here on are called for every ticket that is held, and so take a nil Way.

// isPatient reports a call that has other ways to hope for, and so need not test a hold on this one.
func (w *Way) isPatient() bool { return w != nil && !w.choice.urgent }

// callsAmong turns a number of tickets in b's line into calls, each of which may have several there.
func (w *Way) callsAmong(tickets int, b *Budget) int {
	if w == nil {
		return tickets
	}
	sharing := 0
	for _, other := range w.choice.Ways {
		if other.DrawOn(b) != nil {
			sharing++
		}
	}
	return tickets / max(sharing, 1)
}

// widen turns the outlook of one way, which o holds, into that of the call. The line ahead is shared out
// among the ways. It counts only as the call joins, since the order of one way's line says little later.
func (w *Way) widen(o *obstacle, own outlook, ahead int, joined, now seconds) outlook {
	if w == nil {
		return own
	}
	if w.InLine() {
		ahead = 0
	}
	if ahead == 0 && own.giveUpAt > now && own.first-now <= longHold && !isBlocking(w.Gate, now) {
		return own
	}
	c := w.choice
	ways := c.counted(now)
	all, unsure := outlook{first: moment.Never, giveUpAt: moment.LongAgo}, false
	for _, other := range ways {
		held := o
		if other != w {
			held = other.obstacle(now)
		}
		if held == nil {
			return outlook{first: now, expected: now, giveUpAt: moment.Never}
		}
		out := c.queue.outlook(other.Ticket, held, 0, joined, now)
		all.first, unsure = min(all.first, out.first), unsure || held.Unsure
		if out.giveUpAt > all.giveUpAt {
			all.giveUpAt, all.cause = out.giveUpAt, out.cause
		}
	}
	all.expected = all.first
	if ahead > 0 {
		all.expected = max(all.first, lastDeparture(inService(ways, now), ahead+1, map[*Budget]float64{}, (*Budget).Forecast, now))
	}
	if all.expected > all.giveUpAt && !unsure {
		all.giveUpAt = now
	}
	return all
}

// lastResort has a call that is about to be refused try every way once more, as the probe of any hold
// that is a guess. It reports whether it did.
func (w *Way) lastResort(now seconds) bool {
	if !w.isPatient() {
		return false
	}
	c := w.choice
	c.urgent = true
	for _, other := range c.Ways {
		if other.InLine() {
			c.queue.Wake(other.waiter.lane.heldBy)
			c.queue.review(other.waiter, 0, now)
		}
	}
	return true
}
