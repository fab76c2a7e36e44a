package lease

import (
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/reqkey"
)

// storeWaitShare is the fraction of the time to its deadline that a call may wait for the store.
const storeWaitShare = 0.1

// A share is a member's part in a limiter that a fleet spends together. Calls are paid from a lease,
// and only when the store is of no help from the member's own view of the pool.
type share struct {
	pool
	kind
	standing
	line        Line
	key, member string

	// booking reports that the pool is leased by bookings, which hide the trip to the store.
	booking  bool
	bookings bookings
	// cost is that of the last call, and batch the size of the last lease asked for.
	cost, batch float64
	// pace is what this member has lately spent in a second.
	pace float64
	// wanted is the demand of a call that found no lease, or nil.
	wanted *demand
	// unspent reports that no call has left since the last lease came.
	unspent bool
	// stalledAt is since when calls have been waiting for nothing but the store, or never.
	stalledAt seconds
	// unguided reports that the last answer left the pool unable to say what may be spent.
	unguided bool
	// rejoining reports that the pool has not known the fleet's spending since the store was lost.
	rejoining bool

	// last is the last step that was answered, and pending the one under way, or nil.
	last    report
	pending *report
	// fleetUsed is the fleet's total at that answer.
	fleetUsed float64
	// askAt is the earliest time for the next request, and backoff the gap that led to it.
	askAt, backoff seconds
	timer          *time.Timer
	timerAt        seconds
	isDue          bool
}

// Share returns a limiter that spends l together with the fleet's other members. l must be a
// [limiter.Quota], a [limiter.Slots] or a [limiter.TokenBucket].
func (f *Fleet) Share(l limiter.Limiter, digest reqkey.Digest, line Line) limiter.Limiter {
	s := &share{fleet: f, line: line, key: digest.Hex(), member: newMemberName(), cost: 1, stalledAt: never}
	s.pool, s.kind = newPool(l, &s.standing)
	if s.declared {
		s.roster = newRoster(digest)
	}
	return s
}

// Check implements [limiter.Limiter].
func (s *share) Check(now seconds, d *limiter.Demand) limiter.Hold {
	if s.pending != nil && now >= s.pending.at+lostAfter {
		s.fleet.judge(errStoreSlow, s.pending.at)
	}
	if s.fleet.lost() || s.unguided {
		s.schedule()
		return s.pool.Check(now, d)
	}
	if hold := s.checkLeased(now, d); hold.Until > now {
		return hold
	}
	if s.held >= d.Cost-tiny && !s.expired(now) {
		return s.checkBooked(now, d)
	}
	s.wanted = &demand{Cost: d.Cost, Reserve: d.Reserve}
	s.schedule()
	if s.pending == nil && now < s.askAt {
		return limiter.Hold{Until: s.askAt, Reason: s.reason}
	}
	return s.checkStalled(now, d)
}

// checkBooked holds a call whose lease is of refill that has still to come.
func (s *share) checkBooked(now seconds, d *limiter.Demand) limiter.Hold {
	at := s.bookings.readyAt(s.held - d.Cost)
	if at <= now+tiny {
		return limiter.Hold{}
	}
	s.keepLease(at)
	s.schedule()
	return limiter.Hold{Until: at, Reason: s.reason}
}

// checkStalled holds a call for the store's answer, but not for long, nor for one that will come too late.
func (s *share) checkStalled(now seconds, d *limiter.Demand) limiter.Hold {
	s.stalledAt = min(s.stalledAt, now)
	giveUpAt := s.stalledAt + storeTimeout
	if d.Call != nil {
		giveUpAt = min(giveUpAt, d.Call.Began+storeWaitShare*(d.Call.Deadline-d.Call.Began))
	}
	if now < giveUpAt && s.trip() < storeTimeout {
		return limiter.Hold{Until: giveUpAt, Reason: hooks.WaitStore}
	}
	hold := s.pool.Check(now, d)
	if hold.Until > now {
		hold.Until = min(hold.Until, now+lostAfter) // A store that never answers must be found lost.
	}
	return hold
}

// Take implements [limiter.Limiter].
func (s *share) Take(now seconds, c *limiter.Claim) {
	if s.expired(now) {
		s.held = min(s.held, 0)
	}
	s.pool.Take(now, c)
	s.held -= c.Cost
	s.cost, s.unspent = max(c.Cost, tiny), false
	s.keepLease(now)
	s.schedule()
}

// Settle implements [limiter.Limiter].
func (s *share) Settle(now seconds, c *limiter.Claim, o *limiter.Outcome) limiter.Finding {
	s.schedule()
	return s.pool.Settle(now, c, o)
}
