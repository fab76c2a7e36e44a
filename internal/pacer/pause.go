package pacer

import (
	"maps"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
)

// routePauses are the waits that the server has named for one route, where no reported quota explains
// them. Such a wait is a fact for the URL that was rejected, and for a whole account if the server says
// so. That it covers anything else is a guess, which follows the evidence.
type routePauses struct {
	// pause holds the whole route. It is nil until one is called for.
	pause *queue.Budget
	// urls holds the pauses of single URLs, and urlsEnd is when the last of them ends.
	urls    map[uint64]*pausedURL
	urlsEnd seconds
	// narrow reports that a pause has proved to be its URL's alone, so that later ones are taken to be.
	narrow bool
	// freshPauses counts the URLs that have been paused since the route's last success.
	freshPauses int
}

// A pausedURL has a lane of its own, so that its calls do not stand in the way of its siblings'.
type pausedURL struct {
	queue.Budget
	lane queue.Lane
}

const (
	// widenAfter is the number of URLs that must be paused in a row for pauses to hold the route again.
	widenAfter = 3
	// mostPausedURLs bounds the paused URLs of one route. With so many, the trouble is the route's.
	mostPausedURLs = 1024
	// urlSweepGap is the least time between two looks for URLs whose pauses are over.
	urlSweepGap seconds = 60
	// rounding is how much of a named wait may be the server's rounding up.
	rounding seconds = 1
	// briefPause is the longest wait that holds no other call once rejections are known to be noise or
	// for want of a slot. Servers that name the same wait every time name a second or two.
	briefPause seconds = 2
)

func newPause(label queue.Label) queue.Budget {
	return queue.Budget{Limiter: limiter.Open{Kind: "pause"}, Role: queue.Paused, Label: label}
}

func (t *Ticket) routePause() *queue.Budget {
	r := t.route
	if r.pause == nil {
		r.pause = new(newPause(r.account.label.Child("route", t.Key.EndpointName(), t.scope)))
		r.pause.Pause.Guess = true
	}
	return r.pause
}

func (t *Ticket) accountPause() *queue.Budget {
	a := t.route.account
	if a.pause == nil {
		a.pause = new(newPause(a.label.Child("account")))
	}
	return a.pause
}

func (t *Ticket) urlLabel() queue.Label {
	label := t.route.account.label
	label.Digest = t.Key.URLDigest(label.Digest).Child(t.scope)
	return label
}

func (t *Ticket) pausedURL() *pausedURL {
	if len(t.route.urls) == 0 {
		return nil
	}
	return t.route.urls[t.Key.URL()]
}

// pauseURL holds the calls to t's very URL, and reports false if too many URLs are paused already.
func (p *Pacer) pauseURL(t *Ticket, sent, now, until seconds) bool {
	r, u := t.route, t.pausedURL()
	if u == nil {
		if len(r.urls) == mostPausedURLs {
			p.forgetURLs(r, now)
		}
		if len(r.urls) == mostPausedURLs {
			return false
		}
		u = &pausedURL{Budget: newPause(t.urlLabel())}
		if r.urls == nil {
			r.urls = map[uint64]*pausedURL{}
		}
		r.urls[t.Key.URL()] = u
		p.serverBudgets++
	}
	r.urlsEnd = max(r.urlsEnd, until)
	p.queue.Pause(&u.Budget, sent, now, until)
	return true
}

// forgetURLs drops the pauses of URLs that are over and have no calls in line.
func (p *Pacer) forgetURLs(r *route, now seconds) {
	p.serverBudgets -= len(r.urls)
	maps.DeleteFunc(r.urls, func(_ uint64, u *pausedURL) bool { return !u.IsPaused(now) && u.lane.Len() == 0 })
	p.serverBudgets += len(r.urls)
	r.urlsEnd = max(r.urlsEnd, now+urlSweepGap)
}

// mayBePaused reports a route that has had a pause, or that another process could pause.
func (p *Pacer) mayBePaused(r *route) bool {
	return r.account.pause != nil || r.pause != nil || len(r.urls) > 0 || p.fleet != nil
}

