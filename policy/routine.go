package policy

import (
	"net/http"

	"github.com/headroom/headroom/parse"
)

// routine takes in a success that teaches nothing, and reports false for any other response. That
// is one which repeats the last report of a large window, with a count that has hardly moved and no
// further than our own calls explain. It is most of a fast job's responses, and they need only be
// booked: whatever they hold, a later one will show better.
func (p *Pacer) routine(t *Ticket, o *Outcome, now seconds) bool {
	r, report := t.route, o.Report
	if len(report.Limits) != 1 || len(r.links) != 1 || o.Status >= http.StatusMultipleChoices || o.Throttled || t.Watch {
		return false
	}
	k, l := &r.links[0], &report.Limits[0]
	q, d := k.budget.quota(), t.drawOn(k.budget)
	if q == nil || d == nil || k.budget.share != nil || k.misses > 0 || !k.repeats(l, p) {
		return false
	}
	fall, ours := q.mark.remaining-l.Remaining, q.spent()-q.mark.included.lo
	if q.kind != window || q.price.wary > 0 || q.price.ours == 0 || !q.price.certain() || q.newest.rejected ||
		q.mark.heard == never || fall < 0 || 100*fall > l.Remaining || fall > ours*q.price.scale ||
		now >= q.cycle.reset.lo || now > k.heardAt+1 {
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
