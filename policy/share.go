package policy

import (
	"crypto/rand"
	"encoding/hex"
	"math"
	random "math/rand/v2"
	"time"

	"github.com/headroom/headroom/hooks"
)

// A share is this pacer's part in a budget that a fleet spends together. Calls are paid from a
// lease, which the store grants up to a ceiling that the pool works out. The budget's own meter
// keeps learning all along, seeing the others as neighbours, and takes over when the store fails.
type share struct {
	budget      *budget
	key, member string
	pool        pool

	held      float64 // the unspent lease
	heldTill  seconds
	lastHeld  float64 // as the store has it
	batch     float64 // the size of the last lease asked for
	cost      float64 // of the last call
	wanted    *demand // by a call that found no lease
	fleetUsed float64 // as of the last answer
	draining  bool    // the quota may run out before an unused lease would lapse
	scarce    bool    // others may be waiting for what this member holds or knows

	epoch   string
	members int
	last    report  // the last one that the store answered
	others  float64 // the others' settled spending, as of then
	reading reading // the newest, until it is reported
	rejoin  bool    // the pool has no reading that is up to date, so the local meter decides

	stepping bool
	stalled  seconds // since when a call has been waiting on the store alone, or never
	askAt    seconds
	backoff  seconds
	timer    *time.Timer
	timerAt  seconds
	isDue    bool
}

// A report is what a step said, and when.
type report struct {
	at             seconds
	used, inFlight float64
}

const (
	leaseTime = float64(LeaseTime) / 1e9
	// leastBatch keeps the store's load low while there is quota to spare.
	leastBatch = 64
	// idleLease is how long an unused lease is kept while quota is scarce.
	idleLease = 0.1
)

// shareOut makes b a budget of the fleet, if there is one.
func (p *Pacer) shareOut(b *budget) *budget {
	if p.fleet != nil {
		b.share = &share{
			budget: b, key: hex.EncodeToString(b.digest[:]), member: rand.Text()[:12], pool: newPool(b),
			members: 1, cost: 1, stalled: never,
		}
	}
	return b
}

// shareReadyAt is the readyAt of a shared budget. It reports false if the local meter must decide.
func (p *Pacer) shareReadyAt(s *share, now seconds, d demand) (at seconds, why hooks.WaitReason, decided bool) {
	f := p.fleet
	if s.stepping && now >= s.stalled+storeTimeout {
		f.health(errStoreSlow, now)
	}
	if f.trouble != nil || s.rejoin {
		f.schedule(s)
		s.pool.alone(f.trouble != nil, now, s.members)
		return 0, "", false
	}
	s.pool.alone(false, now, s.members)
	if until := s.spentUntil(d); until > now {
		return until, hooks.WaitQuota, true
	}
	if s.held >= d.cost-tiny && (now < s.heldTill || s.plentiful(now)) {
		return now, "", true
	}
	s.wanted = &d
	f.schedule(s)
	if now < s.askAt && !s.stepping {
		return s.askAt, s.pool.reason(), true
	}
	s.stalled = min(s.stalled, now)
	return max(s.stalled+storeTimeout, now+tiny), hooks.WaitStore, true
}

// spentUntil is how long a window is empty by this pacer's own count, whatever lease it holds.
func (s *share) spentUntil(d demand) seconds {
	q := s.budget.quota()
	if q == nil || q.kind != window || !q.newest.hasReset || q.recent.lowest() >= q.cost(d) || s.pool.refills() {
		return longAgo
	}
	return min(q.cycle.reset.lo, q.probeAt(q.cost(d)))
}

// plentiful reports a fresh count so high that a lapsed lease can do no harm.
func (s *share) plentiful(now seconds) bool {
	q := s.budget.quota()
	return q != nil && !s.scarce && now < q.newest.heard+2*leaseTime && q.recent.lowest() > q.size()/4+s.held*q.price.perUnit()
}

