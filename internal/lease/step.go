package lease

import (
	"math"

	"github.com/headroom/headroom/policy"
)

const (
	// leastBatch is the size of a lease, in calls, while the pool has plenty. It keeps the store's load low.
	leastBatch = 64
	// scarceCalls is the number of calls for each member below which a pool is scarce.
	scarceCalls = 16
	// outageRetry is the mean time, in seconds, between tries of a lost store.
	outageRetry seconds = 0.5
	// promptAnswer is the time, in seconds, within which an answer shows that a call is not waiting on a
	// slow store. Several such fit in the time that it would wait for one.
	promptAnswer seconds = 0.02
	// notePoll is the time, in seconds, between looks for a count to start from. One comes with the next
	// response to any member.
	notePoll seconds = 0.05
)

// A report is what a step said, and when.
type report struct {
	at             seconds
	used, inFlight float64
	// booked is the refill that it booked, for calls that must leave the fraction reserve of the pool.
	booked, reserve float64
}

// step sends the store this member's figures, and asks for a lease if it needs one.
func (s *share) step(now seconds) {
	f, own := s.fleet, s.Ledger()
	idle := s.supply != ample && s.wanted == nil && now >= s.idleAt-tiny
	if idle || s.expired(now) || s.held < 0 || s.unguided || f.lost() {
		s.held, s.bookings = 0, bookings{}
	}
	step := policy.Step{Key: s.key, Epoch: s.epoch, Used: own.Spent(), Known: s.last.used, InFlight: own.InFlight}
	said := &report{at: now, used: step.Used}
	prefetch := s.prefetchAt(now) <= now
	s.followPace(now)
	if f.lost() {
		// What was spent alone is in the server's counts by now. A new entry starts from here.
		s.member, s.rejoining, s.unguided = newMemberName(), true, true
		step.Known = step.Used
	} else if s.wantsLease(now, prefetch) {
		s.ask(now, &step, said)
	}
	step.Member, step.Held = s.member, s.held+said.booked
	s.prepare(now, &step)
	said.inFlight = step.InFlight
	s.pending, s.claimed = said, step.InFlight+step.Held

	f.storeCalls = append(f.storeCalls, func() {
		f.store.Step(step, func(t policy.Tally, err error) {
			now := f.lock.Lock()
			defer f.lock.Unlock(now)
			s.stepped(now, &t, err)
		})
	})
	if s.roster != nil && f.census.join(s.roster) {
		f.storeCalls = append(f.storeCalls, f.census.callRoll)
	}
}

// followPace measures the spending since the last step. A fall is believed only by halves, since a
// member that has been waiting for its turn has spent less than it would have.
func (s *share) followPace(now seconds) {
	lately := (s.Ledger().Spent() - s.last.used) / max(now-s.last.at, s.trip(), tiny)
	s.pace = max(lately, s.pace/2)
}

// wantsLease reports whether a step should ask for more. A busy member tops up with any step, unless
// others may need what there is.
func (s *share) wantsLease(now seconds, prefetch bool) bool {
	busy := now < s.idleAt-tiny && !s.unspent
	return !s.unguided && (s.wanted != nil || prefetch || busy && (s.supply != scarce || s.booking && s.held <= 0))
}

// ask fills in the request for a lease, or the booking in said.
func (s *share) ask(now seconds, step *policy.Step, said *report) {
	d := demand{Cost: s.cost, Reserve: s.fleet.reserve}
	if s.wanted != nil {
		d = *s.wanted
	}
	least := max(d.Cost-s.held, tiny)
	o := s.offer(now, d)
	if !o.bookable {
		o = s.offer(now, demand{Cost: least, Reserve: d.Reserve})
	}
	s.batch = max(least, s.batchSize(now, &o, d))
	if o.bookable {
		s.batch = max(s.batch, bookingSize(&o, s.shortfall(bookedTrips), d.Cost, float64(s.members), s.trip()))
	}
	switch {
	case o.bookable && o.level <= o.size:
		// Above that the pool has overflowed, and it takes a grant to bring the ceiling down.
		said.booked, said.reserve = s.batch, d.Reserve
	case o.spare > 0 || o.worthTrying:
		step.Want, step.Least, step.Ceiling = s.batch, least, o.ceiling
	}
}

