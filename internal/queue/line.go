package queue

import (
	"slices"

	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// A line is the lanes that one budget holds, in the order of their first calls. Only the first lane is
// looked at, when an answer arrives or the line's alarm rings, so releasing a call costs O(log n).
type line struct {
	lanes   Heap[*Lane]
	waiting headcount
	// queued is the cost of the waiting calls that draw on the budget, in whichever line they stand.
	queued load
	// keptFor is a call whose turn came here while another budget held it, or nil.
	keptFor *waiter
	// passedSince is when newcomers began to go to the front, or zero if a call has gone in its turn since.
	passedSince seconds

	alarm alarm
	// woken reports that it is in the queue's list of lines to move.
	woken bool
	// worsened reports that waits have grown since the calls in line were last told theirs.
	worsened bool
	// longHoldEnds is the end of the last long hold that was reported.
	longHoldEnds seconds
}

// A Lane is waiting calls that draw on the same budgets. It stands in the line of whichever budget
// holds its first call. The zero Lane is empty.
type Lane struct {
	waiters Heap[*waiter]
	waiting headcount
	heldBy  *Budget
	index   int
}

// Len is the number of calls in l.
func (l *Lane) Len() int { return len(l.waiters) }

// Before implements [Element].
func (l *Lane) Before(other *Lane) bool { return l.waiters[0].Before(other.waiters[0]) }

// SetIndex implements [Element].
func (l *Lane) SetIndex(i int) { l.index = i }

// aheadAt counts the calls that a newcomer to l would find ahead of it at b.
func (l *Lane) aheadAt(b *Budget, p policy.Priority) int {
	if l.heldBy == b {
		return b.waiting.from(p)
	}
	return b.waiting.from(p) + l.waiting.from(p)
}

// A headcount counts calls by priority.
type headcount [policy.High - policy.Low + 1]int

func (h *headcount) total() int { return h.from(policy.Low) }

// from counts the calls of priority p or higher.
func (h *headcount) from(p policy.Priority) (n int) {
	for _, count := range h[p-policy.Low:] {
		n += count
	}
	return n
}

func (h *headcount) add(other *headcount, times int) {
	for i := range h {
		h[i] += times * other[i]
	}
}

// A load is some calls and their total cost.
type load struct {
	calls int
	cost  float64
}

// mean is the cost of one call, or fallback if there are none.
func (l load) mean(fallback float64) float64 {
	if l.calls == 0 {
		return fallback
	}
	return max(l.cost, 0) / float64(l.calls)
}

// mayBePassed reports whether a newcomer may go to the front of an overloaded line. That stops after a while
// until a call has gone in its turn, or else one with no deadline would wait as long as the overload lasts.
func (l *line) mayBePassed(now seconds) bool {
	return l.passedSince == 0 || now-l.passedSince < longestGuess
}

// Wake has b's line moved before the lock is released.
func (q *Queue) Wake(b *Budget) {
	if !b.woken && (len(b.lanes) > 0 || b.alarm.timer != nil) {
		b.woken = true
		q.woken = append(q.woken, b)
	}
}

func (q *Queue) moveLines(now seconds) {
	for len(q.woken) > 0 {
		last := len(q.woken) - 1
		b := q.woken[last]
		q.woken[last], q.woken = nil, q.woken[:last]
		if b.worsened {
			q.reviewAll(b, now)
		}
		q.setAlarm(&b.alarm, now, q.move(b, now), func(seconds) { q.Wake(b) })
		b.woken = false
	}
}

// move lets calls go until b holds one, and returns when to look again.
func (q *Queue) move(b *Budget, now seconds) seconds {
	for len(b.lanes) > 0 {
		w := b.lanes[0].waiters[0]
		until, waits := q.review(w, 0, now)
		if waits && w.lane.heldBy == b && b.lanes[0].waiters[0] == w {
			return until
		}
	}
	return moment.Never
}

// park puts a lane in b's line, or in none if b is nil or the lane is empty.
func (q *Queue) park(l *Lane, b *Budget) {
	if old := l.heldBy; old != nil {
		old.lanes.Remove(l.index)
		old.waiting.add(&l.waiting, -1)
		l.heldBy = nil
		q.Wake(old)
	}
	if b != nil && len(l.waiters) > 0 {
		l.heldBy = b
		b.lanes.Add(l)
		b.waiting.add(&l.waiting, 1)
		q.Wake(b)
	}
}

const (
	// longestKeep is the longest that a budget stays idle for a call that is waiting for a slot, and that
	// a slot stays idle for a call that is waiting for anything.
	longestKeep seconds = 60
	// alarmSlack is how late the other budget's alarm may ring, on a busy machine.
	alarmSlack seconds = 0.1
	// recheckGap is the least time between two looks at a call whose hold may end with nothing to wake its
	// line. It is short beside a round trip, and long enough that the looking costs nothing.
	recheckGap seconds = 0.05
)

// keepFor has b keep room for w, whose turn has come here but which o still holds. Without that, a call
// that needs two busy budgets would never find both ready at once.
func (q *Queue) keepFor(b *Budget, w *waiter, o *obstacle, now seconds) {
	if b.Unit == "" || o.Budget.Unit == "" || b.keptFor != nil && b.keptFor.Before(w) {
		return
	}
	w.readyAt, w.keptUntil = o.Until, o.Until+alarmSlack
	if o.Until == moment.Never || o.Until <= now {
		w.readyAt, w.keptUntil = now, now+longestKeep
	}
	b.keptFor = w
	if !slices.Contains(w.keptAt, b) {
		w.keptAt = append(w.keptAt, b)
	}
	for _, keeper := range w.keptAt {
		q.Wake(keeper) // It now expects w at another time, which may let others pass.
	}
}

// hasClaimants reports whether any call waits in the line or has room kept for it.
func (l *line) hasClaimants() bool { return len(l.lanes) > 0 || l.keptFor != nil }

// owesEarlierCall reports whether b, which could pay for t, must serve an earlier call first, and
// when to look again. A later call may pass if that would not delay the earlier one.
func (b *Budget) owesEarlierCall(t *Ticket, d *Draw, now seconds) (until seconds, owed bool) {
	if len(b.lanes) > 0 && b.lanes[0].waiters[0].ticket.before(t) {
		return now, true
	}
	w := b.keptFor
	if w == nil || now > w.keptUntil || !w.ticket.before(t) {
		return now, false
	}
	until = w.keptUntil + moment.Tiny
	if b.Unit == parse.ConcurrentRequests {
		return until, w.readyAt-now <= longestKeep && b.Limiter.State(now).Remaining < 2
	}
	kept := w.ticket.DrawOn(b)
	if kept == nil {
		return now, false
	}
	// Nothing wakes a line when its budget refills, so look again when it may have enough for both.
	enoughAt := b.Forecast(now, &kept.Demand, d.Cost)
	return min(until, max(enoughAt, now+recheckGap)), enoughAt > max(w.readyAt, now)
}

// longHold is the length of a hold that the user should hear of.
const longHold seconds = 60

// isFirstLongHold reports the first call to be told of a long wait for the budget, which may be many
// calls' at once.
func (b *Budget) isFirstLongHold(now, expected seconds) bool {
	if expected-now <= longHold {
		return false
	}
	first := now >= b.longHoldEnds
	b.longHoldEnds = max(b.longHoldEnds, expected)
	return first
}
