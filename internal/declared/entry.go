package declared

import (
	"cmp"
	"fmt"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// An entry is the budgets that one caller, one host or everyone has under a limit.
type entry struct {
	rule *rule
	key  uint64
	// owner is the label of the caller or the host.
	owner queue.Label
	// routes counts the covers that hold it.
	routes int
	// rate and slots are each nil if the limit has no such part.
	rate, slots *queue.Budget
	// bucket and concurrency are their limiters, apart from any fleet.
	bucket      *limiter.TokenBucket
	concurrency *limiter.Slots
}

func period(l *policy.Limit) seconds  { return cmp.Or(l.Per.Seconds(), 1) }
func unit(l *policy.Limit) parse.Unit { return cmp.Or(l.Unit, parse.Requests) }

// entryFor finds or makes the entry that a call has under a limit which covers it.
func (t *Table) entryFor(r *rule, key *reqkey.Key, account *queue.Label, now seconds) *entry {
	id, owner := uint64(0), queue.Label{Host: r.Host}
	switch {
	case r.PerPartition:
		id, owner = key.Account, *account
	case reqkey.IsWildcard(r.Host):
		owner.Host = key.Site(r.Host)
		id = t.Keys.Text(owner.Host)
	}
	e := r.entries[id]
	if e == nil {
		e = &entry{rule: r, key: id, owner: owner}
		r.entries[id] = e
		t.tune(e, now)
	}
	return e
}

// label names the entry's budgets. What goes into the digest is part of the fleet's record format.
func (e *entry) label() queue.Label {
	l, name := &e.rule.Limit, e.owner
	text := fmt.Sprintf("%+v", *l)
	switch {
	case l.PerPartition:
		name = name.Child("declared", text)
	case reqkey.IsWildcard(l.Host):
		name.Digest = reqkey.DigestOf("declared", text, name.Host)
	default:
		name.Digest = reqkey.DigestOf("declared", text)
	}
	return name
}

// tune makes the entry's budgets what its limit says.
func (t *Table) tune(e *entry, now seconds) {
	l, name := &e.rule.Limit, e.label()
	// A fleet's record is named after the limit's numbers, which a process that starts later must find
	// too. So new numbers take new budgets there.
	if l.Rate == 0 || t.Share != nil {
		t.drop(&e.rate)
	}
	if l.Concurrency == 0 || t.Share != nil {
		t.drop(&e.slots)
	}

	if l.Rate > 0 {
		perSecond, burst := l.Rate/period(l), cmp.Or(l.Burst, 1)
		maxCost := max(burst, l.Rate, 1)
		if e.rate == nil {
			e.bucket = limiter.NewTokenBucket(perSecond, burst, maxCost)
			e.rate = t.newBudget(e.bucket, name, unit(l))
		} else {
			e.bucket.Resize(now, perSecond, burst, maxCost)
			t.Queue.Revise(e.rate)
		}
	}
	switch total := float64(l.Concurrency); {
	case total == 0:
	case e.slots == nil:
		e.concurrency = limiter.NewSlots(total)
		e.slots = t.newBudget(e.concurrency, name.Child(), parse.ConcurrentRequests)
	default:
		e.concurrency.Resize(total)
		t.Queue.Revise(e.slots)
	}
}

func (t *Table) newBudget(l limiter.Limiter, name queue.Label, counts parse.Unit) *queue.Budget {
	name.Unit = counts
	b := &queue.Budget{Limiter: l, Role: queue.Declared, Label: name}
	if t.Share != nil {
		t.Share(b)
	}
	return b
}

// drop ends a budget, if there is one. The calls in its line go on to whatever else holds them.
func (t *Table) drop(b **queue.Budget) {
	if *b != nil {
		t.Queue.Wake(*b)
		*b = nil
	}
}

// lasts reports an entry that is kept while no route holds it. There is at most one for each limit.
func (e *entry) lasts() bool { return !e.rule.PerPartition && !reqkey.IsWildcard(e.rule.Host) }