// batchSize is how much to lease of what a pool has now, in whole calls. That is a second's use, within
// half of this member's part, or else enough for the calls in line, within the whole of it.
func (s *share) batchSize(now seconds, o *offer, d demand) float64 {
	members, ordinary := float64(s.members), o.spare
	if d.Reserve == 0 {
		ordinary -= s.fleet.reserve * s.State(now).MostSeen // Calls after this one may not be urgent.
	}
	ahead := math.Floor(min(max(s.pace, leastBatch*d.Cost), ordinary/members/2) / d.Cost)
	inLine := min(float64(s.line.Waiting()), math.Ceil(o.spare/members/d.Cost))
	return max(ahead, inLine) * d.Cost
}

// stepped takes in the store's answer.
func (s *share) stepped(now seconds, t *policy.Tally, err error) {
	said, wanted := s.pending, s.wanted
	s.pending, s.wanted, s.askAt = nil, nil, now
	s.schedule()
	s.line.Wake()
	if s.fleet.answered(now, said.at, err) != nil {
		s.epoch, s.stalledAt, s.askAt, s.last.at = "", never, now+jittered(outageRetry), now
		return
	}

	fleetPace := (t.Used - s.fleetUsed) / max(now-s.last.at, idleLease)
	gained := s.enter(now, said, t)
	// The next call may cost more than the last, and the lease may pay for only a part of it.
	d, nextCost := demand{Cost: s.cost}, s.cost
	if wanted != nil {
		d, nextCost = demand{Cost: max(wanted.Cost-s.held, tiny), Reserve: wanted.Reserve}, wanted.Cost
	}
	o := s.offer(now, d)
	s.supply = s.supplyOf(&o, fleetPace)
	s.booking = s.offer(now, demand{Cost: s.cost}).bookable
	if said.booked > 0 && gained > 0 {
		s.bookings.add(now, said.booked, o.level-math.Floor(said.reserve*o.burst), o.rate)
	}
	if gained > 0 {
		s.unspent, s.backoff = true, 0
		s.keepLease(max(now, s.bookings.readyAt(s.held-s.cost)))
	}

	// A pool that lacks only a note is about to get one if this member has a count to tell.
	s.unguided = !o.known && (s.unguided || !s.hasNews || s.fleet.trips.least > farStore)
	s.rejoining = s.rejoining && !o.known
	switch {
	case s.unguided && s.fleet.trips.least > farStore:
		s.stalledAt, s.askAt = never, now+renewEvery
	case s.unguided:
		s.stalledAt, s.askAt = never, now+notePoll
	case s.held >= nextCost-tiny:
		s.stalledAt = never
	case o.readyAt > now && !s.booking:
		s.stalledAt, s.askAt = never, s.retryAt(now, &o)
	case now-said.at < promptAnswer:
		s.stalledAt = never // Another member was quicker, which is no fault of the store's.
	}
}

// enter brings the standing and the pool up to date with a tally, and returns what the lease gained.
func (s *share) enter(now seconds, said *report, t *policy.Tally) (gained float64) {
	gained = said.booked + t.Granted
	a := &answer{Tally: *t, asked: said.at, afresh: t.Epoch != s.epoch || s.rejoining, afterOutage: s.rejoining}
	if t.Epoch != s.epoch {
		s.held, s.bookings, gained = min(s.held, 0), bookings{}, 0
	}
	s.held, s.expiresAt = s.held+gained, said.at+leaseLife
	s.claimed += t.Granted
	s.last, s.fleetUsed = *said, t.Used
	s.settledElsewhere = t.Used - t.InFlight - (said.used - said.inFlight)
	s.followTotals(now, t, a.afresh)
	s.follow(now, a)
	return gained
}

// supplyOf judges an offer against what the fleet spends in a second.
func (s *share) supplyOf(o *offer, fleetPace float64) supply {
	switch {
	case o.spare < scarceCalls*s.cost*float64(s.members):
		return scarce
	case o.tight, o.spare < lapseHorizon*fleetPace:
		return draining
	}
	return ample
}
