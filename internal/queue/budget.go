package queue

import (
	"strings"
	"unicode"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/parse"
)

// A Budget is one thing that calls wait for: a limiter that says when it can pay, any pause that the
// server asked for, and the line of calls that it holds.
type Budget struct {
	Limiter limiter.Limiter
	Role    Role
	Label
	Pause Pause
	// HeardAt is when the server last spoke of the budget, or zero.
	HeardAt seconds

	// tookAt is when a call last left.
	tookAt seconds
	probes probes
	batch  *batchDetector
	line
}

// A Role says where a budget comes from.
type Role uint8

// The roles of a budget.
const (
	Paused    Role = iota // it is only ever paused
	Reported              // a server reports it
	Declared              // the user declared it
	Learned               // it is learned from failures
	SlowStart             // it waits for the first answers
	Start                 // it is the jittered start
)

// A Label is how a budget is shown.
type Label struct {
	Digest                  reqkey.Digest
	Host, Partition, Policy string
	// Unit is empty unless the budget is reported or declared.
	Unit parse.Unit
	// Caller is nil unless the budget is one caller's. Model is empty unless it is one model's.
	Caller *Caller
	Model  string

	id string // made when first needed
}

// A Caller holds the names that the user has given to the caller of some budgets.
type Caller struct{ Label, Member string }

// Child returns the label of something that belongs to what l names.
func (l Label) Child(parts ...string) Label {
	l.Digest, l.id = l.Digest.Child(parts...), ""
	return l
}

// A Pause is a wait that the server named.
type Pause struct {
	Until seconds
	// Guess reports that it may apply to fewer calls than draw on the budget.
	Guess bool
	// NoProbe reports that no call may test it.
	NoProbe bool
	// Heard is the end of the last pause that came from another process.
	Heard seconds
}

// addTo turns the hold of a budget's limiter into that of the budget, whose pause is p.
func (p *Pause) addTo(h *limiter.Hold, now seconds) {
	if p.Until <= now {
		return
	}
	guess := p.Guess && (h.Guess || h.Until <= now)
	if h.Until > p.Until && h.Until < moment.Never {
		h.Guess, h.Unsure, h.YieldsAfter = guess, false, 0
		return
	}
	*h = limiter.Hold{Until: p.Until, Reason: hooks.WaitPaused, Guess: guess}
}

// IsPaused is false for a nil budget.
func (b *Budget) IsPaused(now seconds) bool { return b != nil && b.Pause.Until > now }

// Pause holds every caller of b, on the word of a call that left at sent. If that was during a pause, the
// new one replaces it. A call that was already on its way can only lengthen it.
func (q *Queue) Pause(b *Budget, sent, now, until seconds) {
	if sent <= b.HeardAt {
		until = max(until, b.Pause.Until)
	}
	b.Pause.NoProbe = b.Pause.NoProbe && b.IsPaused(now)
	b.Pause.Until, b.HeardAt = until, now
	q.Revise(b)
}

// Revise has every call in b's line looked at again, since its waits may have grown.
func (q *Queue) Revise(b *Budget) {
	b.worsened = true
	q.Wake(b)
}

// Waiting is the number of calls in b's line.
func (b *Budget) Waiting() int { return b.waiting.total() }

// Forecast is the earliest that b could pay for a call, behind others that cost ahead in all.
func (b *Budget) Forecast(now seconds, d *limiter.Demand, ahead float64) moment.Seconds {
	return max(now, b.Limiter.Forecast(now, d, ahead), b.Pause.Until)
}

// IsBeyond reports a draw that costs more than its budget could ever pay. None is too small for one unit.
func (d *Draw) IsBeyond(now seconds) bool { return d.Cost > 1 && d.exceedsMaxCost(now) }

func (d *Draw) exceedsMaxCost(now seconds) bool {
	most := d.Budget.Limiter.State(now).MaxCost
	return most > 0 && d.Cost > most
}

// spareShare is the fraction of a quota that must be left for it to have room to spare.
const spareShare = 0.5

func (b *Budget) hasSpareRoom(now seconds) bool {
	s := b.Limiter.State(now)
	short := b.Unit != "" && s.Remaining < spareShare*max(s.Size, s.MostSeen)
	return !short && s.Alert == limiter.Calm && b.Waiting() == 0
}

// IsIdle reports that b is not paused, and has held no call since one last left in its turn.
func (b *Budget) IsIdle(now seconds) bool {
	return b.Pause.Until <= now && b.probes.heldSince == 0 && b.passedSince == 0 && !b.hasClaimants()
}

// Snapshot returns the state of b as users see it.
func (q *Queue) Snapshot(b *Budget, now seconds) hooks.Budget {
	if b.id == "" {
		b.id = b.Digest.Short()
	}
	s := b.Limiter.State(now)
	shown := hooks.Budget{
		ID: b.id, Host: b.Host, Partition: b.Partition, Model: b.Model, Policy: b.Policy, Unit: Printable(string(b.Unit)),
		Kind: s.Kind, Quota: s.Size, Remaining: s.Remaining, Refill: s.Refill, Reset: q.TimeOf(s.Reset),
		Rate: s.Rate, Concurrency: s.Concurrency, DownSince: q.TimeOf(s.DownSince),
		InFlight: s.InFlight, Waiting: b.Waiting(),
	}
	if b.Caller != nil {
		shown.Label, shown.Member = b.Caller.Label, b.Caller.Member
	}
	if b.IsPaused(now) {
		shown.PausedUntil = q.TimeOf(b.Pause.Until)
	}
	return shown
}

// longestName is the number of characters of a server's text that are shown.
const longestName = 64

// Printable makes a server's text short and safe to show.
func Printable(text string) string {
	kept := 0
	return strings.Map(func(r rune) rune {
		kept++
		switch {
		case kept > longestName:
			return -1
		case unicode.IsPrint(r):
			return r
		default:
			return '?'
		}
	}, text)
}
