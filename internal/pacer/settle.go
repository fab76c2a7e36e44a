package pacer

import (
	"sync"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/parse"
)

// An Outcome is what came of a call that the pacer let go.
type Outcome struct {
	Result limiter.Result
	// Report is the reading of the response. It is nil if there was none.
	Report *parse.Report
	// Success reports a status below 400, and NotModified a 304.
	Success, NotModified bool
	// Unavailable reports a 503.
	Unavailable bool
	// Wait is how long the server asks callers to wait, or zero. UsualWait takes its place, if there is
	// none, for a throttle that no count explains.
	Wait, UsualWait time.Duration
	// NeverSent reports proof that the request did not reach the server.
	NeverSent bool
	// Retryable asks for [Result.NextWait].
	Retryable bool
}

// A Result is what settling a call gives back.
type Result struct {
	Advice
	// Updates lists the budgets that the response described, if the call asked to watch. It is
	// valid until the ticket is used again.
	Updates []Update
	// HealthChanges and StoreChanges list what has changed since the last result.
	HealthChanges []hooks.HealthChanged
	StoreChanges  []hooks.StoreChanged
	// Release is not nil if the call holds concurrency slots. Call it when the response's body
	// has ended. It is safe to call more than once, from any goroutine.
	Release func()
}

// HasNews reports whether there is anything to tell hooks.
func (r *Result) HasNews() bool { return len(r.Updates)+len(r.HealthChanges)+len(r.StoreChanges) > 0 }

// Advice is what the pacer knows that bears on a retry.
type Advice struct {
	// NextWait is the least time until another attempt could go.
	NextWait time.Duration
	// GiveUpAt is when the call stops waiting for a server that is turning every call away, or zero.
	GiveUpAt moment.Instant
	// Excused reports a failure that is put down to the server's trouble, for which the pacer is
	// holding calls back. The retry need not back off.
	Excused bool
	// ForSlot reports that the call only has to wait for a slot, which it can do in line.
	ForSlot bool
	// Noise reports a failure of a kind that the server has at any load.
	Noise bool
	// Alone reports a URL that keeps failing while its siblings succeed.
	Alone bool
	// Answered reports a server that has answered a call before.
	Answered bool
	// FirstCall is when the first call that the server failed had left.
	FirstCall moment.Instant
}

// An Update is the new state of a budget.
type Update struct {
	Budget hooks.Budget
	// Near reports that it has just fallen below the threshold.
	Near bool
}

// Settle takes in the outcome of a call, returns what the call had reserved, and lets go whatever
// calls that makes room for. It fills in res, which must be zero.
func (p *Pacer) Settle(t *Ticket, o *Outcome, res *Result, at moment.Instant) {
	split := parse.PerRoute
	if o.Report != nil && !t.scoped {
		split = o.Report.Scope
	}
	var found scoping
	if split != parse.PerRoute {
		found = p.findScope(t, split)
	}
	now := p.queue.LockAt(at)
	defer p.queue.Unlock(now)
	if split != parse.PerRoute {
		t.scoping = found // Not before, since the answers to other calls price this one while it is in flight.
		p.splitRoute(t, split, now)
	}
	p.settle(t, o, res, now)
}

func (p *Pacer) settle(t *Ticket, o *Outcome, res *Result, now seconds) {
	r, a := t.route, t.route.account
	a.land(t)
	r.inFlight--
	t.outcome = limiter.Outcome{}
	t.outcome.Result, t.outcome.Sent = o.Result, t.sent
	t.outcome.Responded, t.outcome.Unavailable, t.outcome.NeverSent = o.Report != nil, o.Unavailable, o.NeverSent
	if o.Wait > 0 {
		t.outcome.RetryAt = now + moment.Of(o.Wait)
	}
	t.updates = t.updates[:0]
	explained := o.Report != nil && p.read(t, o, now)
	if o.Wait == 0 && o.UsualWait > 0 && !explained {
		t.outcome.RetryAt = now + moment.Of(o.UsualWait)
	}
	if t.Place.Failures == 0 {
		p.noteCaller(a, o.Result)
	}
	if o.Result == limiter.Answered {
		p.noteSuccess(t, res, now)
	} else {
		p.diagnose(t, o, explained, res, now)
	}

	slots := p.queue.SettleRest(&t.Ticket, &t.outcome, now)
	res.Updates = t.updates
	if p.fleet != nil {
		res.StoreChanges = p.fleet.Changes()
	}
	if o.Retryable && !p.cfg.ObserveOnly {
		least, patience := t.NextWait(now)
		res.NextWait, res.GiveUpAt = least, p.queue.InstantOf(now).Add(patience)
	}
	p.queue.Reconsider(&r.lane, now) // The response may have changed what the route draws on.
	if slots != nil {
		res.Release = p.releaser(r, slots)
	} else {
		p.release(r)
	}
}

// splitRoute moves a call to the route of its model or resource, and has the waiting calls follow.
func (p *Pacer) splitRoute(t *Ticket, by parse.Scope, now seconds) {
	base := t.route
	base.split = by
	p.queue.Reroute(&base.lane, now)
	t.route = p.use(t, now)
	base.inFlight--
	t.route.inFlight++
	p.release(base)
}

// releaser returns the function that frees the slots of a call, and then its route.
func (p *Pacer) releaser(r *route, slots []queue.Draw) func() {
	return sync.OnceFunc(func() {
		now := p.queue.Lock()
		defer p.queue.Unlock(now)
		for i := range slots {
			p.queue.Settle(&slots[i], &limiter.Outcome{Result: limiter.BodyEnded}, now)
		}
		p.release(r)
	})
}
