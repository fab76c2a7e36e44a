package policy

import (
	"math"

	"github.com/headroom/headroom/hooks"
)

// A quota is the meter of a limit that the server reports. Its credit is a lower bound: the last
// count, less what the count may not include, plus the refill that has been proved.
type quota struct {
	*ledger
	refill
	price   price
	latency latency

	newest sighting // of the call sent last
	recent recent

	level   float64 // the credit at levelAt
	levelAt seconds
	hope    float64 // the credit if every call in flight at the last count was already in it

	answered trail // our spending, by when it was counted at the latest
	sent     trail // and by when it was sent

	secondHand bool    // the ledger is a fleet's, and the counts are its members' notes
	supply     float64 // see resupply

	rejections int     // in a row
	retryAt    seconds // when the server said to come back, or zero
}

const (
	// transit is the longest that a request is taken to need to reach a limiter. Beyond it, a slow
	// answer is put down to the work behind the limiter.
	transit = 0.3
	// marginLapse is how long a margin left for others stays untouched when nothing is heard.
	marginLapse = 120
	// sentHorizon is how far back the times of sending are kept in detail.
	sentHorizon = 16
)

func newQuota(l *ledger, from source) *quota {
	q := &quota{ledger: l, price: price{source: from, scale: 1, most: never}}
	q.cycle = cycle{reset: span{longAgo, longAgo}, began: span{longAgo, longAgo}, opened: longAgo, safeEnd: longAgo, strangers: never}
	q.newest.sent, q.mark.heard = longAgo, never
	return q
}

func (q *quota) size() float64         { return q.newest.size }
func (q *quota) period() seconds       { return q.cycle.period }
func (q *quota) describe() string      { return q.kind.String() }
func (q *quota) seen() bool            { return len(q.recent) > 0 }
func (q *quota) horizon() seconds      { return max(q.period(), 60*b2f(q.period() == 0), 1) }
func (q *quota) cost(d demand) float64 { return d.cost * q.price.scale }

func (q *quota) oversized(d demand) bool { return q.seen() && q.cost(d) > max(q.size(), 1) }

// lacks reports whether a count is too low to have paid for a call.
func (q *quota) lacks(cost float64, s *sighting) bool {
	if !q.price.certain() {
		return s.remaining < 2*cost*q.price.scale+q.price.rounding()
	}
	return s.remaining < max(cost*q.price.scale, min(cost, 1))
}

// oursSince is the most of our spending that the server can have counted after a moment.
func (q *quota) oursSince(at seconds) float64 { return q.answered.since(at) + q.inFlight }

func (q *quota) take(now seconds, cost float64) {
	q.sent.add(now, cost, sentHorizon)
	fall := cost * q.price.perUnit()
	q.level, q.levelAt = q.credit(now)-fall, now
	q.hope -= cost * q.price.scale
}

// settle closes a call that brought no count. It may have been charged all the same.
func (q *quota) settle(now seconds, expected, charged float64) {
	if charged > 0 {
		q.answered.add(now, charged, q.horizon())
		q.recent.deduct(charged * q.price.scale)
	}
	q.sent.add(now, charged-expected, sentHorizon)
	if q.hope += (expected - charged) * q.price.scale; q.seen() {
		q.rebase(now)
	}
}

// observe takes in a count. The ledger has already closed the call that brought it.
func (q *quota) observe(s *sighting, sizeStated bool) {
	if !sizeStated {
		s.size = q.size()
	}
	s.size = max(s.size, s.remaining+s.own)
	q.discountService(s)
	newest := s.sent >= q.newest.sent
	if s.own > 0 && !q.secondHand {
		q.answered.add(s.counted, s.own, max(q.horizon(), s.told, s.window))
	}
	if !newest && s.hasReset && !q.kind.steady() && s.reset.hi < q.cycle.reset.lo-jitter && s.sent < q.cycle.began.hi {
		q.rebase(s.heard) // it belongs to a window that is over
		return
	}
	if q.price.see(s, sizeStated) || (newest && s.size != q.size()) || !q.seen() {
		q.mark.heard, q.rates = never, [kinds]span{drip: anyRate, bucket: anyRate, gcra: anyRate}
	}
	if q.mark.heard == never {
		q.mark = *s
		q.mark.heard = max(s.heard, s.sent+tiny)
	}
	if newest {
		q.newest = *s
	}
	q.learn(s)
	q.recent.add(s)
	switch {
	case s.rejected:
		if q.retryAt = max(q.retryAt, s.retryAt); newest && q.calls == 0 {
			q.rejections++
		}
	case newest:
		q.rejections, q.retryAt = 0, 0
	}
	q.hope = q.recent.lowest()
	q.rebase(s.heard)
}

