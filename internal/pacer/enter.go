package pacer

import (
	"context"
	"errors"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/parse"
)

// Enter lets a call go, puts it in line, or refuses it with a [*policy.WaitError]. The call is in
// line if the Hold is not nil and not Observed.
func (p *Pacer) Enter(t *Ticket, at moment.Instant) (*queue.Hold, error) {
	t.pacer, t.Owner = p, (*owner)(t)
	return p.enter(t, at)
}

func (p *Pacer) enter(t *Ticket, at moment.Instant) (*queue.Hold, error) {
	now := p.queue.LockAt(at)
	p.identify(t)
	t.route = p.use(t, now)
	if split := t.route.split; split != parse.PerRoute && !t.scoped {
		p.release(t.route)
		p.queue.Unlock(now)
		t.scoping = p.findScope(t, split)
		return p.enter(t, at)
	}
	defer p.queue.Unlock(now)
	return p.queue.Offer(&t.Ticket, now)
}

// findScope finds the model or resource that picks the call's quota. It may read the request's body,
// so the lock must not be held.
func (p *Pacer) findScope(t *Ticket, by parse.Scope) scoping {
	found := scoping{scoped: true}
	switch {
	case by == parse.PerResource:
		found.scope = t.Key.FirstID()
	case p.cfg.Prompts != nil:
		found.prompt = reqkey.Read(&t.Key, p.cfg.Prompts.Read)
		found.scope = found.prompt.Model
	}
	return found
}

// Await waits until a call in line may go. It ends early with a [*policy.WaitError], or with the
// context's error, or with [context.Canceled] when cancel is closed. The Hold is the last thing that
// held the call. If the call is the first to meet a hold of over a minute, long is told of it meanwhile.
func (p *Pacer) Await(ctx context.Context, t *Ticket, cancel <-chan struct{}, long func(queue.Hold)) (queue.Hold, error) {
	for {
		last, left, err := p.queue.Await(ctx, &t.Ticket, cancel, long)
		if !left {
			return p.Abandon(t), err
		}
		if !errors.Is(err, queue.ErrRerouted) {
			return last, err
		}
		if hold, err := p.enter(t, moment.Now()); hold == nil {
			return last, err
		}
	}
}

// Abandon takes a call out of line, or returns what it took if its turn came at the same moment. It
// returns the last thing that held the call.
func (p *Pacer) Abandon(t *Ticket) queue.Hold {
	now := p.queue.Lock()
	defer p.queue.Unlock(now)
	last, departed := p.queue.Withdraw(&t.Ticket, now)
	if departed {
		p.settle(t, &Outcome{Result: limiter.Withdrawn}, new(Result), now)
	}
	return last
}
