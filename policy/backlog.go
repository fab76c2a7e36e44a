package policy

// A backlog is the departures and answers of convoys that are still to be booked. Booking one touches
// a dozen functions and as many cache lines that other cores write, so it costs far less in a batch.
// Nothing can tell: [Pacer.lock] catches up before anything reads a budget.
type backlog struct {
	entries []entry
	// round changes whenever the budgets may have, which makes each convoy ask to be cleared again.
	round uint64
}

const backlogSize = 64

type entry struct {
	convoy    *convoy
	sent      seconds
	heard     seconds // zero for a departure
	remaining float64
}

func (p *Pacer) postpone(e entry) {
	if p.entries = append(p.entries, e); len(p.entries) == backlogSize {
		p.catchUp()
	}
}

// catchUp books each entry as of its own time.
func (p *Pacer) catchUp() {
	for _, e := range p.entries {
		c, r := e.convoy, e.convoy.ticket.route
		if e.heard == 0 {
			if c.calls++; c.calls == 1 {
				p.setOut(&c.ticket)
			}
			if r.departed(e.sent); c.budget != nil {
				c.budget.take(e.sent, 1)
			}
			continue
		}
		if r.answered(e.heard-e.sent, false); c.budget != nil {
			c.budget.quota().book(1, e.remaining, e.sent, e.heard)
		}
		r.succeeded(e.sent, e.heard)
		p.dropOut(c)
	}
	clear(p.entries)
	p.entries = p.entries[:0]
	p.round++
}
