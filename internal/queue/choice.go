package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// A Choice is a call that may go by any one of several ways. It stands in line for all of them at once,
// with one place. The first way that is ready takes it, and it is refused only when none would do.
type Choice struct {
	// Ways must not be empty. Of those that are equally good, the first is taken.
	Ways []*Way

	queue *Queue
	// ended is the way by which the call went or was refused, and nil while that is open.
	ended *Way
	// urgent is set once no way is likely to take the call in time. Only then may it test a hold early.
	urgent bool
}

var errPassedOver = errors.New("another way has decided")

// OfferChoice is [Queue.Offer] for a choice.
func (q *Queue) OfferChoice(c *Choice, now seconds) (*Hold, error) {
	c.queue, c.ended, c.urgent = q, nil, false
	if err := c.open(now); err != nil {
		return nil, err
	}
	best := c.best(now)
	if best.held != nil && c.isHopeless(now) {
		c.urgent = true
		best = c.best(now)
	}
	if best.held == nil {
		best.depart(now)
		return nil, nil
	}
	hold, err := q.hold(best.Ticket, best.held, now)
	if err != nil {
		best.Dismissed()
	}
	if c.ended != nil {
		return hold, err
	}
	for _, w := range c.Ways {
		if w != best {
			w.Place = best.Place
			out := w.widen(w.held, q.outlook(w.Ticket, w.held, 0, now, now), 0, now, now)
			q.join(w.Ticket, w.held, out, now)
		}
	}
	return hold, nil
}

// open gives the ways their place, and drops those that could never take the call. It returns the
// refusal of the last if none is left.
func (c *Choice) open(now seconds) (err error) {
	slices.SortStableFunc(c.Ways, func(a, b *Way) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Load, b.Load)) })
	first := c.Ways[0]
	c.queue.takePlace(first.Ticket, now)
	c.Ways = slices.DeleteFunc(c.Ways, func(w *Way) bool {
		w.Place = first.Place
		w.attach(c, now)
		w.owner.Predict(now)
		refusal := c.queue.refuseOutright(w.Ticket, now)
		if refusal != nil {
			err = refusal
			w.owner.Dismissed()
		}
		return refusal != nil
	})
	if len(c.Ways) > 0 {
		return nil
	}
	return err
}

// best returns the way to take now, or failing that the one that is likely to be ready first. In that
// case every way's held is up to date.
func (c *Choice) best(now seconds) *Way {
	var probing *Way
	for _, w := range c.Ways {
		w.held = w.obstacle(now)
		switch {
		case w.held != nil:
		case !slices.ContainsFunc(w.Draws, func(d Draw) bool { return d.isProbe(now) }):
			return w
		case probing == nil:
			probing = w
		}
	}
	if probing != nil {
		return probing
	}
	readyAt := func(w *Way) seconds { return w.held.Budget.Forecast(now, &w.held.Demand, 0) }
	return slices.MinFunc(c.counted(now), func(a, b *Way) int { return cmp.Compare(readyAt(a), readyAt(b)) })
}

// counted returns the ways that the call can count on: those that are not set aside, if there are any.
func (c *Choice) counted(now seconds) []*Way {
	ways := slices.DeleteFunc(slices.Clone(c.Ways), func(w *Way) bool { return isBlocking(w.Gate, now) })
	if len(ways) == 0 {
		return c.Ways
	}
	return ways
}

// isHopeless reports that every way is held for longer than the call can wait.
func (c *Choice) isHopeless(now seconds) bool {
	return !slices.ContainsFunc(c.counted(now), func(w *Way) bool {
		out := c.queue.outlook(w.Ticket, w.held, 0, now, now)
		return out.giveUpAt > max(now, out.first)
	})
}

// end takes the call out of every line but that of the way which has decided.
func (c *Choice) end(by *Way) {
	if c.ended != nil {
		return
	}
	c.ended = by
	for _, w := range c.Ways {
		switch {
		case w == by:
		case w.InLine():
			c.queue.dismiss(w.waiter, errPassedOver, c.queue.latest)
		default:
			w.owner.Dismissed()
		}
	}
}

// Taken returns the way by which the call has gone.
func (c *Choice) Taken() *Way { return c.ended }

// Await is [Queue.Await] for a choice, and must be followed by [Choice.Leave]. It returns the error of a
// caller that has given up.
func (c *Choice) Await(ctx context.Context, cancel <-chan struct{}, long func(Hold)) error {
	// All the ways leave their lines together, so any one of them tells.
	if _, left, err := c.queue.Await(ctx, c.Ways[0].Ticket, cancel, long); !left {
		return err
	}
	return nil
}

// Leave takes the call out of line if it is still there. It returns the last thing that held the call,
// and nil if that has departed or else why not.
func (c *Choice) Leave(now seconds) (last Hold, err error) {
	c.queue.Withdraw(c.Ways[0].Ticket, now)
	return c.ended.waiter.last, c.ended.waiter.err
}