// drawOnPauses adds the pauses that may hold t to its draws.
func (p *Pacer) drawOnPauses(t *Ticket, now seconds) {
	r := t.route
	if len(r.urls) > 0 && now > r.urlsEnd {
		p.forgetURLs(r, now)
	}
	if p.fleet != nil && p.fleet.HasPauses(now) {
		p.hearFleet(t, now)
	}
	for _, b := range [...]*queue.Budget{r.account.pause, r.pause} {
		if b != nil && (b.IsPaused(now) || b.Waiting() > 0) {
			t.AddDraw(b)
		}
	}
	if u := t.pausedURL(); u != nil && (u.IsPaused(now) || u.lane.Len() > 0) {
		t.AddDraw(&u.Budget)
		t.Lane = &u.lane
	}
}

// hearFleet applies the pauses that other processes have announced for what t draws on.
func (p *Pacer) hearFleet(t *Ticket, now seconds) {
	hear := func(b *queue.Budget) {
		if until := p.fleet.PausedUntil(b.Digest, now); until > b.Pause.Heard {
			b.Pause.Heard = until
			p.queue.Pause(b, 0, now, until)
		}
	}
	for i := range t.Draws {
		hear(t.Draws[i].Budget)
	}
	hear(t.accountPause())
	if !t.route.narrow {
		hear(t.routePause())
	}
	if until := p.fleet.PausedUntil(t.urlLabel().Digest, now); until > 0 && t.pausedURL() == nil {
		p.pauseURL(t, 0, now, until)
	}
}

// isURLsOwn counts a rejection that names a wait, and reports whether it is taken to be about its URL alone.
func (t *Ticket) isURLsOwn() bool {
	r := t.route
	if t.pausedURL() == nil {
		r.freshPauses++
	}
	r.narrow = r.narrow && r.freshPauses < widenAfter
	return r.narrow
}

// obey applies a wait that the server named for a rejection which no reported quota explains. wide
// reports that the rejection is likely to be about more than its URL, and urlsOwn that it is about that alone.
func (p *Pacer) obey(t *Ticket, o *Outcome, wide, urlsOwn bool, now, until seconds) {
	r, report := t.route, o.Report
	wide = wide || report.Global || report.NoProbe
	if !wide && !urlsOwn && until-now <= briefPause {
		return
	}
	var paused []*queue.Budget
	if p.pauseURL(t, t.sent, now, until) {
		p.announce(now, until, &t.pausedURL().Budget)
	} else {
		wide = true
	}
	if wide {
		paused = append(paused, t.routePause())
	}
	if report.Global || wide && r.account.partitioned {
		b := t.accountPause()
		b.Pause.Guess = !report.Global && (b.Pause.Guess || !b.IsPaused(now))
		paused = append(paused, b)
	}
	for _, b := range paused {
		p.queue.Pause(b, t.sent, now, until)
		b.Pause.NoProbe = b.Pause.NoProbe || report.Global || report.NoProbe
		p.announce(now, until, b)
	}
	p.shrink(now)
}

// announce tells the fleet, if there is one, that b is paused.
func (p *Pacer) announce(now, until seconds, b *queue.Budget) {
	if p.fleet != nil {
		p.fleet.Announce(now, until, b.Digest)
	}
}

// endTestedPauses ends the pauses that t, which succeeded, was sent into. It reports whether that shows
// a pause to have been its URL's alone.
func (p *Pacer) endTestedPauses(t *Ticket) (narrowed bool) {
	for i := range t.Draws {
		d := &t.Draws[i]
		if !d.WasProbe() {
			continue
		}
		if d.Assumed {
			p.unmerge(t.route.account)
			continue
		}
		b := d.Budget
		if b.Pause.Until <= t.sent || b.HeardAt > t.sent {
			continue
		}
		if b == t.route.pause && t.pausedURL() == nil && t.sent < b.Pause.Until-rounding {
			t.route.narrow, narrowed = true, true
		}
		b.Pause.Until = 0
		p.queue.Wake(b)
	}
	return narrowed
}
