// Package health decides which routes a trouble is about.
//
// A watch looks over many routes for limits that show only as failures. All their calls go through one
// adaptive limiter while it is calm. When it begins to hold calls back it keeps the routes that were
// failing, and the others go on with a new one. So trouble that many routes share is seen as one, and
// one broken route holds no other.
//
// Everything here must be called under the queue's lock.
package health

import (
	"slices"
	"strconv"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/adaptive"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
)

type seconds = moment.Seconds

// A Watch looks for one kind of failure. Set its exported fields before it is used.
type Watch struct {
	Queue *queue.Queue
	// Label is the parent of its budgets' labels.
	Label queue.Label
	// Server is the history of the whole origin.
	Server *limiter.History
	// NewLimiter makes a limiter for the kind of failure.
	NewLimiter func(answered bool) *adaptive.Limiter

	calm   *Trouble // nil until it is needed
	active []*Trouble
	made   int
	quiet  bool // as of the last outcome
}

const (
	// mostTroubles bounds the troubles of one watch, which each call must look through.
	mostTroubles = 8
	// briefBlock is how long a breaker may be open with calls still getting through, as a bucket refills.
	briefBlock seconds = 1
)

// TroubleFor returns the trouble whose budget a call of a route goes through.
func (w *Watch) TroubleFor(r *Route, key *reqkey.Key, now seconds) *Trouble {
	if t := r.HeldBy(); t != nil && (r.accused || t.covers(r)) && !w.spares(t, key, now) {
		return t
	}
	for _, t := range w.active {
		if !r.isClearOf(t) && t.covers(r) && !w.spares(t, key, now) {
			r.join(t)
			return t
		}
	}
	if w.calm == nil {
		w.made++
		w.calm = &Trouble{health: hooks.Healthy, adaptive: w.NewLimiter(w.Server.Answered())}
		w.calm.Budget = queue.Budget{
			Limiter: w.calm.adaptive, Role: queue.Learned, Label: w.Label.Child("learned", strconv.Itoa(w.made)),
		}
	}
	return w.calm
}

// spares reports a call that t's breaker should not hold, because only a few other URLs keep failing. Unless
// the server is answering, such calls go one at a time, so if it is down, that costs a few more failures.
func (w *Watch) spares(t *Trouble, key *reqkey.Key, now seconds) bool {
	if t.alert != limiter.Blocking || t.health == hooks.Limited || !t.urls.areOthersThan(key) {
		return false
	}
	answering := w.Server.AnsweredSince(min(t.blockedAt, now-briefBlock-w.Server.Usual()))
	return answering || w.calm == nil || w.calm.Budget.Limiter.State(now).InFlight == 0
}

// Settle gives the outcome of a route's call to the trouble that it went through, on which it has draw d.
func (w *Watch) Settle(t *Trouble, r *Route, key *reqkey.Key, d *queue.Draw, o *limiter.Outcome, now seconds) *limiter.Finding {
	f := w.settle(t, r, key, d, o, now)
	w.quiet = len(w.active) == 0 && w.calm.isQuiet(now)
	return f
}

func (w *Watch) settle(t *Trouble, r *Route, key *reqkey.Key, d *queue.Draw, o *limiter.Outcome, now seconds) *limiter.Finding {
	failed := o.Result == limiter.Throttled || o.Result == limiter.Failed || o.Result == limiter.TimedOut
	if failed {
		r.streak++
		if known := w.likelyTrouble(t, r, now); known != nil {
			// It is old news, which should not alarm a second limiter.
			w.Queue.Settle(d, &limiter.Outcome{Result: limiter.Withdrawn}, now)
			known.accuse(r, key, o.Responded)
			w.shareWait(known, r, o, now)
			return &limiter.Finding{Excused: true, Pause: true}
		}
		t.accuse(r, key, o.Responded)
	} else if o.Result == limiter.Answered {
		r.succeeded()
	}
	o.Streak = r.streak
	f := w.Queue.Settle(d, o, now)
	if f.Signal {
		t.signals++
	}
	if f.Pause {
		w.shareWait(t, r, o, now)
	}
	if f.Alert != t.alert || f.Alert == limiter.Calm && t.failed > 0 {
		w.setAlert(t, f.Alert, now)
	}
	return f
}

// likelyTrouble returns the trouble that a failure is likely to be part of, if the one that the call went
// through is not holding calls. It is not part of one that was blocking others while its route got through.
func (w *Watch) likelyTrouble(through *Trouble, r *Route, now seconds) *Trouble {
	if through.isActive() {
		return nil
	}
	for _, t := range slices.Backward(w.active) {
		gotThrough := t.alert == limiter.Blocking && r.History.AnsweredSince(t.blockedAt) && now > t.blockedAt+briefBlock
		// One failure may be noise, unless it fits the pattern of the others.
		fits := r.streak > 1 || t.pattern.Contains(*r.Pattern)
		if len(w.active) >= mostTroubles || !r.isClearOf(t) && fits && !gotThrough {
			return t
		}
	}
	return nil
}

// shareWait pauses a whole trouble for as long as two of its routes have both been told to wait.
func (w *Watch) shareWait(t *Trouble, r *Route, o *limiter.Outcome, now seconds) {
	if o.RetryAt == 0 {
		return
	}
	if until := min(t.namedUntil, o.RetryAt); t.namedTo != r && until > now {
		t.Budget.Pause.Guess = true
		w.Queue.Pause(&t.Budget, o.Sent, now, until)
	}
	t.namedUntil, t.namedTo = o.RetryAt, r
}

func (w *Watch) setAlert(t *Trouble, alert limiter.Alert, now seconds) {
	wasActive := t.isActive()
	if alert == limiter.Blocking {
		t.blockedAt = now
	}
	if t.alert == limiter.Blocking {
		t.urls = failedURLs{}
	}
	t.alert = alert
	switch {
	case t.isActive() && !wasActive:
		w.active = append(w.active, t)
		if w.calm == t {
			w.calm = nil
		}
	case wasActive && !t.isActive():
		// It takes over the watch, since it knows the server's noise and how the last trouble went.
		w.active = slices.DeleteFunc(w.active, func(other *Trouble) bool { return other == t })
		w.calm = t
		t.end()
	case alert == limiter.Calm:
		t.end()
	}
}
