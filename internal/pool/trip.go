package pool

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/pacer"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
)

// A Trip follows one attempt through a pool, as a ticket does through the pacer. Call [Trip.Enter], then
// [Trip.Await] if the call is held, then [Trip.Taken] and [Trip.Settle] unless either returned an error.
// It belongs to one goroutine.
type Trip struct {
	pool     *pool
	req      *http.Request
	progress *Progress
	// redirect is nil unless the request is one.
	redirect *Detour

	// seats has one for each member that may take the attempt, and tickets lists theirs.
	seats   []seat
	tickets []*pacer.Ticket
	choice  queue.Choice
}

// A seat is the attempt as one member would take it.
type seat struct {
	member *member
	ticket pacer.Ticket
	way    queue.Way
	// request has what the ticket's key needs, with url as its URL.
	request http.Request
	url     url.URL
	via     reqkey.Via
}

// begin returns a trip to one member, or to any if only is nil.
func (p *pool) begin(req *http.Request, only *member, progress *Progress) *Trip {
	t, _ := p.trips.Get().(*Trip)
	t.req, t.progress = req, progress
	if only != nil {
		t.seats = t.seats[:1]
		t.seats[0].member = only
		return t
	}
	t.seats = t.seats[:len(p.members)]
	turn := p.turn.Add(1) - 1
	for i := range t.seats {
		t.seats[i].member = p.members[(turn+uint64(i))%uint64(len(p.members))]
	}
	return t
}

// End gives up a trip that is over.
func (t *Trip) End() {
	for i := range t.seats {
		s := &t.seats[i]
		s.ticket.Reset()
		s.way, s.request, s.url, s.via = queue.Way{}, http.Request{}, url.URL{}, reqkey.Via{}
	}
	t.req, t.progress, t.redirect = nil, nil, nil
	t.pool.trips.Put(t)
}

func (t *Trip) detourTo(m *member) *Detour {
	if t.redirect != nil {
		return t.redirect
	}
	return &m.detour
}

// seatAll gives each member a ticket like the one that the request would have without a pool.
func (t *Trip) seatAll(like *pacer.Ticket) {
	t.tickets = t.tickets[:0]
	for i := range t.seats {
		s, req := &t.seats[i], t.req
		m, d := s.member, t.detourTo(s.member)
		replaces := d.replacesCredentials(req.URL)
		d.locate(&s.url, req, replaces)
		s.request = http.Request{Method: req.Method, URL: &s.url, Header: req.Header, GetBody: req.GetBody, ContentLength: req.ContentLength}
		s.ticket.Call, s.ticket.Terms = like.Call, like.Terms
		s.ticket.Kin, s.ticket.Misfit = "", false
		partition := like.Key.Partition()
		if replaces {
			// The quota is then the member's, whoever the caller is.
			s.request.Header, partition, s.ticket.Label = m.header, "", ""
		}
		s.via = reqkey.Via{Member: m.name, ID: m.id, Written: req.URL}
		s.ticket.Key = t.pool.pacer.Keys().Key(&s.request, partition)
		s.ticket.Key.Through(&s.via)
		t.tickets = append(t.tickets, &s.ticket)
	}
}

// admit takes the lock, and makes a way of each seat.
func (t *Trip) admit(at moment.Instant) (now seconds) {
	now = t.pool.pacer.Admit(t.tickets, at)
	t.choice.Ways = t.choice.Ways[:0]
	for i := range t.seats {
		s, m := &t.seats[i], t.seats[i].member
		s.way = queue.Way{
			Ticket: &s.ticket.Ticket, Rank: m.rank(now), Load: s.ticket.Load(), NotBefore: t.progress.notBefore(m),
			Gate: m.gate, Deferral: m.deferral,
		}
		if len(t.seats) < len(t.pool.members) {
			s.way.Gate = t.pool.openGate(m)
		}
		t.choice.Ways = append(t.choice.Ways, &s.way)
	}
	return now
}

// Enter is [pacer.Pacer.Enter] for a pool. like is the request's ticket as it would be without one.
func (t *Trip) Enter(like *pacer.Ticket, at moment.Instant) (*queue.Hold, error) {
	t.seatAll(like)
	return t.offer(at)
}

func (t *Trip) offer(at moment.Instant) (*queue.Hold, error) {
	q, now := t.pool.pacer.Queue(), t.admit(at)
	defer q.Unlock(now)
	return q.OfferChoice(&t.choice, now)
}

// Forecast is [pacer.Pacer.Forecast] for the members that are not set aside. It takes the place of Enter.
func (t *Trip) Forecast(like *pacer.Ticket, calls int) (d time.Duration, known bool) {
	t.seatAll(like)
	q, inUse := t.pool.pacer.Queue(), t.tickets[:0]
	now := q.Lock()
	for i := range t.seats {
		if s := &t.seats[i]; !s.member.isAside() {
			inUse = append(inUse, &s.ticket)
		}
	}
	q.Unlock(now)
	return t.pool.pacer.Forecast(inUse, calls)
}

// Await is [pacer.Pacer.Await] for a pool.
func (t *Trip) Await(ctx context.Context, cancel <-chan struct{}, long func(queue.Hold)) (queue.Hold, error) {
	for {
		if err := t.choice.Await(ctx, cancel, long); err != nil {
			return t.Abandon(), err
		}
		last, err := t.leave()
		if !errors.Is(err, queue.ErrRerouted) {
			return last, err
		}
		if hold, err := t.offer(moment.Now()); hold == nil {
			return last, err
		}
	}
}

// Abandon is [pacer.Pacer.Abandon] for a pool.
func (t *Trip) Abandon() queue.Hold {
	last, err := t.leave()
	if err == nil {
		t.pool.pacer.Settle(&t.taken().ticket, &pacer.Outcome{Result: limiter.Withdrawn}, new(pacer.Result), moment.Now())
	}
	return last
}

func (t *Trip) leave() (queue.Hold, error) {
	q := t.pool.pacer.Queue()
	now := q.Lock()
	defer q.Unlock(now)
	return t.choice.Leave(now)
}

func (t *Trip) taken() *seat {
	i := 0
	for &t.seats[i].way != t.choice.Taken() {
		i++
	}
	return &t.seats[i]
}

// Taken returns the ticket with which the attempt may go, the detour to its member, and the call's progress.
func (t *Trip) Taken() (*pacer.Ticket, *Detour, *Progress) {
	s := t.taken()
	return &s.ticket, t.detourTo(s.member), t.progress.with(s.member)
}
