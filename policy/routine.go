package policy

import (
	"net/http"

	"github.com/headroom/headroom/parse"
)

// routine takes in a success that teaches nothing, and reports false for any other response. That
// is one which has no limits, like the one before it, or which repeats a report of the last second
// with a count near the one being measured from. Most of a fast job's responses are such, and need
// only be booked: whatever they hold, a later one will show better.
func (p *Pacer) routine(t *Ticket, o *Outcome, now seconds) bool {
	r := t.route
	if o.Status >= http.StatusMultipleChoices || o.Throttled || !p.repeats(r, o.Report) {
		return false
	}
	if len(r.links) == 1 {
		k := &r.links[0]
		d, l := t.drawOn(k.budget), &o.Report.Limits[0]
		if d == nil || d.free || t.Watch || l.Cost >= 0 && l.Cost != d.cost || !k.expects(d.cost).covers(l.Remaining, now) {
			return false
		}
		k.budget.quota().book(d.cost, l.Remaining, t.sent, now)
		d.budget = nil
		p.stir(k.budget)
	}
	r.succeeded(t.sent, now)
	return true
}

// repeats reports whether a report is the one that r last had, but for the count of its one limit.
func (p *Pacer) repeats(r *route, report *parse.Report) bool {
	switch {
	case len(r.links) != len(report.Limits) || len(r.links) > 1:
		return false
	case len(r.links) == 0:
		return r.bare && report.Date.IsZero() && !report.Cached
	}
	k, l := &r.links[0], &report.Limits[0]
	b := k.budget
	return b.quota() != nil && b.share == nil && k.misses == 0 &&
		l.Quota == k.last.quota && l.Reset == k.last.reset && l.Cost == k.last.cost && l.Unit == b.unit &&
		p.hashOrZero(l.Name) == b.reported.name && p.hashOrZero(l.Key) == b.reported.pk
}

// An expectation is the counts that would be no news, and until when. The zero one covers nothing.
type expectation struct {
	counts span
	until  seconds
}

func (e expectation) covers(remaining float64, now seconds) bool {
	return now < e.until && remaining >= e.counts.lo && remaining <= e.counts.hi
}

// expects allows a count to be a hundredth from the one being measured from, the call's own cost included.
func (k *link) expects(cost float64) expectation {
	q := k.budget.quota()
	if q.mark.heard == never || q.newest.rejected || !q.price.certain() || q.price.guessing() {
		return expectation{}
	}
	fall := cost * q.price.scale
	counts := span{(q.mark.remaining + fall) / 1.01, (q.mark.remaining - fall) / 0.99}
	if q.cycle.opened == longAgo {
		// The call that opened the window tells when it ends, and its answer may have been overtaken.
		counts.hi = min(counts.hi, q.size()-1.5*fall)
	}
	return expectation{counts, k.heardAt + 1}
}

// book closes a call whose count was expected.
func (q *quota) book(cost, remaining float64, sent, now seconds) {
	q.close(cost, cost)
	q.answered.add(now, cost, q.horizon())
	q.cycle.ours += cost * q.price.scale
	q.recent.add(sent, now, remaining)
	q.hope = q.recent.lowest()
	q.rebase(now)
}