func (s *share) spend(cost float64) { s.held, s.cost = max(0, s.held-cost), max(cost, tiny) }

// reuseSlot keeps a concurrency slot for the next call, unless that is more than a fair part.
func (s *share) reuseSlot() {
	if b := s.budget; s.held+b.inFlight+1 <= b.meter.size()/float64(s.members) && s.last.inFlight+s.lastHeld >= s.held+b.inFlight+1 {
		s.held++
	}
}

func (f *fleet) schedule(s *share) {
	if !s.isDue {
		s.isDue = true
		f.due = append(f.due, s)
	}
}

// stepAt is when the store should next hear from s, or never.
func (s *share) stepAt(now seconds, troubled bool) seconds {
	b := s.budget
	active := b.tookAt > s.last.at
	news := s.reading.fresh || s.last.used != b.spent() || s.last.inFlight > b.inFlight
	switch {
	case troubled, s.rejoin:
		if active || len(b.lanes) > 0 || news && !troubled {
			return s.askAt
		}
	case s.wanted != nil:
		return s.askAt
	case s.epoch == "" && active, active && s.batch >= 8*s.cost && s.held < s.batch/4:
		return now
	case s.scarce && news && b.calls == 0:
		return now
	case s.scarce && (news || s.held > 0):
		return s.last.at + idleLease
	case s.draining && (news || s.held > 0):
		return max(s.last.at, b.tookAt) + idleLease
	case b.holdsSlot() && (b.calls > 0 || s.last.inFlight > 0):
		return s.last.at + leaseTime/3
	}
	return never
}

// tend takes a step if one is due, and otherwise sets the timer for the next.
func (p *Pacer) tend(s *share, now seconds) {
	if s.isDue = false; s.stepping {
		return
	}
	at := s.stepAt(now, p.fleet.trouble != nil)
	if at <= now {
		at = never
		p.step(s, now)
	}
	if s.timer != nil && at != s.timerAt {
		s.timer.Stop()
		s.timer = nil
	}
	if s.timerAt = at; s.timer == nil && at < never {
		s.timer = p.after(now, at, func() {
			s.timerAt = longAgo
			if len(s.budget.lanes) == 0 {
				s.wanted = nil
			}
			p.fleet.schedule(s)
		})
	}
}

func (p *Pacer) step(s *share, now seconds) {
	b, f := s.budget, p.fleet
	if now >= s.heldTill && !s.plentiful(now) || (s.scarce || s.draining) && s.wanted == nil && now >= b.tookAt+idleLease-tiny {
		s.held = 0
	}
	said := report{at: now, used: b.spent(), inFlight: s.uncounted(now)}
	s.last.inFlight, s.lastHeld = said.inFlight, s.held
	step := Step{
		Key: s.key, Member: s.member, Epoch: s.epoch,
		Used: said.used, Known: s.last.used, InFlight: said.inFlight, Held: s.held,
	}
	if f.trouble != nil {
		// What was spent alone is in the server's counts by now. A new entry starts from here.
		s.member, s.held, s.rejoin = rand.Text()[:12], 0, true
		step.Member, step.Known, step.Held = s.member, said.used, 0
	} else {
		s.ask(&step, now, p.cfg.Reserve)
	}
	step.Note, step.NoteAge = s.pool.note(&s.reading, s.epoch, now)
	s.stepping = true
	f.errand = append(f.errand, func() {
		f.store.Step(step, func(t Tally, err error) {
			now := p.lock(time.Now())
			defer p.unlock(now)
			p.stepped(s, &said, &t, err, now)
		})
	})
}

// uncounted is what this member has sent that the server may not have counted.
func (s *share) uncounted(now seconds) float64 {
	if q := s.budget.quota(); q != nil && q.kind.steady() {
		return min(q.inFlight, max(0, q.sent.since(now-transit)))
	}
	return s.budget.inFlight
}

