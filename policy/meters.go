package policy

import (
	"math"

	"github.com/headroom/headroom/hooks"
)

// A meter knows when a budget can pay. Each sees our spending through the budget's ledger.
type meter interface {
	// readyAt is when the call may go if nothing else is heard first. It may be never.
	readyAt(now seconds, d demand) (seconds, hooks.WaitReason)
	// forecast is the earliest that the call could go, behind a number of others like it. Calls
	// are refused on its word, so it errs on the early side.
	forecast(now seconds, d demand, ahead int) seconds
	// take spends, just before the ledger opens the call.
	take(now seconds, cost float64)
	// settle ends a call that brought no count, just after the ledger closes it.
	settle(now seconds, expected, charged float64)
	// size is the whole quota, or zero if there is no such number.
	size() float64
	describe() string
}

// A demand is what one call asks of one budget.
type demand struct {
	cost    float64
	reserve float64 // the fraction of the quota that it must leave
}

// slots is the meter of a limit on calls in progress.
type slots struct {
	*ledger
	total   float64
	others  float64 // taken by other callers, at the last count
	parts   float64 // how many members split it while their store is away, or zero
	latency latency
}

func (s *slots) describe() string                 { return "concurrency" }
func (s *slots) size() float64                    { return s.total }
func (s *slots) take(seconds, float64)            {}
func (s *slots) settle(seconds, float64, float64) {}

// open is never less than one, since only a call can show that others have finished.
func (s *slots) open(d demand) float64 {
	return max(1, (s.total-s.others-math.Floor(d.reserve*s.total))/max(s.parts, 1))
}

func (s *slots) readyAt(now seconds, d demand) (seconds, hooks.WaitReason) {
	if s.inFlight+1 <= s.open(d)+tiny {
		return now, ""
	}
	return never, hooks.WaitConcurrency
}

func (s *slots) forecast(now seconds, d demand, ahead int) seconds {
	return now + math.Floor(float64(ahead)/s.open(d))*s.latency.usual
}

func (s *slots) observe(c *sighting, sizeStated bool) {
	ours := c.included.hi - c.included.lo + c.own
	if s.total = max(s.total, c.remaining+c.own); sizeStated {
		s.total = c.size
	}
	if s.others = max(0, s.total-c.remaining-ours); c.rejected {
		s.others = max(s.others, s.total-s.inFlight)
	}
}

// A tokenBucket is the meter of a rate that the user declared.
type tokenBucket struct {
	rate, burst float64
	whole       float64 // the most that one call may cost
	parts       float64 // how many members split it while their store is away
	level       float64
	levelAt     seconds
	leftFull    seconds // when a call last drew on the full bucket, until it is answered; else never
}

func (b *tokenBucket) describe() string { return "declared" }
func (b *tokenBucket) size() float64    { return b.whole }

func (b *tokenBucket) depth() float64 { return max(b.burst/b.parts, min(b.burst, 1)) }

func (b *tokenBucket) credit(now seconds) float64 {
	return min(b.depth(), b.level+(now-b.levelAt)*b.rate/b.parts)
}

// need lets a call that costs more than the burst go from a full bucket, into debt.
func (b *tokenBucket) need(d demand) float64 {
	return min(d.cost+math.Floor(d.reserve*b.depth()), b.depth())
}

func (b *tokenBucket) readyAt(now seconds, d demand) (seconds, hooks.WaitReason) {
	return b.forecast(now, d, 0), hooks.WaitDeclared
}

func (b *tokenBucket) forecast(now seconds, d demand, ahead int) seconds {
	if short := b.need(d) + float64(ahead)*d.cost - b.credit(now); short > tiny {
		return now + short*b.parts/b.rate
	}
	return now
}

func (b *tokenBucket) take(now seconds, cost float64) {
	credit := b.credit(now)
	if credit == b.burst && b.burst > cost {
		b.leftFull = now
	}
	b.level, b.levelAt = credit-cost, now
}

// settle holds the refill back by one trip. The server's bucket starts to refill only when the
// burst reaches it, and a later call may travel faster.
func (b *tokenBucket) settle(now seconds, _, _ float64) {
	if b.leftFull < never {
		b.level -= min(b.rate*min(now-b.leftFull, transit), b.burst/2)
		b.leftFull = never
	}
}

// A scout is the meter of what nothing is known about yet: a few calls go ahead, and the rest wait
// for their answers, but not for long.
type scout struct {
	*ledger
	most  int
	since seconds // when the calls now in flight began to leave
}

const scoutTime = 1

func (s *scout) describe() string                              { return "unknown" }
func (s *scout) size() float64                                 { return 0 }
func (s *scout) settle(seconds, float64, float64)              {}
func (s *scout) forecast(now seconds, _ demand, _ int) seconds { return now }

func (s *scout) readyAt(now seconds, _ demand) (seconds, hooks.WaitReason) {
	if s.calls < s.most {
		return now, ""
	}
	return s.since + scoutTime, hooks.WaitLearning
}

func (s *scout) take(now seconds, _ float64) {
	if s.calls == 0 {
		s.since = now
	}
}

// A delay is the meter of the jittered start.
type delay struct {
	length seconds
	until  seconds // never, until the first call
}

func (d *delay) describe() string                 { return "start" }
func (d *delay) size() float64                    { return 0 }
func (d *delay) take(seconds, float64)            {}
func (d *delay) settle(seconds, float64, float64) {}

func (d *delay) readyAt(now seconds, _ demand) (seconds, hooks.WaitReason) {
	if d.until == never {
		d.until = now + d.length
	}
	return d.until, hooks.WaitStart
}

func (d *delay) forecast(now seconds, _ demand, _ int) seconds {
	at, _ := d.readyAt(now, demand{})
	return at
}