// discountService takes a slow answer to have been counted when its call arrived, as limiters do.
// That is assumed only where the safe bounds are too wide to be of use: in a bucket, or when the
// answer took a good part of the period.
func (q *quota) discountService(s *sighting) {
	took := s.heard - s.sent
	short := 5*took > max(q.period(), s.window, s.told) && s.hasReset && !q.cycle.late
	if took <= transit || q.secondHand || !short && !q.kind.steady() && q.price.source != estimated {
		return
	}
	if short && !s.absolute {
		s.counted = s.arrived()
		s.reset.hi = s.counted + s.told
	}
	lo := min(s.included.hi, max(s.included.lo, q.spent()-q.sent.since(s.sent-transit)+s.own))
	s.included = span{lo, max(lo, min(s.included.hi, q.spent()-q.sent.since(s.sent+transit)))}
}

// rebase works the credit out afresh from the counts in hand.
func (q *quota) rebase(now seconds) {
	q.level, q.levelAt = q.recent.lowest()-q.inFlight*q.price.perUnit(), now
	if q.secondHand {
		q.level, q.hope = q.relayed(), longAgo
	}
	if q.kind.steady() {
		q.level = max(q.level, q.replay(now))
		q.hope = max(q.hope, q.level)
	}
}

// replay runs a bucket forward from the newest count through the calls sent since. When answers
// are slow, most calls in flight were counted long ago and their cost has already dripped back.
func (q *quota) replay(now seconds) float64 {
	s, perUnit := &q.newest, q.price.perUnit()
	from, uncounted := s.arrived(), q.spent()-s.included.lo
	if all := s.remaining + q.refilled(from, now); all <= s.size {
		return all - uncounted*perUnit
	}
	const slices = 8
	level := s.remaining
	for i := range slices {
		to := from + (now-from)/float64(slices-i)
		later := min(uncounted, q.sent.since(to)) * b2f(i < slices-1)
		level = min(s.size, level+q.refilled(from, to)) - (uncounted-later)*perUnit
		from, uncounted = to, later
	}
	return level
}

func (q *quota) refilled(from, to seconds) float64 {
	if q.kind == counter {
		return min(q.counterRefill(from, to), q.rate*max(to-from, tiny))
	}
	return q.rate * (to - from)
}

func (q *quota) credit(now seconds) float64 {
	if !q.kind.steady() {
		return q.level
	}
	return min(q.size(), q.level+q.refilled(q.levelAt, now))
}

// margin is the credit left unspent against what cannot be seen: others' calls, and errors in cost.
func (q *quota) margin(d demand) float64 {
	return q.caution(d) + min(q.price.rounding()-1, q.size()/4)*b2f(q.kind.steady())
}

func (q *quota) caution(d demand) float64 {
	p := &q.price
	switch crowd := p.crowd(); {
	case p.source == estimated:
		return min(q.size()/10, max(q.size()/50, 2*q.cost(d))) + q.inFlight*p.scale/4
	case !p.crowded(), !q.kind.steady() && crowd < 2 && q.calls == 0:
		return 0 // what a window has left is lost at its end, so beside a light neighbour it goes one by one
	case q.kind.steady():
		// The same for every caller: one that kept less would take the refill from all the rest.
		return min(q.size()/4, max(q.size()/8, 8*q.cost(d)))
	default:
		return min(q.size()/8, math.Round(2*(crowd-1))*q.cost(d)) + 1.5*(crowd-1)*q.inFlight*p.scale
	}
}

func (q *quota) need(d demand) float64 {
	return min(q.cost(d)+math.Floor(d.reserve*q.size()), max(q.size(), 1))
}

func (q *quota) readyAt(now seconds, d demand) (seconds, hooks.WaitReason) {
	if p := &q.price; q.level > 2*(d.cost+q.inFlight)*p.scale+(d.reserve+0.5)*q.size() && !p.crowded() && !p.guessing() && !q.newest.rejected {
		return now, "" // beyond any margin
	}
	need := q.need(d)
	want := min(need+q.margin(d), max(q.size(), need)) - tiny
	if q.price.guessing() && q.calls > 0 {
		want += d.cost*q.price.most - q.cost(d)
	}
	at := q.creditAt(now, want)
	if at <= now {
		// Others may have spent it since: one call finds out before the rest follow.
		stale := q.price.crowded() && q.tookAt > q.newest.heard+q.latency.patience() ||
			q.newest.rejected && q.tookAt > q.newest.heard
		if !stale || q.calls == 0 {
			return now, ""
		}
		return q.tookAt + 1, hooks.WaitLearning
	}
	probe := q.probeAt(need)
	switch {
	case q.kind == log && at < probe+2*q.newest.precision:
		return at, hooks.WaitQuota // our own record is finer than the reset, and tells of the same unit
	case q.calls > 0 && q.tookAt >= probe-q.newest.precision*b2f(q.kind == log):
		return min(at, q.tookAt+q.latency.patience()), hooks.WaitLearning
	case q.calls == 0 && q.hope >= need-tiny:
		probe = min(probe, q.newest.heard+marginLapse)
	}
	return min(at, probe), hooks.WaitQuota
}

