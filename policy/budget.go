package policy

import (
	"encoding/hex"
	"strings"
	"time"
	"unicode"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/parse"
)

// A budget is one quota as the server counts it: a meter that says when it can pay, our spending,
// any pause that the server asked for, and the line of calls that it holds.
type budget struct {
	meter meter
	ledger
	line

	pausedUntil seconds
	heardAt     seconds // of the last rejection or count; never for the user's own limits

	share     *share  // nil unless a fleet spends it together
	announced seconds // the end of the last pause that the fleet knows of

	label
	reported *reported // nil unless a server reports it
}

// A label is how a budget is shown.
type label struct {
	digest       digest
	id, unitName string // for showing, made when first needed
	host         string
	partition    string
	policy       string
	unit         parse.Unit
}

func (b *budget) init(m meter, l label) *budget {
	b.meter, b.label = m, l
	b.pausedUntil, b.heardAt, b.tookAt, b.soonest = longAgo, never, longAgo, never
	return b
}

// probeEvery is how often one call may test a very long wait, so that a bogus value heals.
const probeEvery = 3600

func (b *budget) readyAt(now seconds, d demand) (seconds, hooks.WaitReason) {
	at, why := b.meter.readyAt(now, d)
	return b.pausing(now, at, why)
}

// pausing adds the server's pause to the meter's word.
func (b *budget) pausing(now, at seconds, why hooks.WaitReason) (seconds, hooks.WaitReason) {
	if b.pausedUntil > now && (b.pausedUntil >= at || at == never) {
		at, why = b.pausedUntil, hooks.WaitPaused
	}
	if at > now {
		if probe := max(b.heardAt, b.tookAt) + probeEvery; at > probe+60 && at < never {
			at = probe
		}
	}
	return at, why
}

func (b *budget) forecast(now seconds, d demand, ahead int) seconds {
	if at, _ := b.readyAt(now, d); at <= now && ahead == 0 {
		return now
	}
	at := b.meter.forecast(now, d, ahead)
	if b.pausedUntil > now {
		// What the meter would have let through during the pause cannot go before it ends.
		return max(at, b.pausedUntil)
	}
	return at
}

func (b *budget) take(now seconds, cost float64) {
	b.meter.take(now, cost)
	b.open(now, cost)
	if b.share != nil {
		b.share.spend(cost)
	}
}

// pause holds every caller. The word of a call sent during a pause replaces that pause.
func (b *budget) pause(sent, now, until seconds) {
	if sent <= b.heardAt || b.heardAt == never {
		until = max(until, b.pausedUntil)
	}
	b.pausedUntil, b.heardAt, b.news = until, now, true
}

// accepted ends a pause that the hourly probe has shown to be over.
func (b *budget) accepted(sent seconds) {
	if sent >= b.heardAt+probeEvery-tiny {
		b.pausedUntil = longAgo
	}
}

// quota is b's meter if a server reports its count, or else nil.
func (b *budget) quota() *quota {
	q, _ := b.meter.(*quota)
	return q
}

func (b *budget) holdsSlot() bool { return b.unit == parse.ConcurrentRequests }

// short is enough of a digest to tell things apart in a log.
func (d *digest) short() string { return hex.EncodeToString(d[:6]) }

func (p *Pacer) snapshot(b *budget, now seconds) hooks.Budget {
	if b.id == "" {
		b.id, b.unitName = b.digest.short(), printable(string(b.unit))
	}
	s := hooks.Budget{
		ID: b.id, Host: b.host, Partition: b.partition, Policy: b.policy, Unit: b.unitName,
		Kind: b.meter.describe(), Quota: parse.Unknown, Remaining: parse.Unknown,
		InFlight: b.calls, Waiting: b.waiting.from(Low),
	}
	if size := b.meter.size(); size > 0 {
		s.Quota = size
	}
	switch m := b.meter.(type) {
	case *quota:
		if s.Remaining = max(0, m.recent.lowest()); m.newest.hasReset {
			s.Reset = p.timeOf(m.cycle.reset.hi)
		}
		if !b.reported.sizeStated {
			s.Quota = parse.Unknown
		}
	case *slots:
		s.Remaining = max(0, m.total-m.others-m.inFlight)
	case *tokenBucket:
		s.Remaining = max(0, m.credit(now))
	}
	if b.pausedUntil > now {
		s.PausedUntil = p.timeOf(b.pausedUntil)
	}
	return s
}

func (p *Pacer) timeOf(at seconds) time.Time { return p.epoch.Add(duration(at)) }

// printable makes a short copy of a server's text that is safe to show.
func printable(text string) string {
	var out strings.Builder
	for i, r := range []rune(text) {
		if i == 64 {
			break
		}
		if !unicode.IsPrint(r) {
			r = '?'
		}
		out.WriteRune(r)
	}
	return out.String()
}
