package pacer

import (
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/policy"
)

// predict lists the budgets that a call draws on, as far as is known now.
func (p *Pacer) predict(t *Ticket, now seconds) {
	if t.limits != p.limits.Version() && t.InLine() {
		// The call comes under the limits that have been set since it joined the line.
		old := t.route
		t.route = p.use(t, now)
		p.release(old)
	}
	r, a := t.route, t.route.account
	t.Draws, t.Lane, t.History = t.Draws[:0], &r.lane, r.nearestHistory()
	t.remote = nil
	if p.start != nil && p.start.Limiter.Check(now, nil).Until <= now && p.start.Waiting() == 0 {
		p.start = nil
	}
	if p.start != nil {
		t.AddDraw(p.start)
	}
	for i := range r.links {
		k := &r.links[i]
		d := p.price(t, &k.quota.Budget, k.cost, now)
		d.Free = d.Free || k.dormant
	}
	if !r.seen && !p.inherit(t, now) && (a.reports || a.latency.Samples() == 0) {
		t.AddDraw(a.slowStart)
	}
	for _, b := range r.declared.Budgets {
		p.price(t, b, 0, now)
	}
	if p.mayBePaused(r) {
		p.drawOnPauses(t, now)
	}
	if a.merged {
		for i := range t.Draws {
			t.Draws[i].Assumed = t.Draws[i].Budget.Partition != ""
		}
	}
	t.quiet = a.isQuiet()
	if !t.quiet {
		t.drawOnTroubles(now)
	}
}

// inherit draws on the shared quotas that an unseen route is likely to use: those whose routes it
// lies among, or failing that the one spread widest. It reports whether there was any.
func (p *Pacer) inherit(t *Ticket, now seconds) (found bool) {
	r := t.route
	var widest *quota
	for _, q := range r.account.shared {
		switch {
		case !q.mayCover(r):
		case q.prefix.Contains(r.pattern.Prefix()):
			p.price(t, &q.Budget, 0, now).Assumed = true
			found = true
		case widest == nil || q.prefix.Depth() < widest.prefix.Depth():
			widest = q
		}
	}
	if found || widest == nil {
		return found
	}
	// The route may well spend another quota, which one call of it should find out.
	t.remote = widest
	d := p.price(t, &widest.Budget, 0, now)
	d.Assumed, d.Doubtful = true, r.inFlight == 0
	return true
}

// price adds a draw on a reported or declared budget. charged is what the server last charged the route,
// if it said.
func (p *Pacer) price(t *Ticket, b *queue.Budget, charged float64, now seconds) *queue.Draw {
	d := t.AddDraw(b)
	d.Cost, d.Source = t.costOf(b.Unit, charged)
	if t.Priority < policy.High {
		d.Reserve = p.cfg.Reserve
	}
	// No wait would help a call that costs more than a whole reported quota, so the server is left to judge it.
	if d.Cost == 0 || b.Role == queue.Reported && d.IsBeyond(now) {
		d.Cost, d.Free = 0, true
	}
	return d
}
