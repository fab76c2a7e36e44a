package policy

import "github.com/headroom/headroom/parse"

// A lookout watches a route or an account for a limit that shows only through rejections. Until
// there is one it just counts, so that the first has something to be measured against.
type lookout struct {
	run    run
	stated float64 // a rate that the server named, or zero
	found  *hidden // nil until a rejection; but a fleet may announce one at any time
}

// A hidden is the budget of such a limit.
type hidden struct {
	budget
	throttle throttle
}

// active reports whether h is holding anything back.
func (h *hidden) active(now seconds) bool {
	return h != nil && (h.pausedUntil > now || h.throttle.rate > 0 || h.throttle.rejections > 0)
}

func (t *Ticket) routeHidden(r *route) *hidden {
	if r.lookout.found == nil {
		r.lookout.find(r.account.labelFor("route", routeName(t.Request), t.address.scope))
	}
	return r.lookout.found
}

func (a *account) hidden() *hidden {
	if a.lookout.found == nil {
		a.lookout.find(a.labelFor("account"))
	}
	return a.lookout.found
}

func (l *lookout) find(tag label) {
	h := new(hidden)
	h.throttle = throttle{ledger: &h.ledger, lookout: l, signalAt: longAgo, next: longAgo}
	h.init(&h.throttle, tag)
	l.found = h
}

// watch notes a call leaving. While nothing is paced, a run ends at a lull and remembers a minute or two.
func (l *lookout) watch(now, usual seconds) {
	switch r := &l.run; {
	case l.found.active(now):
	case r.last == 0 || now > r.last+2+2*usual:
		*r = run{began: now}
	case now > r.began+120:
		r.began, r.accepted = (r.began+now)/2, r.accepted/2
	}
	l.run.last = now
}

// accept takes in a success.
func (l *lookout) accept(sent seconds) {
	if l.found == nil {
		l.run.accepted++
		return
	}
	l.found.throttle.succeeded(sent)
	l.found.accepted(sent)
}

// suggest notes a limit that was reported with no count. It is the first rate to try.
func (l *lookout) suggest(limit *parse.Limit) {
	rate := limit.Refill
	if rate == 0 && limit.Quota > 0 && limit.Window > 0 {
		rate = limit.Quota / limit.Window.Seconds()
	}
	if limit.Unit == parse.Requests && rate > l.stated {
		l.stated = rate
	}
}
