package queue

import (
	"slices"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/policy"
)

// A waiter is one stay of a ticket in line. The lock guards it until news is closed.
type waiter struct {
	ticket *Ticket
	lane   *Lane
	index  int
	joined seconds
	reason hooks.WaitReason
	// alarm has the call reviewed out of turn, when it must give up or a hold must yield to it.
	alarm alarm
	// queuedAt is its part in each budget's queued cost.
	queuedAt []queuedCost

	// keptAt lists the budgets that keep room for it. They expect it at readyAt, and stop at keptUntil.
	keptAt             []*Budget
	readyAt, keptUntil seconds

	// news has word of a long hold, and is closed when the wait ends.
	news    chan *Hold
	waiting bool
	last    Hold
	// err is why the call may not go, once it has left the line.
	err error
}

type queuedCost struct {
	budget *Budget
	cost   float64
}

func (w *waiter) Before(other *waiter) bool { return w.ticket.before(other.ticket) }
func (w *waiter) SetIndex(i int)            { w.index = i }

// reviewsPerCall is how often, on average, a waiting call may be told that its wait has grown.
const reviewsPerCall = 4

// join puts t in line.
func (q *Queue) join(t *Ticket, o *obstacle, out outlook, now seconds) {
	w := &waiter{ticket: t, joined: now, waiting: true, reason: o.Reason, news: make(chan *Hold, 1)}
	t.waiter = w
	for i := range t.Draws {
		if d := &t.Draws[i]; d.Budget.Unit != "" {
			d.Budget.queued.calls++
			d.Budget.queued.cost += d.Cost
			w.queuedAt = append(w.queuedAt, queuedCost{d.Budget, d.Cost})
		}
	}
	q.enterLane(w, t.Lane, o.Budget)
	q.reviews += reviewsPerCall
	q.waiting++
	q.keepWaiting(w, o, out, now)
}

// enterLane puts w in l, and l in b's line if w is now its first call.
func (q *Queue) enterLane(w *waiter, l *Lane, b *Budget) {
	if len(l.waiters) > 0 && !w.Before(l.waiters[0]) {
		b = l.heldBy
	}
	q.park(l, nil)
	w.lane = l
	l.waiters.Add(w)
	l.waiting[w.ticket.Priority-policy.Low]++
	q.park(l, b)
}

func (q *Queue) leaveLane(w *waiter) {
	l, b := w.lane, w.lane.heldBy
	q.park(l, nil)
	l.waiters.Remove(w.index)
	l.waiting[w.ticket.Priority-policy.Low]--
	q.park(l, b)
}

// keepWaiting sets the alarm of a call that stays in line, and tells it of a long hold.
func (q *Queue) keepWaiting(w *waiter, o *obstacle, out outlook, now seconds) {
	if len(w.news) == 0 && o.Budget.isFirstLongHold(now, out.first) {
		w.news <- &Hold{Budget: q.Snapshot(o.Budget, now), Reason: o.Reason, Expected: moment.Duration(out.first - now)}
	}
	q.setAlarm(&w.alarm, now, min(out.giveUpAt, w.ticket.yieldsAt(o.Hold)), func(now seconds) {
		if w.waiting {
			q.review(w, 0, now)
		}
	})
}

// review decides on a waiting call that has so many ahead of it: it goes, is refused, or waits until
// the moment returned. The first call of a lane takes the lane to the budget that holds it.
func (q *Queue) review(w *waiter, ahead int, now seconds) (until seconds, waits bool) {
	t, held := w.ticket, w.lane.heldBy
	o := t.obstacle(now)
	if o == nil {
		q.dismiss(w, nil, now)
		return now, false
	}
	w.reason = o.Reason
	if l := t.Lane; l != w.lane {
		q.leaveLane(w)
		q.enterLane(w, l, o.Budget)
	} else if w.index == 0 && o.Budget != held {
		q.keepFor(held, w, o, now)
		q.park(l, o.Budget)
		o.Budget.worsened = true
	}
	out := t.way.widen(o, q.outlook(t, o, ahead, w.joined, now), ahead, w.joined, now)
	if out.giveUpAt <= now && t.way.lastResort(now) {
		return now, w.waiting
	}
	if out.giveUpAt <= now {
		q.dismiss(w, q.refusal(out.cause, o.Budget, now, out.expected), now)
		return now, false
	}
	q.keepWaiting(w, o, out, now)
	return o.Until, true
}

// reviewAll looks at every call in b's line, so that those which can no longer go in time are refused
// now. If there is no allowance for that, each is refused when its turn or its own alarm comes.
func (q *Queue) reviewAll(b *Budget, now seconds) {
	b.worsened = false
	if n := b.waiting.total(); n < 2 || n > q.reviews {
		return
	}
	var all []*waiter
	for _, l := range b.lanes {
		all = append(all, l.waiters...)
	}
	q.reviews -= len(all)
	slices.SortFunc(all, func(x, y *waiter) int {
		if x.Before(y) {
			return -1
		}
		return 1
	})
	ahead := 0
	for _, w := range all {
		if !w.waiting {
			continue // It left with another ticket of its choice.
		}
		if _, waits := q.review(w, ahead, now); waits {
			ahead++
		}
	}
}

// dismiss ends a wait. The call goes if err is nil.
func (q *Queue) dismiss(w *waiter, err error, now seconds) {
	t, held := w.ticket, w.lane.heldBy
	q.leaveLane(w)
	w.alarm.stop()
	q.waiting--
	q.reviews = min(q.reviews, reviewsPerCall*q.waiting)
	for _, part := range w.queuedAt {
		part.budget.queued.calls--
		part.budget.queued.cost -= part.cost
	}
	for _, b := range w.keptAt {
		if b.keptFor == w {
			b.keptFor = nil
			q.Wake(b)
		}
	}
	if err == nil {
		t.depart(now)
	} else {
		t.Owner.Dismissed()
	}
	w.waiting, w.err = false, err
	w.last.Budget, w.last.Reason = q.Snapshot(held, now), w.reason
	close(w.news)
}
