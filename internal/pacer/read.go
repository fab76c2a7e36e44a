package pacer

import (
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/parse"
)

// read settles the draws of t on reported budgets with what its response says about them. It reports
// whether one of them explains a throttle.
func (p *Pacer) read(t *Ticket, o *Outcome, now seconds) (explained bool) {
	r, a, report := t.route, t.route.account, o.Report
	a.latency.Add(now - t.sent)
	t.count.Clock = nil
	if !report.Date.IsZero() {
		if a.clock.Observe(report.Date, t.sent, now, p.queue.UnixEpoch()) {
			t.count.Clock = &a.clock
		} else if o.Success {
			return false // The Date is so old that this is a cache's copy.
		}
	}
	if report.Cached {
		return false
	}

	counted := false
	for i := range report.Limits {
		l := &report.Limits[i]
		if l.Remaining < 0 {
			t.outcome.SuggestedRate = max(t.outcome.SuggestedRate, suggestedRate(l))
			continue
		}
		t.count.Limit, t.count.NotModified, t.count.CountedBy = l, o.NotModified, max(t.sent, now-a.latency.Fixed())
		explained = p.readCount(t, now) || explained
		if !counted && a.origin.accounts > 1 {
			p.noteCount(t)
		}
		counted = true
	}
	if counted {
		a.reports, r.seen = true, true
	}
	if o.Result == limiter.Answered {
		r.uncounted, r.seen = !counted, true
	}
	if t.countedAll() {
		return explained
	}
	return p.readSilence(t, report, explained, counted, now)
}

// suggestedRate is the calls a second that a limit with no count allows, or zero.
func suggestedRate(l *parse.Limit) float64 {
	switch {
	case l.Unit != parse.Requests:
		return 0
	case l.Refill == 0 && l.Quota > 0 && l.Window > 0:
		return l.Quota / moment.Of(l.Window)
	default:
		return l.Refill
	}
}

// costMemory is the weight of the past in a route's cost, which rises at once and falls slowly.
const costMemory = 0.9

// readCount gives t.count to the budget that it describes, and reports whether it explains a throttle.
func (p *Pacer) readCount(t *Ticket, now seconds) (explains bool) {
	c, o := &t.count, &t.outcome
	c.Charged, c.Source = t.costOf(c.Unit, c.Cost)
	if c.Cost >= 0 {
		c.Charged, c.Source = c.Cost, measure.Exact
	}
	o.Count = c
	k := p.linkFor(t, now)
	b := &k.quota.Budget
	k.counted(c.Limit, now, t.route.uncounted)
	if c.Cost > 0 {
		k.cost = max(c.Cost, costMemory*k.cost+(1-costMemory)*c.Cost)
	}
	d := t.DrawOn(b)
	if d == nil {
		d = p.price(t, b, c.Cost, now)
	}
	d.Assumed, d.Counted = t.route.account.merged, true
	f := p.queue.Settle(d, o, now)
	o.Count = nil
	if f.Pause {
		p.pauseIfAsked(t, b, now)
	}
	if !b.IsPaused(now) {
		b.HeardAt = now
	}
	if t.Watch {
		s := b.Limiter.State(now)
		t.updates = append(t.updates, Update{p.queue.Snapshot(b, now), k.quota.nears(s.Remaining, s.MostSeen, p.cfg.NearAt)})
	}
	return f.Explains
}

// pauseIfAsked pauses a reported budget that refused t, if the server named a wait. Processes that have
// not met the budget yet know the route, so the fleet is told of that too.
func (p *Pacer) pauseIfAsked(t *Ticket, b *queue.Budget, now seconds) {
	until := t.outcome.RetryAt
	if until == 0 {
		return
	}
	p.queue.Pause(b, t.sent, now, until)
	b.Pause.Guess = !t.DrawOn(b).Counted // With no count, the wait may be for something else.
	if p.fleet != nil {
		p.fleet.Announce(now, until, b.Digest, t.routePause().Digest)
	}
}

// countedAll reports whether the response had a count for every quota that the call is thought to draw on.
func (t *Ticket) countedAll() bool {
	for i := range t.Draws {
		if !t.Draws[i].Counted {
			return false
		}
	}
	return len(t.Draws) == len(t.route.links) && t.remote == nil
}

// readSilence settles the draws on reported budgets that the response left out, and reports whether the
// throttle, if it is one, is now explained.
func (p *Pacer) readSilence(t *Ticket, report *parse.Report, explained, counted bool, now seconds) bool {
	o, result, tightest := &t.outcome, t.outcome.Result, float64(parse.Unknown)
	for i := range report.Limits {
		if l := &report.Limits[i]; l.Name == "" && l.Remaining >= 0 {
			tightest = l.Remaining
		}
	}
	for i := range t.route.links {
		k := &t.route.links[i]
		d := t.DrawOn(&k.quota.Budget)
		switch {
		case d != nil && d.Counted:
		case result == limiter.Answered:
			o.AtLeast = k.uncounted(t.sent, tightest, now)
			if d != nil && !d.Settled {
				p.queue.Settle(d, o, now)
			}
			o.AtLeast = 0
		case result == limiter.Throttled && d != nil && !d.Settled && !explained && k.mayExplain(o.RetryAt, now):
			f := p.queue.Settle(d, o, now)
			if f.Pause {
				p.pauseIfAsked(t, &k.quota.Budget, now)
			}
			explained = f.Explains
		}
	}
	// What is left was not charged if the call was rejected, or was wrongly thought to draw on it.
	o.Result = limiter.Withdrawn
	exempt := result == limiter.Answered && t.remote != nil && !t.hasCounted(t.remote)
	if exempt {
		t.remote.exempt(t.route)
	}
	for i := range t.Draws {
		d := &t.Draws[i]
		mistaken := d.Assumed && (counted || exempt) && !t.route.account.merged
		if !d.Settled && d.Budget.Role == queue.Reported && (result == limiter.Throttled || mistaken) {
			p.queue.Settle(d, o, now)
		}
	}
	o.Result = result
	return explained
}
