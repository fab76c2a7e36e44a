package pacer

import (
	"container/list"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/adaptive"
	"github.com/headroom/headroom/internal/health"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
)

// A table holds the routes, with their accounts, origins and budgets, in bounded space. Routes with
// calls in progress stay. Of the rest, the one idle longest goes first, and those that the server is
// holding go last, in the order that their waits end.
type table struct {
	routes   map[uint64]*route
	accounts map[uint64]*account
	origins  map[uint64]*origin
	// reported finds budgets by what a response calls them, which may fit several.
	reported map[uint64][]*quota
	// serverBudgets counts the budgets that are made on a server's word: reported ones and URLs' pauses.
	serverBudgets int
	// merged holds the origins whose credentials are merged. It is mostly empty, which spares calls a look-up.
	merged map[uint64]*origin

	// idle lists routes in the order that their last calls ended. Some may be in use again.
	idle list.List
	held queue.Heap[heldRoute]
}

const (
	// budgetsPerRoute is how many budgets servers may have us keep, on average, for each route that
	// may be remembered. It keeps a full table under 64 MB on the defaults.
	budgetsPerRoute = 1.8
	// slowStartCalls is the number of calls that go ahead to an unknown server. It is few enough for
	// nearly any quota. With a store it is 1, since every process sends its own.
	slowStartCalls = 4
)

func newTable() table {
	return table{
		routes: map[uint64]*route{}, accounts: map[uint64]*account{}, origins: map[uint64]*origin{},
		reported: map[uint64][]*quota{}, merged: map[uint64]*origin{},
	}
}

// A residence is a route's standing in the table.
type residence struct {
	// users counts the calls in progress, open bodies that hold a slot included.
	users     int
	idle      *list.Element // nil unless it is in the idle list
	heldUntil seconds       // zero unless it is in the held heap
	heldIndex int
}

type heldRoute struct{ *route }

func (h heldRoute) Before(other heldRoute) bool { return h.heldUntil < other.heldUntil }
func (h heldRoute) SetIndex(i int)              { h.heldIndex = i }

// use finds or makes the route of a call, and keeps it until release.
func (p *Pacer) use(t *Ticket, now seconds) *route {
	key := t.Key.Route()
	if t.scope != "" || p.limits.Len() > 0 {
		key += p.limits.Distinction(&t.Key) + p.keys.Text(t.scope)
	}
	r, known := p.routes[key]
	if known {
		r.users++
		p.unhold(r)
	} else {
		r = p.newRoute(key, t)
	}
	t.limits = p.limits.Version()
	if r.declared.Version != t.limits {
		p.limits.Apply(&r.declared, &t.Key, &r.account.label, now)
	}
	if a := r.account; t.Label != "" && t.Label != a.caller.Label && !a.merged {
		a.caller.Label = strings.Clone(t.Label)
	}
	if !known {
		p.shrink(now)
	}
	return r
}

func (p *Pacer) release(r *route) {
	r.users--
	if r.idle == nil {
		r.idle = p.idle.PushBack(r)
	} else if r.idle != p.idle.Back() {
		p.idle.MoveToBack(r.idle)
	}
}

func (p *Pacer) unhold(r *route) {
	if r.heldUntil > 0 {
		p.held.Remove(r.heldIndex)
		r.heldUntil = 0
	}
}

// newRoute returns a route with one user.
func (p *Pacer) newRoute(key uint64, t *Ticket) *route {
	a := p.accounts[t.Key.Account]
	if a == nil {
		a = p.newAccount(&t.Key)
	}
	a.routes++
	r := &route{key: key, account: a, endpoint: t.Key.Endpoint, scope: p.keys.Text(t.scope), pattern: t.Key.Pattern()}
	r.users = 1
	r.throttles = health.Route{Pattern: &r.pattern, History: &r.history}
	r.failures = r.throttles
	p.routes[key] = r
	return r
}

func (p *Pacer) newAccount(key *reqkey.Key) *account {
	o := p.origins[key.Origin]
	if o == nil {
		o = &origin{key: key.Origin}
		o.failures = health.Watch{
			Queue: &p.queue, Server: &o.history, NewLimiter: adaptive.ForFailures,
			Label: queue.Label{Digest: reqkey.DigestOf("origin", key.OriginName()), Host: key.Host()},
		}
		p.origins[o.key] = o
	}
	o.accounts++
	digest := key.AccountDigest()
	a := &account{
		key: key.Account, origin: o, distinct: key.Distinct(), partitioned: key.Partitioned(), merged: key.Merged(),
		label: queue.Label{Digest: digest, Host: key.Host(), Partition: digest.Short()},
	}
	a.caller.Member, a.label.Caller = key.Member(), &a.caller
	a.throttles = health.Watch{Queue: &p.queue, Server: &o.history, NewLimiter: adaptive.ForThrottles, Label: a.label}
	first := slowStartCalls
	if p.fleet != nil {
		first = 1
	}
	a.slowStart = &queue.Budget{Limiter: limiter.NewSlowStart(first), Role: queue.SlowStart, Label: a.label}
	p.accounts[a.key] = a
	return a
}

// shrink forgets routes until the table is within its bounds, or all that are left are in use.
func (p *Pacer) shrink(now seconds) {
	for len(p.routes) > p.cfg.MaxPartitions || float64(p.serverBudgets-mostLinks) > budgetsPerRoute*float64(p.cfg.MaxPartitions) {
		r := p.leastNeeded(now)
		if r == nil {
			return
		}
		p.forget(r)
	}
}

// leastNeeded returns the route to forget first, or nil if all are in use.
func (p *Pacer) leastNeeded(now seconds) *route {
	for p.idle.Len() > 0 && (len(p.held) == 0 || p.held[0].heldUntil > now) {
		r, _ := p.idle.Remove(p.idle.Front()).(*route)
		r.idle = nil
		if r.users > 0 {
			continue
		}
		until := r.holdEnds(now)
		if until <= now {
			return r
		}
		r.heldUntil = until
		p.held.Add(heldRoute{r})
	}
	if len(p.held) == 0 {
		return nil
	}
	return p.held[0].route
}

// holdEnds is when forgetting r would no longer let a call out early.
func (r *route) holdEnds(now seconds) seconds {
	until := now
	for _, b := range r.budgets(now) {
		if !r.isOutlivedBy(b) {
			until = max(until, b.Forecast(now, &limiter.Demand{Cost: 1}, 0))
		}
	}
	return until
}

// isOutlivedBy reports whether b would still be there if r were forgotten.
func (r *route) isOutlivedBy(b *queue.Budget) bool {
	if b.Role == queue.Declared {
		return r.declared.IsOutlivedBy(b)
	}
	sharedQuota := slices.ContainsFunc(r.links, func(k link) bool { return &k.quota.Budget == b && k.quota.links > 1 })
	return sharedQuota || b.Partition == "" || b == r.account.pause && r.account.routes > 1
}

func (p *Pacer) forget(r *route) {
	p.unhold(r)
	for len(r.links) > 0 {
		p.unlink(r, 0)
	}
	r.declared.Release()
	p.serverBudgets -= len(r.urls)
	delete(p.routes, r.key)
	a := r.account
	a.routes--
	if a.routes > 0 {
		return
	}
	delete(p.accounts, a.key)
	a.origin.accounts--
	if a.origin.accounts == 0 {
		delete(p.merged, a.origin.key)
		delete(p.origins, a.origin.key)
	}
}
