package pacer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/parse"
)

// A quota is a budget that a server reports, with its identity and where it is known to apply.
type quota struct {
	queue.Budget

	key      uint64 // in the pacer's table
	name, pk uint64 // zero if the server gave none
	size     float64
	window   time.Duration
	scope    uint64
	method   string

	links int
	// endpoint is that of the first route that drew on it, and prefix is common to all that have.
	endpoint uint64
	prefix   reqkey.Prefix
	// exempted lists branches of the paths outside prefix whose responses have had no count for it.
	exempted []reqkey.Prefix
	// shared reports that routes of several endpoints draw on it.
	shared bool
	// dormant reports that the last of its routes to be heard no longer reports it.
	dormant bool
	near    bool
}

// mayCover reports whether an unseen route could be expected to draw on the budget.
func (q *quota) mayCover(r *route) bool {
	return q.links > 0 && !q.dormant && (q.shared || r.account.partitioned) &&
		q.scope == r.scope && (q.method == "" || q.method == r.pattern.Method()) &&
		!slices.ContainsFunc(q.exempted, func(branch reqkey.Prefix) bool { return branch.Contains(r.pattern.Prefix()) })
}

// exempt notes that r does not draw on q, and so most likely no route on the same branch of the paths.
func (q *quota) exempt(r *route) {
	if q.mayCover(r) {
		q.exempted = appendBounded(q.exempted, r.pattern.Prefix().BranchFrom(q.prefix), mostAlike)
	}
}

// isCalled reports whether q is known by a limit's name and pk, or if it has no name by its figures.
func (q *quota) isCalled(l *parse.Limit, name, pk uint64) bool {
	return q.name == name && q.pk == pk && (name != 0 || q.size == l.Quota && q.window == l.Window) && q.Unit == l.Unit
}

// addQuota gives q the budget that t.count describes, and puts it in the table.
func (p *Pacer) addQuota(t *Ticket, q *quota) {
	l, alike := t.count.Limit, p.reported[q.key]
	// What goes into the digest is part of the fleet's record format.
	parts := []string{"reported", l.Name, string(l.Unit), t.scope}
	if l.Name == "" {
		parts = append(parts, fmt.Sprint(l.Quota))
	}
	if len(alike) > 0 {
		parts = append(parts, t.Key.EndpointName())
	}
	q.Role, q.Label = queue.Reported, t.route.account.label.Child(parts...)
	switch {
	case t.Kin != "":
		q.Digest = reqkey.DigestOf(append(parts, "kin", t.Kin, l.Key)...)
	case l.Key != "":
		q.Digest = reqkey.DigestOf(append(parts, t.Key.OriginName(), l.Key)...)
	}
	q.Model = strings.Clone(queue.Printable(t.prompt.Model))
	// The texts are copied because they are slices of a whole header.
	q.Policy, q.Unit = strings.Clone(queue.Printable(l.Name)), parse.Unit(strings.Clone(string(l.Unit)))

	if l.Unit == parse.ConcurrentRequests {
		q.Limiter = limiter.NewSlots(0)
	} else {
		_, source := t.costOf(l.Unit, l.Cost)
		q.Limiter = limiter.NewQuota(source)
	}
	p.share(&q.Budget)
	p.reported[q.key] = appendBounded(alike, q, mostAlike)
	p.serverBudgets++
}

// nearRecovery is the part of the way from the threshold to a full quota that a count must climb before
// it can be near again. It keeps a count that hovers at the threshold from being reported each time.
const nearRecovery = 0.25

// nears reports that a count has just fallen below the threshold.
func (q *quota) nears(left, size, threshold float64) bool {
	was := q.near
	if was {
		threshold += (1 - threshold) * nearRecovery
	}
	q.near = left <= threshold*size
	return q.near && !was
}
