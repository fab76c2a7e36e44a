package lease

import (
	"math"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/policy"
)

const (
	// tenureTrips is for how many round trips a member reuses slots beyond its part. A slot lies idle for
	// about two as it changes hands, which this keeps under a tenth of its time.
	tenureTrips = 30
	// handoverTrips is how many round trips a member waits, after giving up one slot, to see if it is taken.
	handoverTrips = 3
)

// A slotPool is a limit on calls in progress. A slot is leased like a unit of quota, but is free again
// when its call ends. The member then either reuses it or gives it back.
type slotPool struct {
	*limiter.Slots
	*standing

	heard bool
	// unleased is how many calls may go without a lease while the store is slow to answer.
	unleased float64
	// tenureEnds is when the member must next give up a slot that is beyond its part.
	tenureEnds seconds
}

// Check implements [limiter.Limiter]. While the store lives, others may hold more than their parts, so
// a member takes only its part of the slots that were free.
func (p *slotPool) Check(now seconds, d *limiter.Demand) limiter.Hold {
	if p.heard && !p.fleet.lost() && 1-min(p.held, 0) > p.unleased {
		return limiter.Hold{Until: never, Reason: hooks.WaitConcurrency}
	}
	if p.roster != nil {
		p.Split(p.parts()) // A limit that the server reports needs none: its counts show the others' calls.
	}
	return p.Slots.Check(now, d)
}

// Settle implements [limiter.Limiter].
func (p *slotPool) Settle(now seconds, c *limiter.Claim, o *limiter.Outcome) limiter.Finding {
	taken := c.Taken
	finding := p.Slots.Settle(now, c, o)
	switch {
	case o.Result == limiter.BodyEnded:
		p.reuse(now)
	case c.Taken && !taken:
		p.held-- // The response has shown that the call took a slot.
	}
	return finding
}

// reuse keeps a slot that has come free for the next call, if the store has it down as this member's.
func (p *slotPool) reuse(now seconds) {
	kept := p.held + p.Ledger().InFlight + 1
	if kept > p.claimed+tiny {
		p.held = min(p.held+1, max(p.held, 0)) // The call had no lease.
		return
	}
	overdrawn := p.totals.InFlight > p.Total()+tiny
	if kept > p.Total()/float64(p.members) && (now >= p.tenureEnds || overdrawn) {
		p.tenureEnds = now + handoverTrips*p.trip()
		return
	}
	p.held++
	p.keepLease(now)
	if p.free() < 1 {
		p.idleAt = now + p.trip() // Others may be waiting, and the time that a slot lies idle is lost.
	}
}

func (p *slotPool) free() float64 { return max(0, p.Total()-p.totals.InFlight) }

func (p *slotPool) checkLeased(seconds, *limiter.Demand) limiter.Hold { return limiter.Hold{} }

// prepare leaves ended calls out of what is used. They would raise the fleet's total at every step,
// and a ceiling worked out one round trip ago would always be too low.
func (p *slotPool) prepare(_ seconds, step *policy.Step) { step.Used, step.Known = step.InFlight, 0 }

// quickTrip is the round trip below which a store that has not answered in storeTimeout is more likely down than slow.
const quickTrip = storeTimeout / 2

func (p *slotPool) follow(now seconds, a *answer) {
	p.heard = true
	p.unleased = 0
	// Others may be granted the free slots meanwhile. That risk is worth taking if they are many, or if
	// the store is usually quick, so that a wait is likely to be the start of an outage.
	free := math.Floor(p.free() / p.parts())
	if free >= scarceCalls || p.trip() < quickTrip {
		p.unleased = free
	}
	if a.Granted > 0 {
		p.tenureEnds = now + min(tenureTrips*(p.trip()+shortestPoll), leaseTime)
	}
}

func (p *slotPool) offer(now seconds, d demand) offer {
	if !p.heard {
		return offer{}
	}
	usable := max(1, p.Total()-math.Floor(d.Reserve*p.Total()))
	o := offer{known: true, readyAt: now, spare: usable - p.totals.InFlight, ceiling: padded(p.totals.Settled + usable)}
	if o.spare < 1-tiny {
		// A member that is giving a slot back does not try, or it would always be the first to take it.
		o.spare, o.readyAt = 0, never
		o.worthTrying = p.held+p.Ledger().InFlight >= p.claimed-tiny
	}
	return o
}
