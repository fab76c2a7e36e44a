package pacer

import (
	"time"

	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/parse"
)

// This file is for the request that has several tickets, one for each member of a pool.

// Queue returns the queue, which has the pacer's lock.
func (p *Pacer) Queue() *queue.Queue { return &p.queue }

// Admit finds the routes of the tickets of one request, and returns with the lock held. Each ticket must
// then be offered or dismissed.
func (p *Pacer) Admit(tickets []*Ticket, at moment.Instant) moment.Seconds {
	now := p.queue.LockAt(at)
	for i, t := range tickets {
		t.pacer, t.Owner = p, (*owner)(t)
		p.identify(t)
		t.route = p.use(t, now)
		split := t.route.split
		if split == parse.PerRoute || t.scoped {
			continue
		}
		for _, admitted := range tickets[:i+1] {
			p.release(admitted.route)
		}
		p.queue.Unlock(now)
		if i > 0 && split == parse.PerModel && tickets[i-1].prompt.Model != "" {
			// A second reading would find the prompt in the cache, where the first has just put it.
			t.scoping = tickets[i-1].scoping
		} else {
			t.scoping = p.findScope(t, split)
		}
		return p.Admit(tickets, at)
	}
	return now
}

// Forecast is how long some calls would take if each went with whichever of the tickets is ready first.
func (p *Pacer) Forecast(tickets []*Ticket, calls int) (d time.Duration, known bool) {
	now := p.Admit(tickets, moment.Now())
	defer p.queue.Unlock(now)
	var predicted []*queue.Ticket
	for _, t := range tickets {
		defer p.release(t.route)
		p.predict(t, now)
		predicted = append(predicted, &t.Ticket)
	}
	return queue.TimeFor(predicted, calls, now)
}

// Load is the number of calls in flight on t's route. It needs the lock.
func (t *Ticket) Load() int { return t.route.inFlight }

// Sent is when t departed.
func (t *Ticket) Sent() moment.Seconds { return t.sent }

// Scope is the model or resource that picks t's quota, if that is known.
func (t *Ticket) Scope() string { return t.scope }
