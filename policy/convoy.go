package policy

import (
	"net/http"
	"time"

	"github.com/headroom/headroom/parse"
)

// A convoy is the plain calls of a route whose responses have become routine, while its quota is far
// from spent. They are all alike, so one ticket stands for them, and each carries only a [Pass].
type convoy struct {
	// round is the backlog's round for which the convoy has been cleared, with this expectation.
	round uint64
	expectation
	settled float64       // the ledger's, when it was cleared
	report  *parse.Report // the last that was found to repeat the route's
	budget  *budget       // the route's one quota, or nil if it has none

	calls  int // in flight, as far as booked
	ticket Ticket
}

// convoyAfter is how many routine responses in a row make a convoy worth its memory.
const convoyAfter = 64

// A Pass is a call that [Pacer.EnterRoutine] let go. End it exactly once: with a [Pacer.SettleRoutine]
// that reports true, or else with [Pacer.Adopt] and then [Pacer.Settle].
type Pass struct {
	convoy *convoy
	place  uint64
	sent   seconds
	before float64 // no more than the ledger's settled total when the call left
}

// EnterRoutine is a cheaper [Pacer.Enter] for a first attempt that has no body, partition, priority
// or costs. It reports false, having spent nothing, unless the route's responses have been repeating
// each other and no limit is near. It reads the clock.
func (p *Pacer) EnterRoutine(req *http.Request) (pass Pass, ok bool) {
	if p.convoys.Load() == 0 {
		return Pass{}, false
	}
	var at address
	p.locate(&at, req, "")
	p.mu.Lock()
	if r := p.routes[at.route()]; r != nil && r.convoy != nil {
		c, now := r.convoy, p.advance(time.Since(p.epoch))
		if ok = c.round == p.round || p.clear(c); ok {
			p.places++
			pass = Pass{convoy: c, place: p.places, sent: now, before: c.settled}
			p.postpone(entry{convoy: c, sent: now})
		}
	}
	p.mu.Unlock()
	return pass, ok
}

// SettleRoutine is a cheaper [Pacer.Settle] for a response that [parse.Parser.Glance] could read. It
// reports false, and the call stays in flight, if the response may be news. It reads the clock.
func (p *Pacer) SettleRoutine(pass Pass, report *parse.Report, remaining float64) (ok bool) {
	c := pass.convoy
	p.mu.Lock()
	now := p.advance(time.Since(p.epoch))
	if ok = (c.round == p.round || p.clear(c)) && c.covers(remaining, now) && (report == c.report || p.recognises(c, report)); ok {
		p.postpone(entry{convoy: c, sent: pass.sent, heard: now, remaining: remaining})
	}
	p.mu.Unlock()
	return ok
}

// Adopt makes t, whose Call is filled in, the ticket of a call that left with a pass. It returns when
// the call left.
func (p *Pacer) Adopt(t *Ticket, pass Pass, at time.Time) time.Time {
	defer p.unlock(p.lock(at))
	c := pass.convoy
	r := c.ticket.route
	t.address, t.route, t.place, t.sent = c.ticket.address, r, pass.place, pass.sent
	if t.draws = append(t.draws[:0], c.ticket.draws...); c.budget != nil {
		t.drawOn(c.budget).before = pass.before
	}
	p.setOut(t)
	if p.dropOut(c); r.convoy == c {
		p.disband(r)
	}
	return p.timeOf(pass.sent)
}

// muster counts a routine response. After enough of them it gives the route a convoy, if a plain call
// draws one unit on the quota that its responses report, and on nothing else.
func (p *Pacer) muster(r *route, at *address) {
	if r.convoy != nil || p.fleet != nil || at.scoped || r.split != parse.PerRoute {
		return
	}
	if r.streak++; r.streak < convoyAfter {
		return
	}
	r.streak = 0
	c := &convoy{expectation: expectation{until: never}}
	t := &c.ticket
	t.Request, t.address, t.route, t.convoy = new(http.Request), *at, r, c
	if p.predict(t); len(t.draws) != len(r.links) {
		return
	}
	for _, d := range t.draws {
		if c.budget = d.budget; d.cost != 1 || d.free {
			return
		}
	}
	r.convoy = c
	p.convoys.Add(1)
}

// disband sends r's calls the long way until its responses are routine again. Those in flight keep
// their convoy until they are adopted.
func (p *Pacer) disband(r *route) {
	if r.convoy != nil {
		p.convoys.Add(-1)
	}
	r.convoy, r.streak = nil, 0
}

// clear reports whether a whole round of c's calls could go, with no other call waiting on them.
func (p *Pacer) clear(c *convoy) bool {
	r := c.ticket.route
	if r.convoy != c || r.heldBy != nil || p.heeds(r.account.lookout.found) {
		return false
	}
	if b := c.budget; b != nil {
		if b.awaited() || b.pausedUntil > p.latest || !b.quota().ample(demand{backlogSize, p.cfg.Reserve}) {
			return false
		}
		c.expectation, c.settled = r.links[0].expects(1), b.settled
	}
	c.round = p.round
	return true
}

// recognises reports whether a report that c has not met repeats its route's, and remembers it if so.
func (p *Pacer) recognises(c *convoy, report *parse.Report) bool {
	if report.Throttled || report.Scope != parse.PerRoute || !p.repeats(c.ticket.route, report) {
		return false
	}
	c.report = report
	return true
}

// setOut puts in flight a ticket that did not enter.
func (p *Pacer) setOut(t *Ticket) {
	p.keep(t.route)
	t.route.account.inFlight.push(&t.flight, t)
}

// dropOut takes one call from c, whose ticket is in flight for as long as any is.
func (p *Pacer) dropOut(c *convoy) {
	if c.calls--; c.calls == 0 {
		t := &c.ticket
		t.route.account.inFlight.remove(&t.flight)
		p.release(t.route)
	}
}

// calls is how many calls t stands for.
func (t *Ticket) calls() int {
	if t.convoy != nil {
		return t.convoy.calls
	}
	return 1
}
