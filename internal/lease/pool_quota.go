package lease

import (
	"encoding/json"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/estimate"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/policy"
)

const (
	// farStore is the round trip, in seconds, beyond which leases of a reported quota cost more than they
	// save. The server's counts are then fresher than the store's totals, and show the others as neighbours.
	farStore seconds = 0.03
	// freshNote is the age up to which a note is believed after an outage. An older one may be from
	// before it, and the totals leave out what was spent meanwhile.
	freshNote = time.Second
	// tightPeriods is for how many periods a low count is remembered: the rest of its window, and the next.
	tightPeriods = 2
)

// A quotaPool is a quota that the server reports. Members pass each other their newest counts as
// notes, from which each runs a second estimate on the fleet's totals.
type quotaPool struct {
	*limiter.Quota
	*standing

	// relay is that estimate. It is nil until a note has been read.
	relay *estimate.Relay
	// lastNote is the last one read. hasNote reports that the store has one, readable or not.
	lastNote string
	hasNote  bool
	// newest is what was known of the fleet when the call left that brought the newest count.
	newest limiter.Claim
	// tightUntil is tightPeriods after the last note with a low count.
	tightUntil seconds
}

// Take implements [limiter.Limiter].
func (p *quotaPool) Take(now seconds, c *limiter.Claim) {
	p.Quota.Take(now, c)
	c.SettledElsewhere, c.Epoch = p.settledElsewhere, p.epoch
}

// Settle implements [limiter.Limiter].
func (p *quotaPool) Settle(now seconds, c *limiter.Claim, o *limiter.Outcome) limiter.Finding {
	finding := p.Quota.Settle(now, c, o)
	if sent, heard := p.Estimate().NewestAt(); sent == o.Sent && heard == now {
		p.newest, p.hasNews = limiter.Claim{SettledElsewhere: c.SettledElsewhere, Epoch: c.Epoch}, true
	}
	p.harmlessUntil = 0
	if _, heard := p.Estimate().NewestAt(); p.supply != scarce && p.Estimate().Plentiful(p.held) {
		p.harmlessUntil = heard + lapseHorizon
	}
	return finding
}

// checkLeased believes this member's own count of an empty window over a lease.
func (p *quotaPool) checkLeased(now seconds, d *limiter.Demand) limiter.Hold {
	if p.relay != nil && p.relay.Steady() {
		return limiter.Hold{}
	}
	return limiter.Hold{Until: p.Estimate().EmptyUntil(demand{Cost: d.Cost, Reserve: d.Reserve}), Reason: hooks.WaitQuota}
}

func (p *quotaPool) prepare(now seconds, step *policy.Step) {
	step.InFlight = p.Estimate().Uncounted(now)
	if !p.hasNews || p.epoch == "" {
		return
	}
	p.hasNews = false
	n := note(p.Estimate().Reading(p.relay))
	switch {
	case p.newest.Epoch == p.epoch:
		n.Included += p.newest.SettledElsewhere
	case p.hasNote:
		return
	default:
		// The call left before this record was heard from, so nobody knows how much of the fleet's
		// spending its count includes. That is still better than no note.
		n.Included = 0
	}
	text, _ := json.Marshal(n) // It fails only for a figure that is not finite, and then there is no note.
	sent, _ := p.Estimate().NewestAt()
	step.Note, step.NoteAge = string(text), moment.Duration(now-sent)
}

func (p *quotaPool) follow(now seconds, a *answer) {
	if a.afresh {
		p.relay, p.lastNote = nil, ""
	}
	p.hasNote = a.Note != ""
	if p.relay != nil {
		p.relay.Follow(now, p.totals)
	}
	if !a.afterOutage || a.NoteAge <= freshNote {
		p.read(now, a)
	}
	if p.relay != nil {
		p.relay.Rebase(now, a.Members)
	}
}

// read takes in the store's note, if that is new and makes sense.
func (p *quotaPool) read(now seconds, a *answer) {
	if a.Note == p.lastNote {
		return
	}
	reading, ok := parseNote(a.Note)
	if !ok {
		return
	}
	p.lastNote = a.Note
	if p.relay == nil {
		p.relay = estimate.NewRelay(p.Estimate(), p.totals)
	}
	p.relay.Hear(p.Estimate(), &reading, now, now-a.NoteAge.Seconds(), now-a.asked, a.NoteTotal)
	if reading.Remaining < scarceCalls*reading.Cost*float64(p.members) {
		p.tightUntil = now + tightPeriods*p.relay.Period()
	}
}

func (p *quotaPool) offer(now seconds, d demand) offer {
	if p.relay == nil || p.fleet.trips.least > farStore {
		return offer{}
	}
	o := offer{known: true, readyAt: p.relay.ReadyAt(now, d), size: p.relay.Size()}
	if p.relay.Steady() {
		o.rate = max(p.relay.Rate(), tiny)
	} else {
		// A small window may well end before an unused lease of it has lapsed.
		brief := p.relay.Period() < lapseHorizon && o.size < scarceCalls*leastBatch
		// One that follows a spent window looks ample only because the fleet has been waiting for it. If a
		// lease of it lapsed, what was spent from that lease would be leased again.
		o.tight = brief || now < p.tightUntil
	}
	if o.readyAt > now {
		return o
	}
	return o.withSpare(p.relay.Spare(now, d, p.leased), d.Cost, p.totals.Spent())
}
