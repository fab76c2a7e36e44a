package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/moment"
)

// A Hold says what is keeping a call in line.
type Hold struct {
	Budget hooks.Budget
	Reason hooks.WaitReason
	// Expected is the predicted wait, or zero if it ends with another call's answer.
	Expected time.Duration
	// Observed reports that the call was let go all the same, in observe-only mode.
	Observed bool
}

const (
	// placeKeptFor is the number of failures after which a retry goes to the back of the line. The
	// first in line is the one sent to probe, and one call should not bear every failed probe.
	placeKeptFor = 2
	// mostHeldInVain bounds the calls that wait for a server that is down, or only to slow a batch, and so their memory.
	mostHeldInVain = 10_000
)

// Offer lets a call go, puts it in line, or refuses it with a [*policy.WaitError]. The call is in line if
// the Hold is not nil and not Observed.
func (q *Queue) Offer(t *Ticket, now seconds) (*Hold, error) {
	q.takePlace(t, now)
	o := t.obstacle(now)
	err := q.refuseOutright(t, now)
	var hold *Hold
	switch {
	case err != nil:
	case o == nil:
		t.depart(now)
	default:
		hold, err = q.hold(t, o, now)
	}
	if err != nil {
		t.Owner.Dismissed()
	}
	return hold, err
}

func (q *Queue) takePlace(t *Ticket, now seconds) {
	p := &t.Place
	if p.order == 0 || p.Failures > placeKeptFor {
		q.arrivals++
		p.order = q.arrivals
	}
	if p.Began == 0 {
		p.Began = now
		q.arriving.add(now)
	}
	p.Deadline, p.Serving, p.OwnAttempts = moment.Never, t.Serving, t.OwnAttempts
	if !t.Deadline.IsZero() {
		p.Deadline = moment.Of(t.Deadline.Sub(q.epoch))
	}
}

// refuseOutright refuses a call that a declared limit could never pay for, and one that is only for
// spare room where there is none.
func (q *Queue) refuseOutright(t *Ticket, now seconds) error {
	for i := range t.Draws {
		switch d, b := &t.Draws[i], t.Draws[i].Budget; {
		case b.Role == Declared && !q.ObserveOnly && d.IsBeyond(now):
			return q.refusal(hooks.Permanent, b, now, now)
		case t.Spare && !d.Free && !b.hasSpareRoom(now):
			return q.refusal(hooks.NoWait, b, now, now)
		}
	}
	return nil
}

// hold puts a call in line, unless waiting is pointless or forbidden.
func (q *Queue) hold(t *Ticket, o *obstacle, now seconds) (*Hold, error) {
	b, inLine := o.Budget, t.way.callsAmong(t.Lane.aheadAt(o.Budget, t.Priority), o.Budget)
	ahead := inLine
	if t.Place.order != q.arrivals {
		ahead = 0 // A retry has kept its place, which is likely to be near the front.
	}
	out := t.way.widen(o, q.outlook(t, o, ahead, now, now), ahead, now, now)
	hold := &Hold{Budget: q.Snapshot(b, now), Reason: o.Reason, Expected: moment.Duration(out.expected - now), Observed: q.ObserveOnly}
	full := q.MaxWaiters > 0 && inLine >= q.MaxWaiters && o.YieldsAfter == 0 ||
		o.Reason == hooks.WaitOutage && b.Waiting() >= mostHeldInVain
	switch {
	case hold.Observed && !t.Spare:
		o.probeAt = 0
		t.depart(now)
		return hold, nil
	case t.NoWait || t.Spare:
		return nil, q.refusal(hooks.NoWait, b, now, out.expected)
	case out.giveUpAt <= now:
		if out.cause == hooks.Deadline || out.cause == hooks.ServerDown {
			q.noteRefusal(t, b, now)
		}
		return nil, q.refusal(out.cause, b, now, out.expected)
	case full:
		return nil, q.refusal(hooks.LineFull, b, now, out.expected)
	case o.Unsure && out.expected > out.giveUpAt && o.GiveUpAt == 0 && b.mayBePassed(now):
		// The line cannot serve everyone in time. If the oldest went first, each would go just as it expired.
		t.Place.order = -q.arrivals
		b.passedSince = cmp.Or(b.passedSince, now)
	}
	if o.InBatch && t.Place.Deadline < moment.Never {
		b.batch.until = max(b.batch.until, t.Place.Deadline+batchMemory)
	}
	hold.Budget.Waiting++
	q.join(t, o, out, now)
	return hold, nil
}

