package policy

import "math"

// A rejection is one that no reported limit explained.
type rejection struct {
	route     uint64
	fresh     bool // its route had hardly been used
	at, until seconds
}

// rejected pauses whatever an unexplained rejection, or an outage with a Retry-After, is likely to
// cover: the route's budgets, and the route alone until others run into the same thing.
func (p *Pacer) rejected(t *Ticket, o *Outcome, now, pauseEnd seconds) {
	r, a := t.route, t.route.account
	this := rejection{route: r.key, fresh: r.successes <= 1, at: now, until: max(pauseEnd, now+1)}
	a.global = a.global || o.Report.Global
	var h *hidden
	if o.Report.Global || !r.independent && (a.keyed || a.lookout.found.active(now) || a.rejected.sameLimit(this)) {
		h = a.hidden()
	} else {
		h = t.routeHidden(r)
	}
	a.rejected = this

	named := max(pauseEnd-now, 0)
	if named == 0 {
		named = o.Report.DefaultPause.Seconds()
	}
	if o.Throttled {
		named = h.throttle.reject(t.sent, now, named)
	}
	p.pause(t, &h.budget, now, now+named)
	if pauseEnd > 0 || o.Report.DefaultPause > 0 {
		for _, k := range r.links {
			p.pause(t, k.budget, now, now+named)
		}
	}
}

// pause holds every caller of b, here and in the fleet. Members that have not met b yet know the route.
func (p *Pacer) pause(t *Ticket, b *budget, now, until seconds) {
	b.pause(t.sent, now, until)
	p.stir(b)
	if p.fleet != nil {
		p.announce(now, until, b, &t.routeHidden(t.route).budget)
	}
}

// sameLimit reports whether two rejections on different routes look like the work of one limit:
// their pauses end together, or neither route repeats, as with paths that have names in them.
func (last rejection) sameLimit(this rejection) bool {
	if last.at == 0 || last.route == this.route {
		return false
	}
	const recently = 600
	return this.at <= last.until && math.Abs(this.until-last.until) <= 1.5 ||
		last.fresh && this.fresh && this.at < last.until+recently
}

func (r *route) succeeded(sent, now seconds) {
	a := r.account
	if r.successes < 2 {
		r.successes++
	}
	if last := &a.rejected; last.route != r.key && sent > last.at && now < last.until-1.5 {
		r.independent = true
	}
	r.lookout.accept(sent)
	if r.underAccount() {
		a.lookout.accept(sent)
	}
}