// ask fills in the request for a lease. Batches grow with use and shrink as the quota runs low.
func (s *share) ask(step *Step, now seconds, reserve float64) {
	b := s.budget
	d, waiting := demand{cost: s.cost, reserve: reserve}, 0
	if s.wanted != nil {
		d, waiting = *s.wanted, b.waiting.from(Low)
	} else if s.scarce || b.tookAt <= max(s.last.at, now-idleLease+tiny) {
		return
	}
	step.Least = max(d.cost-s.held, tiny)
	spare, ceiling, _ := s.pool.offer(now, demand{step.Least, d.reserve})
	if spare <= 0 {
		return
	}
	lately := (step.Used - s.last.used) / max(now-s.last.at, 0.01)
	ahead := max(0, spare-reserve*b.meter.size()*b2f(d.reserve == 0)) / float64(2*s.members)
	s.batch = max(step.Least, math.Floor(min(max(lately, leastBatch*d.cost), ahead)/d.cost)*d.cost)
	s.batch = max(s.batch, min(float64(waiting), math.Ceil(spare/d.cost/float64(s.members)))*d.cost)
	step.Want, step.Ceiling = s.batch, ceiling
}

// stepped takes in the store's answer.
func (p *Pacer) stepped(s *share, said *report, t *Tally, err error, now seconds) {
	f, wanted := p.fleet, s.wanted
	err = inTime(err, now-said.at)
	f.health(err, said.at)
	f.schedule(s)
	p.stir(s.budget)
	s.stepping, s.wanted, s.askAt = false, nil, now
	if err != nil {
		s.epoch, s.stalled, s.askAt = "", never, now+0.25+random.Float64()/2
		s.last.at = now
		return
	}
	if t.Epoch != s.epoch {
		s.held = 0
	}
	pace := (t.Used - s.fleetUsed) / max(now-s.last.at, idleLease)
	s.fleetUsed = t.Used
	s.epoch, s.members, s.last = t.Epoch, max(t.Members, 1), *said
	s.others = t.Used - t.InFlight - (said.used - said.inFlight)
	s.lastHeld += t.Granted
	s.held, s.heldTill = s.held+t.Granted, said.at+leaseTime*2/3
	if current := s.pool.update(t, said.at, now, s.rejoin); current {
		s.rejoin = false
	} else if s.rejoin || !s.reading.fresh {
		s.rejoin, s.stalled, s.askAt = true, never, now+0.05
	}

	d := demand{cost: s.cost}
	if wanted != nil {
		d = demand{max(wanted.cost-s.held, tiny), wanted.reserve}
	}
	spare, _, readyAt := s.pool.offer(now, d)
	s.scarce = spare < 16*s.cost*float64(s.members)
	s.draining = spare < 2*leaseTime*pace || spare < 4*t.Held || s.pool.brief()
	switch {
	case t.Granted > 0:
		s.stalled, s.backoff = never, 0
	case readyAt > now:
		s.stalled, s.askAt = never, s.retryAt(now, readyAt, t)
	case now-said.at < storeTimeout/4:
		s.stalled = never // another member was quicker, which is no fault of the store's
	}
}

// retryAt is when to ask again after the pool had nothing.
func (s *share) retryAt(now, readyAt seconds, t *Tally) seconds {
	others := float64(s.members - 1)
	if t.InFlight+t.Held > tiny && !s.pool.refills() || readyAt == never {
		// An answer, or a lease given back, may change things at any moment.
		longest := 0.1
		if s.budget.holdsSlot() {
			longest = 0.02 // a slot left idle is lost, where a unit of quota keeps
		}
		s.backoff = min(max(2*s.backoff, 0.004), max(longest, others/500))
		return min(readyAt+s.pool.spread(others), now+s.backoff*(0.5+random.Float64()))
	}
	// Others' readings may show a way sooner, so a long wait is looked at again on the way.
	return min(readyAt+s.pool.spread(others), now+max(1, (readyAt-now)/4))
}
