package policy

import (
	"math"
	"net/http"

	"github.com/headroom/headroom/parse"
)

// routine takes in a success that teaches nothing, and reports false for any other response. That
// is one which repeats a report of the last second, with a count within a hundredth of the one
// being measured from. Most of a fast job's responses are such, and need only be booked: whatever
// they hold, a later one will show better.
func (p *Pacer) routine(t *Ticket, o *Outcome, now seconds) bool {
	r, report := t.route, o.Report
	if len(report.Limits) != 1 || len(r.links) != 1 || o.Status >= http.StatusMultipleChoices || o.Throttled || t.Watch {
		return false
	}
	k, l := &r.links[0], &report.Limits[0]
	q, d := k.budget.quota(), t.drawOn(k.budget)
	if q == nil || d == nil || k.budget.share != nil || k.misses > 0 || d.free || !q.price.certain() || l.Cost >= 0 && l.Cost != d.cost || !k.repeats(l, p) {
		return false
	}
	if 100*(math.Abs(q.mark.remaining-l.Remaining)+d.cost*q.price.scale) > l.Remaining || q.mark.heard == never || q.newest.rejected ||
		q.price.guessing() || now > k.heardAt+1 || !q.kind.steady() && now >= q.cycle.reset.lo {
		return false
	}
	q.close(d.cost, d.cost)
	q.answered.add(now, d.cost, q.horizon())
	q.cycle.ours += d.cost * q.price.scale
	q.recent.add(t.sent, now, l.Remaining)
	q.hope, d.budget = q.recent.lowest(), nil
	q.rebase(now)
	p.stir(k.budget)
	p.succeeded(t, now)
	return true
}

// repeats reports whether l is the limit that k last had, but for its count.
func (k *link) repeats(l *parse.Limit, p *Pacer) bool {
	rep := k.budget.reported
	return l.Quota == k.last.quota && l.Reset == k.last.reset && l.Cost == k.last.cost && l.Unit == k.budget.unit &&
		p.hashOrZero(l.Name) == rep.name && p.hashOrZero(l.Key) == rep.pk
}
