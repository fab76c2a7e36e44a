package limiter

import (
	"math"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/estimate"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
)

// Slots is a limit on calls in progress. A call holds its slot until its response's body ends.
type Slots struct {
	ledger    measure.Ledger
	total     float64
	others    float64 // taken by other callers, at the last count
	countedAt seconds
	refusals  int     // in a row
	parts     float64 // how many processes split the limit
	latency   measure.Latency
}

// NewSlots returns a limit of total calls in progress. With zero, the server's counts give the total.
func NewSlots(total float64) *Slots {
	return &Slots{ledger: measure.NewLedger(), total: total, parts: 1}
}

// Ledger returns the calls that have taken a slot.
func (s *Slots) Ledger() measure.Ledger { return s.ledger }

// Total is the number of slots.
func (s *Slots) Total() float64 { return s.total }

// Resize changes the number of slots. The calls in progress keep theirs.
func (s *Slots) Resize(total float64) { s.total = total }

// Split keeps s to one of so many equal parts of the limit.
func (s *Slots) Split(parts float64) { s.parts = parts }

// usable is how many slots a call may find us holding. It is never less than one, since only a call
// can show that others have finished.
func (s *Slots) usable(d *Demand, others float64) float64 {
	return max(1, (s.total-others-math.Floor(d.Reserve*s.total))/s.parts)
}

// Check implements [Limiter].
func (s *Slots) Check(now seconds, d *Demand) Hold {
	needed := s.ledger.InFlight + 1 - moment.Tiny
	switch {
	case needed <= s.usable(d, s.others):
		return Hold{}
	case needed > s.usable(d, 0):
		return Hold{Until: moment.Never, Reason: hooks.WaitConcurrency}
	}
	// That others still hold their slots is a guess, and our own calls may last for hours. So when no
	// count has come for a while, one call goes to fetch one.
	probe := max(s.countedAt, s.ledger.TookAt) + max(s.latency.Patience(), estimate.Backoff(s.refusals))
	if probe <= now {
		return Hold{}
	}
	return Hold{Until: probe, Reason: hooks.WaitConcurrency, Guess: true, Unsure: true}
}

// Forecast implements [Limiter].
func (s *Slots) Forecast(now seconds, d *Demand, ahead float64) moment.Seconds {
	return now + math.Floor(ahead/s.usable(d, s.others))*s.latency.Usual()
}

// Take implements [Limiter].
func (s *Slots) Take(now seconds, c *Claim) {
	c.Taken, c.SettledBefore = true, s.ledger.Settled
	s.ledger.Open(now, 1)
}

// Settle implements [Limiter].
func (s *Slots) Settle(now seconds, c *Claim, o *Outcome) Finding {
	var finding Finding
	if o.Count != nil && o.Result != BodyEnded {
		if !c.Taken {
			s.Take(now, c)
		}
		refused := o.Result == Throttled && o.Count.Remaining < 1
		finding.Explains, finding.Pause = refused, refused
		s.observe(now, c, o, refused)
	}
	switch {
	case !c.Taken:
	case o.Result == BodyEnded:
		s.ledger.Close(1, 1)
	case o.Responded:
		finding.KeptForBody = true
	case o.mayBeCharged():
		s.ledger.Close(1, 1)
	default:
		s.ledger.Close(1, 0)
	}
	return finding
}

// observe works out from a count how many slots other callers hold.
func (s *Slots) observe(now seconds, c *Claim, o *Outcome, refused bool) {
	s.latency.Add(now - o.Sent)
	own := 1.0
	if o.Result == Throttled {
		own = 0
	}
	s.total = max(s.total, o.Count.Remaining+own)
	if o.Count.Quota > 0 {
		s.total = o.Count.Quota
	}
	// Any call of ours that was in progress at some time during this one may be in the count.
	ours := s.ledger.Spent() - c.SettledBefore - 1 + own
	s.others = max(0, s.total-o.Count.Remaining-ours)
	s.countedAt = now
	if !refused {
		s.refusals = 0
		return
	}
	s.others = max(s.others, s.total-s.ledger.InFlight)
	s.refusals++
}

// Compare implements [Limiter]. Counts of slots leap about, so any could be this limit's.
func (s *Slots) Compare(seconds, *Claim, *Outcome) Match { return Likely }

// State implements [Limiter].
func (s *Slots) State(seconds) State {
	state := State{
		Kind: "concurrency", Size: parse.Unknown, Remaining: max(0, s.total-s.others-s.ledger.InFlight),
		MostSeen: s.total, ResetDue: moment.LongAgo, InFlight: s.ledger.Calls,
	}
	if s.total > 0 {
		state.Size = s.total
	}
	return state
}
