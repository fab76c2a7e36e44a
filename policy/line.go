package policy

import (
	"slices"
	"time"

	"github.com/headroom/headroom/hooks"
)

// A line is the lanes that one budget holds, in the order of their first calls. Only the first
// lane is ever looked at, when an answer arrives or the line's one timer fires, so releasing a
// call costs O(log n) and wakes nobody else.
type line struct {
	lanes   queue[*route]
	waiting headcount
	timer   *time.Timer
	timerAt seconds
	soonest seconds // no later than any waiter's deadline
	news    bool    // the outlook has worsened since the waiters' deadlines were checked
	stirred bool    // in the pacer's list of lines to move
}

// awaited reports whether news of the budget could move anything.
func (l *line) awaited() bool { return len(l.lanes) > 0 || l.timer != nil }

// A lane is the waiting calls of one route.
type lane struct {
	waiters queue[*Ticket]
	waiting headcount
	soonest seconds
	heldBy  *budget
	index   int
}

// A headcount counts calls by priority.
type headcount [3]int

func (h *headcount) from(p Priority) (n int) {
	for _, count := range h[p-Low:] {
		n += count
	}
	return n
}

func (h *headcount) add(o *headcount, sign int) {
	for i := range h {
		h[i] += sign * o[i]
	}
}

func (t *Ticket) before(o *Ticket) bool {
	if t.Priority != o.Priority {
		return t.Priority > o.Priority
	}
	return t.place < o.place
}

func (t *Ticket) moveTo(i int)        { t.index = i }
func (r *route) before(o *route) bool { return r.waiters[0].before(o.waiters[0]) }
func (r *route) moveTo(i int)         { r.index = i }

// An obstacle is what keeps a call from going.
type obstacle struct {
	*draw
	until seconds
	why   hooks.WaitReason
}

// obstacle finds the budget that holds t longest. Its draw is nil if t may go.
func (p *Pacer) obstacle(t *Ticket, now seconds) (worst obstacle) {
	p.predict(t)
	for i := range t.draws {
		d := &t.draws[i]
		if d.free {
			continue
		}
		at, why := p.readyAt(d, now)
		if at <= now {
			if lanes := d.budget.lanes; len(lanes) == 0 || !lanes[0].waiters[0].before(t) {
				continue
			}
			at, why = now, hooks.WaitQuota // it could pay, but owes an earlier call first
		}
		if worst.draw == nil || rank(at, now) > rank(worst.until, now) {
			worst = obstacle{d, at, why}
		}
	}
	return worst
}

func (p *Pacer) readyAt(d *draw, now seconds) (seconds, hooks.WaitReason) {
	b := d.budget
	if p.fleet != nil {
		if p.fleet.obey(b, now); b.share != nil && b.pausedUntil <= now {
			if at, why, decided := p.shareReadyAt(b.share, now, d.demand); decided {
				return b.pausing(now, at, why)
			}
		}
	}
	return b.readyAt(now, d.demand)
}

// rank puts a wait for an answer below any wait for a time, which says more about the outlook.
func rank(at, now seconds) seconds {
	if at == never {
		return now + tiny
	}
	return at
}

// join puts t in its lane, and the lane in b's line if t is now its first call.
func (p *Pacer) join(t *Ticket, b *budget) {
	r := t.route
	if len(r.waiters) > 0 && !t.before(r.waiters[0]) {
		b = r.heldBy
	}
	p.unpark(r)
	if len(r.waiters) == 0 {
		r.soonest = never
	}
	r.waiters.add(t)
	r.waiting[t.Priority-Low]++
	r.soonest = min(r.soonest, t.deadline)
	p.park(r, b)
}

// leave takes t out of line.
func (p *Pacer) leave(t *Ticket) {
	r, b := t.route, t.route.heldBy
	p.unpark(r)
	r.waiters.remove(t.index)
	r.waiting[t.Priority-Low]--
	if t.heldBy = b; len(r.waiters) > 0 {
		p.park(r, b)
	}
}

func (p *Pacer) park(r *route, b *budget) {
	r.heldBy = b
	b.lanes.add(r)
	b.waiting.add(&r.waiting, 1)
	b.soonest = min(b.soonest, r.soonest)
	p.stir(b)
}

func (p *Pacer) unpark(r *route) {
	if b := r.heldBy; b != nil {
		b.lanes.remove(r.index)
		b.waiting.add(&r.waiting, -1)
		r.heldBy = nil
		p.stir(b)
	}
}

// stir marks a line to be moved before the lock is released.
func (p *Pacer) stir(b *budget) {
	if b.share != nil {
		p.fleet.schedule(b.share)
	}
	if !b.stirred && b.awaited() {
		b.stirred = true
		p.stirred = append(p.stirred, b)
	}
}

