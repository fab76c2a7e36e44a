package queue

import (
	"time"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/policy"
)

// Terms say how a call is willing to wait.
type Terms struct {
	// Place is zero for a first attempt. A retry gets that of the ticket before it.
	Place Place
	// Priority must be one of the declared priorities.
	Priority policy.Priority
	// Deadline is when the caller leaves, and NotAfter the last moment at which a retry may go.
	// Each is zero if there is none.
	Deadline time.Time
	NotAfter moment.Instant
	// MaxWait is the longest that a server may leave the call with nothing.
	MaxWait time.Duration
	// NoWait refuses the call if it cannot go at once.
	NoWait bool
	// Spare refuses it as NoWait does, and also unless its budgets have room to spare.
	Spare bool
	// Serving reports a call that is made while serving a request.
	Serving bool
	// OwnAttempts reports that the user has set the call's number of attempts.
	OwnAttempts bool
}

// A Place is what is remembered of a call from one attempt to the next.
type Place struct {
	limiter.Call
	// order is the call's rank in line. Lower goes first.
	order int64
}

// A Ticket is one attempt, as the queue knows it.
type Ticket struct {
	Terms
	// Owner must be set before the ticket is offered.
	Owner Owner

	// The owner fills these in when it is asked to predict.

	Draws []Draw
	// Lane is where the call waits if it must. The calls of a lane should draw on the same budgets.
	Lane *Lane
	// History says how long the call is likely to take.
	History *limiter.History

	// Probed reports a call that has departed in spite of some hold.
	Probed bool

	// waiter is nil unless the call has been put in line.
	waiter *waiter
	// way is nil unless the ticket is one of a choice.
	way *Way
}

// An Owner is whoever knows what a ticket stands for. Its methods are called under the lock.
type Owner interface {
	// Predict fills in the ticket's draws, lane and history, as far as they are known now.
	Predict(now seconds)
	// Departed tells that the call may go. Its draws have been taken, and must each be settled.
	Departed(now seconds)
	// Dismissed tells that the call will not go.
	Dismissed()
}

// InLine reports whether t is waiting.
func (t *Ticket) InLine() bool { return t.waiter != nil && t.waiter.waiting }

// A Draw is one attempt's claim on one budget.
type Draw struct {
	Budget *Budget
	limiter.Claim
	// Free reports a draw that is counted but never holds the call.
	Free bool
	// Assumed reports that it is a guess that the call draws on the budget, and Doubtful that the guess
	// is so weak that the call may test it at once.
	Assumed, Doubtful bool
	// Counted is for the owner to note that the response had a count for the budget.
	Counted bool
	// Settled is set once the limiter has had the outcome, and Finding is what it made of that.
	Settled bool
	Finding limiter.Finding

	// probeAt is when the call may go in spite of a hold, to test it, or zero.
	probeAt seconds
}

// AddDraw adds a claim on b that costs 1. The result is valid until the next is added.
func (t *Ticket) AddDraw(b *Budget) *Draw {
	t.Draws = append(t.Draws, Draw{})
	d := &t.Draws[len(t.Draws)-1]
	d.Budget, d.Cost, d.Call = b, 1, &t.Place.Call
	return d
}

// DrawOn returns t's draw on b, or nil.
func (t *Ticket) DrawOn(b *Budget) *Draw {
	for i := range t.Draws {
		if t.Draws[i].Budget == b {
			return &t.Draws[i]
		}
	}
	return nil
}

// Settle gives the outcome of a call to the limiter of one of its draws, and wakes that line. It
// returns the draw's Finding.
func (q *Queue) Settle(d *Draw, o *limiter.Outcome, now seconds) *limiter.Finding {
	b := d.Budget
	if d.WasProbe() && !d.Settled {
		b.probes.settle(o.Result == limiter.Answered || o.Result == limiter.Misattributed)
	}
	d.Finding = b.Limiter.Settle(now, &d.Claim, o)
	d.Settled = true
	if len(b.lanes) > 0 {
		b.worsened = b.worsened || d.Finding.Worsened
		q.Wake(b)
	}
	return &d.Finding
}

// SettleRest settles the draws of t that have not been. It returns copies of all that are kept for the body.
func (q *Queue) SettleRest(t *Ticket, o *limiter.Outcome, now seconds) (kept []Draw) {
	for i := range t.Draws {
		d := &t.Draws[i]
		if !d.Settled {
			q.Settle(d, o, now)
		}
		if d.Finding.KeptForBody {
			kept = append(kept, *d)
		}
	}
	return kept
}

// before reports whether t goes before other in any line.
func (t *Ticket) before(other *Ticket) bool {
	if t.Priority != other.Priority {
		return t.Priority > other.Priority
	}
	return t.Place.order < other.Place.order
}