// depart lets a call go, on the draws that were last predicted for it.
func (t *Ticket) depart(now seconds) {
	t.Probed = false
	for i := range t.Draws {
		d, b := &t.Draws[i], t.Draws[i].Budget
		if d.isProbe(now) {
			t.Probed = true
			b.probes.take(now)
		} else {
			d.probeAt, b.probes.heldSince = 0, 0
		}
		if t.Place.order > 0 {
			b.passedSince = 0
		}
		b.tookAt = now
		b.Limiter.Take(now, &d.Claim)
	}
	t.Owner.Departed(now)
}

// ErrRerouted ends the wait of a call that must be offered again, since what it draws on has changed.
var ErrRerouted = errors.New("rerouted")

// Await waits, without the lock, until a call has left the line. It returns the last thing that held the
// call, and nil if it may go or else a [*policy.WaitError] or [ErrRerouted]. If the call is the first to
// meet a hold of over a minute, long is told of it meanwhile.
//
// If ctx ends or cancel is closed first, left is false, and the call must be withdrawn.
func (q *Queue) Await(ctx context.Context, t *Ticket, cancel <-chan struct{}, long func(Hold)) (last Hold, left bool, err error) {
	w := t.waiter
	for {
		select {
		case hold, waiting := <-w.news:
			if !waiting {
				return w.last, true, w.err
			}
			long(*hold)
		case <-ctx.Done():
			return Hold{}, false, ctx.Err()
		case <-cancel:
			return Hold{}, false, cmp.Or(ctx.Err(), context.Canceled)
		}
	}
}

// Withdraw takes a call out of line, and returns the last thing that held it. Its turn may have come at
// the same moment, in which case it has departed, and its draws must be settled.
func (q *Queue) Withdraw(t *Ticket, now seconds) (last Hold, departed bool) {
	w := t.waiter
	if w.waiting {
		q.dismiss(w, context.Canceled, now)
	}
	return w.last, w.err == nil
}

// Reroute ends the wait of every call in a lane with [ErrRerouted].
func (q *Queue) Reroute(l *Lane, now seconds) {
	for len(l.waiters) > 0 {
		q.dismiss(l.waiters[len(l.waiters)-1], ErrRerouted, now)
	}
}

// Reconsider looks again at the first call of a lane, whose draws may have changed.
func (q *Queue) Reconsider(l *Lane, now seconds) {
	if len(l.waiters) > 0 {
		q.review(l.waiters[0], 0, now)
	}
}

// NextWait is the least that another attempt of t is sure to wait, in which guesses do not count. patience
// is how much longer the call waits for a server that is turning every call away, which may be a century.
func (t *Ticket) NextWait(now seconds) (least, patience time.Duration) {
	t.Owner.Predict(now)
	until, giveUpAt := now, moment.Never
	for i := range t.Draws {
		d, b := &t.Draws[i], t.Draws[i].Budget
		if d.Free || d.Assumed {
			continue
		}
		h := d.check(t, now)
		if h.Until > now && !h.Guess && !h.Unsure {
			until = max(until, b.Forecast(now, &d.Demand, 0))
		}
		if h.GiveUpAt > 0 {
			giveUpAt = min(giveUpAt, h.GiveUpAt)
		}
	}
	return moment.Duration(until - now), moment.Duration(giveUpAt - now)
}