// unlock moves every stirred line, and then releases the lock.
func (p *Pacer) unlock(now seconds) {
	for n := len(p.stirred); n > 0; n = len(p.stirred) {
		b := p.stirred[n-1]
		p.stirred[n-1], p.stirred = nil, p.stirred[:n-1]
		p.setTimer(b, now, p.move(b, now))
		b.stirred = false
	}
	f := p.fleet
	if f == nil {
		p.mu.Unlock()
		return
	}
	for _, s := range f.due {
		p.tend(s, now)
	}
	errands := f.errand
	f.due, f.errand = f.due[:0], nil
	p.mu.Unlock()
	for _, run := range errands {
		run()
	}
}

// move lets calls go until b holds one, and returns when to look again.
func (p *Pacer) move(b *budget, now seconds) seconds {
	for len(b.lanes) > 0 {
		if o := p.review(b.lanes[0], now); o.draw != nil && o.budget == b {
			until := o.until
			if !p.cull(b, o, now) {
				return until
			}
		}
	}
	b.soonest, b.news = never, false
	return never
}

// review decides the first call of a lane: it goes, is refused, or stands where its obstacle is.
func (p *Pacer) review(r *route, now seconds) obstacle {
	t := r.waiters[0]
	o := p.obstacle(t, now)
	if o.draw == nil {
		if now+t.usualLatency() > t.deadline {
			p.turnAway(t, p.refusal(t.deadlineCause, r.heldBy, now, now))
			return o
		}
		p.leave(t)
		p.admit(t, now)
		t.wake(admitted)
		return o
	}
	if t.why = o.why; o.budget != r.heldBy {
		p.unpark(r)
		p.park(r, o.budget)
		o.budget.news = true
	}
	if _, err := p.outlook(t, o.draw, 0, now); err != nil {
		p.turnAway(t, err)
		return obstacle{}
	}
	return o
}

// cull refuses the waiters that can no longer make their deadlines, and reports whether it did.
// It walks the whole line, so it runs only when one of them is known to be in danger.
func (p *Pacer) cull(b *budget, first obstacle, now seconds) (culled bool) {
	news := b.news
	if b.news = false; b.soonest == never {
		return false
	}
	ahead := 0
	if news {
		ahead = b.waiting.from(Low)
	}
	if b.forecast(now, first.demand, ahead)+b.lanes[0].waiters[0].usualLatency() <= b.soonest {
		return false
	}
	var all []*Ticket
	for _, r := range b.lanes {
		all, r.soonest = append(all, r.waiters...), never
	}
	slices.SortFunc(all, func(x, y *Ticket) int { return int(b2f(y.before(x)) - b2f(x.before(y))) })
	b.soonest, ahead = never, 0
	for _, t := range all {
		p.predict(t)
		if d := t.drawOn(b); d != nil && !d.free {
			if _, err := p.outlook(t, d, ahead, now); err != nil {
				p.turnAway(t, err)
				culled = true
				continue
			}
		}
		ahead++
		t.route.soonest, b.soonest = min(t.route.soonest, t.deadline), min(b.soonest, t.deadline)
	}
	return culled
}

// outlook predicts when t could go, behind a number of others, and refuses it if that is too late.
func (p *Pacer) outlook(t *Ticket, d *draw, ahead int, now seconds) (seconds, error) {
	b := d.budget
	first := b.forecast(now, d.demand, 0)
	at := first
	if ahead > 0 {
		at = max(first, b.forecast(now, d.demand, ahead))
	}
	switch {
	case at+t.usualLatency() > t.deadline:
		return at, p.refusal(t.deadlineCause, b, now, at)
	case first-now > t.MaxWait.Seconds() && b != p.start:
		return at, p.refusal(hooks.MaxWait, b, now, first)
	}
	return at, nil
}

func (p *Pacer) refusal(cause hooks.Reason, b *budget, now, at seconds) error {
	return &WaitError{Cause: cause, Budget: p.snapshot(b, now), Wait: duration(at - now), RetryAt: p.timeOf(at)}
}

func (p *Pacer) turnAway(t *Ticket, err error) {
	p.leave(t)
	p.release(t.route)
	t.refusal = err
	t.wake(refused)
}

func (p *Pacer) setTimer(b *budget, now, at seconds) {
	if b.timer != nil && at == b.timerAt {
		return
	}
	switch b.timerAt = at; {
	case at == never && b.timer != nil:
		b.timer.Stop()
		b.timer = nil
	case at == never:
	case b.timer != nil:
		b.timer.Reset(duration(at - now + tiny))
	default:
		b.timer = p.after(now, at, func() {
			b.timerAt = longAgo
			p.stir(b)
		})
	}
}

// after runs f at a moment, with the lock held.
func (p *Pacer) after(now, at seconds, f func()) *time.Timer {
	return time.AfterFunc(duration(at-now+tiny), func() {
		now := p.lock(time.Now())
		defer p.unlock(now)
		f()
	})
}
