package mocksrv

import "time"

// A charge is one request's claim on one policy, and then what the policy reports about it.
type charge struct {
	*rule
	limit   limit
	cost    int64
	key     []byte
	counter *counter

	short     bool // the policy had no room
	remaining int64
	resetAt   instant
	retryAt   instant // if short; zero when the cost will never fit
	pk        string
}

// A verdict is what the policies make of a request.
type verdict struct {
	charges  []charge
	refusal  *charge       // of the policies that refused, the one with the longest wait
	observed *charge       // an ObserveOnly policy that would have
	queued   time.Duration // the wait in a leaky bucket
	holding  bool          // concurrency slots are to be released
	keys     []byte        // backs the charges' keys
}

// price works out c's charges. It runs the user's functions, so it is called without the lock.
func (v *verdict) price(rules []*rule, c *call) {
	for _, r := range rules {
		if pattern, ok := r.covers(c); ok {
			start := len(v.keys)
			v.keys = r.appendKey(v.keys, c, pattern)
			v.charges = append(v.charges, charge{rule: r, limit: r.limit(c), cost: r.cost(c), key: v.keys[start:]})
		}
	}
}

// decideLocked spends all of the charges or none.
func (v *verdict) decideLocked(c *call, d *dialect, now instant) {
	for i := range v.charges {
		ch := &v.charges[i]
		ch.counter = ch.counters.get(ch.rule, ch.key, ch.limit, now)
		ch.check(now)
		switch {
		case !ch.short:
		case ch.ObserveOnly:
			v.observed = ch
		case v.refusal == nil || ch.retryAt == 0 || v.refusal.retryAt != 0 && ch.retryAt > v.refusal.retryAt:
			v.refusal = ch
		}
	}
	for i := range v.charges {
		ch := &v.charges[i]
		if v.spends(ch) {
			if ch.Algorithm == LeakyBucket && !ch.ObserveOnly {
				v.queued = max(v.queued, ch.until(now, 0))
			}
			v.holding = v.holding || ch.Algorithm == Concurrency
			ch.counter.spend(ch.limit, now, ch.cost)
		}
		ch.report(now)
		if d.partitionKey != nil && ch.counter.pk == "" && len(ch.key) > 0 {
			ch.counter.pk = d.partitionKey(ch, c)
		}
		ch.pk = ch.counter.pk
	}
}

func (v *verdict) spends(ch *charge) bool { return v.refusal == nil && !ch.short && ch.cost > 0 }

func (v *verdict) releaseLocked() {
	for i := range v.charges {
		if ch := &v.charges[i]; ch.Algorithm == Concurrency && v.spends(ch) {
			ch.counter.spend(ch.limit, 0, -ch.cost)
		}
	}
}

// reported yields the charges of the policies that are not hidden.
func (v *verdict) reported(yield func(*charge) bool) {
	for i := range v.charges {
		if ch := &v.charges[i]; !ch.Hidden && !yield(ch) {
			return
		}
	}
}

// tightest returns the reported policy that a client most needs to know of, or nil.
func (v *verdict) tightest() *charge { return v.tightestOf("") }

// tightestOf does so among the policies of one unit, or with "" of any.
func (v *verdict) tightestOf(unit Unit) *charge {
	var best *charge
	for ch := range v.reported {
		if unit != "" && ch.Unit != unit {
			continue
		}
		if ch == v.refusal {
			return ch
		}
		if best == nil || ch.remaining < best.remaining || ch.remaining == best.remaining && ch.resetAt > best.resetAt {
			best = ch
		}
	}
	return best
}

func (ch *charge) check(now instant) {
	room := ch.limit.size - ch.cost
	ch.short = ch.cost > 0 && ch.counter.used(ch.limit, now) > room
	if ch.short && room >= 0 {
		ch.retryAt = now + ch.until(now, room)
	}
}

// until is how long until no more than target units are in use.
func (ch *charge) until(now instant, target int64) time.Duration {
	if ch.counter.used(ch.limit, now) <= target {
		return 0
	}
	return ch.counter.until(ch.limit, now, target)
}

func (ch *charge) report(now instant) {
	used := min(ch.counter.used(ch.limit, now), ch.limit.size)
	ch.remaining = ch.limit.size - used
	switch {
	case ch.Algorithm == FixedWindow || ch.Algorithm == CalendarWindow:
		ch.resetAt = now + ch.counter.until(ch.limit, now, 0)
	case ch.Reset == ResetFull:
		ch.resetAt = now + ch.until(now, 0)
	case ch.Reset == ResetNext:
		ch.resetAt = now + ch.until(now, max(0, used-1))
	case ch.Reset == ResetEffective && ch.retryAt != 0:
		ch.resetAt = ch.retryAt
	case ch.Reset == ResetEffective:
		whole, _ := mulDiv(ch.limit.size, int64(ch.limit.window), ch.limit.quota-1, ch.limit.quota)
		ch.resetAt = now + max(0, time.Duration(whole)-ch.until(now, 0))
	default:
		ch.resetAt = windowEnd(ch.limit, now)
	}
}
