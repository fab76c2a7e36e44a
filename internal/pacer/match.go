package pacer

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
)

const (
	// mostLinks bounds the budgets of one route. No API reports half as many.
	mostLinks = 24
	// mostAlike bounds the budgets that a new route's count is compared with.
	mostAlike = 8
	// mostShared bounds the budgets that one account's unseen routes may inherit.
	mostShared = 32
	// A route parts from a budget after so many counts that cannot be that budget's. A server that gives
	// two routes one name is likelier to mean one counter.
	partAfter      = 2
	partNamedAfter = 5
)

// linkFor finds the budget that t.count describes, and links the route to it. A name narrows the
// search, but only the counts can say whether two routes spend from one counter.
func (p *Pacer) linkFor(t *Ticket, now seconds) *link {
	r, l := t.route, t.count.Limit
	name, pk := p.keys.Text(l.Name), p.keys.Text(l.Key)+p.keys.Text(t.Kin)
	for i := range r.links {
		k := &r.links[i]
		switch q := k.quota; {
		case !q.isCalled(l, name, pk) || t.hasCounted(q):
		case t.mayBeMisfit(q) && p.misfits(t, k, now):
			p.part(t, i, now)
			return p.newLink(t, name, pk, true, now)
		default:
			return k
		}
	}
	return p.newLink(t, name, pk, false, now)
}

// newLink links t's route to the budget of another route that t.count fits, or else to a new one. parted
// reports that the route has just proved to have a counter of its own.
func (p *Pacer) newLink(t *Ticket, name, pk uint64, parted bool, now seconds) *link {
	r, l := t.route, t.count.Limit
	owner := r.account.key
	switch {
	case t.Kin != "":
		owner = 0 // Kin may have several origins.
	case l.Key != "":
		owner = t.Key.Origin // Credentials share a budget when the server gives them one pk.
	}
	key := reqkey.Mix(reqkey.Mix(reqkey.Mix(owner, name), pk+r.scope), p.keys.Text(string(l.Unit))+math.Float64bits(l.Quota))
	for _, q := range slices.Backward(p.reported[key]) {
		if !parted && !t.hasCounted(q) && (name != 0 || q.endpoint == r.endpoint || t.compare(q, now) == limiter.Likely) {
			return p.link(t, q, now)
		}
	}
	q := &quota{
		key: key, name: name, pk: pk, size: l.Quota, window: l.Window, scope: r.scope, method: strings.Clone(queue.Printable(l.Method)),
		endpoint: r.endpoint, prefix: r.pattern.Prefix(),
	}
	p.addQuota(t, q)
	k := p.link(t, q, now)
	p.shrink(now)
	return k
}

// hasCounted reports that another limit of the same response has been matched to q.
func (t *Ticket) hasCounted(q *quota) bool {
	d := t.DrawOn(&q.Budget)
	return d != nil && d.Counted
}

func (t *Ticket) compare(q *quota, now seconds) limiter.Match {
	if d := t.DrawOn(&q.Budget); d != nil {
		return q.Limiter.Compare(now, &d.Claim, &t.outcome)
	}
	return q.Limiter.Compare(now, new(limiter.Claim), &t.outcome)
}

// mayBeMisfit reports that it is only inferred that t spends from the same counter as q's other calls.
func (t *Ticket) mayBeMisfit(q *quota) bool {
	return t.route.account.merged || t.Kin != "" || q.shared && q.links != 1
}

// misfits reports that a route's counts have shown it to have a counter of its own after all. In a merged
// account such counts show the same of the credentials.
func (p *Pacer) misfits(t *Ticket, k *link, now seconds) bool {
	q, a := k.quota, t.route.account
	switch {
	case t.compare(q, now) == limiter.Impossible:
		k.misfits++
	case k.misfits > 0 && q.Limiter.State(now).Resets > 1:
		k.misfits = 0
	}
	if k.misfits >= partAfter {
		p.unmerge(a)
		t.Misfit = true
	}
	return k.misfits >= partNamedAfter || k.misfits >= partAfter && (q.name == 0 || a.merged)
}

// part ends a link whose route has a counter of its own.
func (p *Pacer) part(t *Ticket, index int, now seconds) {
	q := t.route.links[index].quota
	p.unlink(t.route, index)
	q.shared = q.links > 1
	d := t.DrawOn(&q.Budget)
	if d == nil {
		d = t.AddDraw(&q.Budget)
	}
	p.queue.Settle(d, &limiter.Outcome{Result: limiter.Misrouted, Sent: t.sent}, now)
}

// appendBounded appends v, and drops the oldest element if there would be more than most.
func appendBounded[T any](list []T, v T, most int) []T {
	if len(list) == most {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, v)
}

func (p *Pacer) link(t *Ticket, q *quota, now seconds) *link {
	r, a := t.route, t.route.account
	q.links++
	if len(r.links) == mostLinks {
		stalest := slices.MinFunc(r.links, func(x, y link) int { return cmp.Compare(x.heardAt, y.heardAt) })
		p.unlink(r, slices.Index(r.links, stalest))
	}
	if !q.prefix.Contains(r.pattern.Prefix()) {
		q.prefix, q.exempted = q.prefix.Common(r.pattern.Prefix()), nil
	}
	newlyShared := !q.shared && q.endpoint != r.endpoint
	q.shared = q.shared || newlyShared
	if (q.shared || a.partitioned) && !slices.Contains(a.shared, q) {
		a.shared = appendBounded(a.shared, q, mostShared)
	}
	if t.DrawOn(&q.Budget) == nil || newlyShared {
		p.chargeInFlight(t, &q.Budget, now)
	}
	r.links = append(r.links, link{quota: q})
	return &r.links[len(r.links)-1]
}

// chargeInFlight has b pay for the calls that left before t's route was known to draw on it, and that
// may be on their way to the same counter.
func (p *Pacer) chargeInFlight(t *Ticket, b *queue.Budget, now seconds) {
	for _, other := range t.route.account.inFlight {
		r := other.route
		if (r == t.route || !r.seen && r.scope == 0) && other.DrawOn(b) == nil {
			d := p.price(other, b, t.count.Cost, now)
			d.Assumed = r != t.route
			b.Limiter.Take(now, &d.Claim)
		}
	}
}

func (p *Pacer) unlink(r *route, index int) {
	q := r.links[index].quota
	r.links = slices.Delete(r.links, index, index+1)
	q.links--
	if q.links > 0 {
		return
	}
	p.serverBudgets--
	isQ := func(other *quota) bool { return other == q }
	r.account.shared = slices.DeleteFunc(r.account.shared, isQ)
	key := q.key
	p.reported[key] = slices.DeleteFunc(p.reported[key], isQ)
	if len(p.reported[key]) == 0 {
		delete(p.reported, key)
	}
}
