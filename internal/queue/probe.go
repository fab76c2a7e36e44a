package queue

import (
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
)

// probes spaces the calls that go in spite of a budget's hold. A hold that rests on a guess is tested
// before it refuses a call or keeps one for long: one call at a time, further apart as they fail.
// While most of them succeed, the guess is only losing calls, and any call that it would refuse may go.
type probes struct {
	// heldSince is when the budget began to hold calls, or zero if the last call went freely.
	heldSince seconds
	// last is when the last probe left, and gap the time from then until the next may.
	last, gap seconds
	inFlight  int
	// earned is how many may go without a gap, since those before them have succeeded.
	earned int
}

const (
	// longestGuess is the longest that a guess may hold a call untested.
	longestGuess seconds = 60
	// leastProbeGain is the least of a hold that must be left for a probe to be worth a rejection.
	leastProbeGain seconds = 6
	// leastProbeGap is the time between the first two probes. Each later gap is twice as long.
	leastProbeGap seconds = 1
	// probesEarned is the number of probes that a success earns, which keeps them going while over half
	// succeed. mostEarned bounds the rejections when they stop succeeding.
	probesEarned = 2
	mostEarned   = 16
	// staleGaps is the number of gaps with no probe after which the gap starts again from the least.
	staleGaps = 4
	// longestFact is how often one call may test a wait that the server stated, so that a bogus value heals.
	longestFact seconds = 3600
)

// WasProbe reports whether a call that has departed went in spite of the budget's hold.
func (d *Draw) WasProbe() bool { return d.probeAt > 0 }

func (d *Draw) isProbe(now seconds) bool { return d.probeAt > 0 && d.probeAt <= now }

// planProbe shortens a hold to the moment when the call may go as a probe, if there is one.
func (d *Draw) planProbe(t *Ticket, h *limiter.Hold, now seconds) {
	b := d.Budget
	if b.probes.heldSince == 0 {
		b.probes.heldSince = now
	}
	at := moment.Never
	switch {
	case b.IsPaused(now) && b.Pause.NoProbe, t.Spare:
	case (h.Guess || d.Assumed) && !t.NoWait:
		at = d.nextProbe(t, h, now)
	case b.HeardAt > 0 && h.Until < moment.Never:
		at = max(b.HeardAt, b.tookAt) + longestFact
		if at+longestGuess > h.Until {
			return
		}
	}
	if at < h.Until {
		d.probeAt, h.Until = at, at
		h.Unsure = h.Unsure || at <= min(now+longestGuess, t.Place.Deadline)
	}
	// A probe, this call or an earlier one, will soon show whether the hold is real.
	h.Unsure = h.Unsure || b.probes.inFlight > 0 && (h.Guess || d.Assumed)
}

func (d *Draw) nextProbe(t *Ticket, h *limiter.Hold, now seconds) seconds {
	b := d.Budget
	s := &b.probes
	end := h.Until
	if end < moment.Never && !h.Unsure {
		end = max(end, b.Forecast(now, &d.Demand, 0))
	}
	refused := now >= t.Place.Deadline-t.timeNeeded(b) || h.GiveUpAt > 0 && h.GiveUpAt < end ||
		end < moment.Never && (end+t.History.Usual() > t.Place.Deadline || end-now > t.MaxWait.Seconds())
	refused = refused && !t.way.isPatient()
	switch {
	case d.Doubtful && (refused || end-now > longestGuess):
		return now
	case !refused:
		at := max(s.heldSince, s.last) + max(s.gap, longestGuess)
		if at+leastProbeGain > end {
			return moment.Never // The hold is all but over by then.
		}
		return at
	case b.Role == Reported && b.Limiter.State(now).InFlight > s.inFlight:
		// A probe that overtook those calls would take the unit of one, and its success would show nothing.
		return max(s.last+s.gap, b.tookAt+measure.Transit)
	case s.earned > 0 && h.Reason != hooks.WaitConcurrency:
		return now // Beyond a limit on concurrency, a probe succeeds only at the expense of other calls.
	case h.GiveUpAt > 0:
		// Any call that leaves for a server which turns all away is a probe, so the last one counts too.
		return max(s.last+min(s.gap, h.ProbeEvery), b.tookAt+leastProbeGap)
	case h.ProbeEvery > 0:
		return max(s.last+min(s.gap, h.ProbeEvery), moment.Tiny)
	case s.inFlight > 0:
		return s.last + max(s.gap, longestGuess)
	default:
		return max(s.last+s.gap, moment.Tiny)
	}
}

// take notes a probe that leaves.
func (s *probes) take(now seconds) {
	if now-s.last > staleGaps*s.gap && s.last < s.heldSince {
		s.gap = 0
	}
	s.inFlight++
	if s.earned > 0 {
		s.earned--
		return
	}
	s.last = now
	s.gap = min(max(2*s.gap, leastProbeGap), longestFact)
}

// settle notes what came of a probe.
func (s *probes) settle(succeeded bool) {
	s.inFlight--
	if succeeded {
		s.gap, s.earned = 0, min(s.earned+probesEarned, mostEarned)
	}
}