// creditAt is when the credit reaches want without another answer, or never.
func (q *quota) creditAt(now seconds, want float64) seconds {
	short := want - q.credit(now)
	switch {
	case short <= 0:
		return now
	case q.kind == counter:
		return bisect(now, q.cycle.reset.lo+q.period(), func(at seconds) bool { return q.credit(at) >= want })
	case q.kind.steady():
		return now + short/q.rate + tiny
	}
	return q.expiryAt(want)
}

// bisect finds the first moment at which reached holds, or never if it does not by the end.
func bisect(from, to seconds, reached func(seconds) bool) seconds {
	if to <= from || !reached(to) {
		return never
	}
	for to-from > 0.001 {
		if mid := (from + to) / 2; reached(mid) {
			to = mid
		} else {
			from = mid
		}
	}
	return to
}

// expiryAt is when enough of our own spending is a whole period old. That is how a log refills,
// and it is safe for a window too, where it saves waiting for a probe that takes long to answer.
func (q *quota) expiryAt(want float64) seconds {
	c, s := &q.cycle, &q.newest
	worthwhile := q.kind == log || q.latency.usual > c.period/20
	proved := c.turns > 0 && q.doubts[drip] > 0 && !q.plausible(counter)
	if !worthwhile || !proved || c.period == 0 || q.price.crowded() || q.price.source == estimated {
		return never
	}
	period := c.period + s.precision*b2f(c.late && s.window == 0)
	others := max(0, s.used()-(s.included.hi-q.settled+q.answered.since(s.sent-period))*q.price.scale)
	at := q.answered.within((s.size-others-want)/q.price.scale-q.inFlight) + period
	if q.kind == window {
		at = max(at, q.dueAt())
	}
	return at
}

// dueAt is when the reset has passed for certain.
func (q *quota) dueAt() seconds {
	c, s := &q.cycle, &q.newest
	switch {
	case s.hasReset && q.kind.steady() && q.kind != counter:
		// This reset moves with every call, so only the newest reading says anything.
		return s.reset.hi + s.precision + q.latency.fixed()
	case s.hasReset && c.late:
		return max(c.safeEnd, c.reset.hi+s.precision+q.latency.fixed())
	case s.hasReset && c.roundsUp(s):
		return c.safeEnd - 1 + jitter/4
	case s.hasReset:
		return max(c.safeEnd, c.reset.hi) + c.slack + jitter/4
	case c.period == 0 || c.opened == longAgo || q.kind.steady():
		return longAgo
	case c.period-c.shorter > max(1, c.period/30):
		return c.opened + (c.period+c.shorter)/2
	}
	return c.opened + c.period + 0.001
}

// probeAt is when one call may go without credit. A reset promises nothing, so the answer to that
// call decides for the rest.
func (q *quota) probeAt(need float64) seconds {
	s := &q.newest
	if q.retryAt > 0 {
		return q.retryAt
	}
	refills := q.kind.steady() && q.refilled(s.heard, s.heard+2*q.horizon()) > 0
	// A drip's rate is only a lower bound, and a call at its reset is sure to find a unit.
	sureOfOne := q.kind == drip && s.hasReset && need <= s.remaining+1 && q.tookAt <= s.sent
	if refills && !sureOfOne {
		return max(s.heard, q.tookAt) + max(2*q.horizon(), need/q.rate)
	}
	at := q.dueAt()
	if q.plausible(counter) {
		freed := func(units float64, by seconds) seconds {
			return bisect(s.heard, by, func(t seconds) bool { return q.counterRefill(s.heard, t) >= units })
		}
		if soon := freed(1.5*need, at); soon < never && q.kind != window {
			// Only a call tells a counter, which is refilling now, from kinds that wait for the reset.
			at = soon
		} else if first := freed(need, at+s.precision+q.period()/19); first < never && q.cycle.spent >= 19*need {
			// A counter has nothing at the reset itself. Waiting for its first unit is cheap.
			at = max(at, first)
		}
	}
	if at <= s.sent || !s.hasReset && at <= s.heard {
		return s.heard + backoff(q.rejections)
	}
	return at
}

func (q *quota) forecast(now seconds, d demand, ahead int) seconds {
	need := q.need(d)
	short := need + float64(ahead)*q.cost(d) - max(q.hope, q.credit(now)) - tiny
	if short <= 0 {
		return now
	}
	first := min(q.creditAt(now, need-tiny), q.probeAt(need))
	if q.kind.steady() {
		rate := min(q.rate*1.2, max(q.rates[q.kind].hi, q.rate)) // the proved rate is on the low side
		if q.kind == counter {
			rate = q.size() / q.period()
		}
		if rate == 0 {
			return first
		}
		return min(now+short/rate, first+float64(ahead)*q.cost(d)/rate)
	}
	if q.hope >= need-tiny {
		first = min(q.expiryAt(need), q.probeAt(need))
	}
	return max(now, first) + math.Floor(short/max(q.size(), 1))*q.period()
}
