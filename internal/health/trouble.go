package health

import (
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/adaptive"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
)

// A Trouble is an adaptive limiter's budget, and the routes that it is about.
type Trouble struct {
	Budget queue.Budget
	// adaptive is the budget's limiter.
	adaptive *adaptive.Limiter

	alert  limiter.Alert
	health hooks.Health
	// episode changes when the trouble is over, which frees its routes.
	episode int
	// signals and successes count those of all its routes.
	signals, successes int
	// blockedAt is when its breaker last opened.
	blockedAt seconds
	// namedUntil is the end of the last wait that was named to one of its routes, which is namedTo.
	namedUntil seconds
	namedTo    *Route

	// pattern covers the routes that have failed. failed counts those, and failedHealthy the ones among
	// them that had been answered before.
	pattern               reqkey.Pattern
	failed, failedHealthy int
	urls                  failedURLs
}

// A Route is one route's standing with one watch. Set its exported fields before it is used.
type Route struct {
	Pattern *reqkey.Pattern
	History *limiter.History

	trouble *Trouble
	episode int
	// accused reports that the route itself has failed in that episode.
	accused bool
	// streak counts its failures in a row.
	streak int
	// successes counts its successes since it last failed. The trouble had then had so many signals, and so
	// many successes in all.
	successes, signals, allSuccesses int
	// cleared is the trouble that the route has proved to be no part of, in the episode clearedIn.
	cleared   *Trouble
	clearedIn int
}

const (
	// A trouble takes in routes that have never been answered once freshEvidence routes have failed, and
	// healthy ones once healthyEvidence have, as long as they fit the pattern of the failures. To block
	// healthy routes, and not only limit them, those that failed must have been healthy too.
	freshEvidence   = 2
	healthyEvidence = 4
	// A route is cleared once it would have caused clearingSignals signals, had it caused its share of them.
	// Chance does that one time in 400.
	clearingSignals = 6
)

func (t *Trouble) isActive() bool { return t.alert >= limiter.Limiting }

func (t *Trouble) covers(r *Route) bool {
	enough := t.failedHealthy >= healthyEvidence || t.failed >= freshEvidence && !r.History.Answered() ||
		t.failed >= healthyEvidence && t.alert == limiter.Limiting
	return enough && t.pattern.Contains(*r.Pattern)
}

// accuse notes that a call of a route has failed, with a response or without.
func (t *Trouble) accuse(r *Route, key *reqkey.Key, responded bool) {
	t.urls.add(key, responded)
	if !r.belongsTo(t) || !r.accused {
		if t.failed == 0 {
			t.pattern = *r.Pattern
		}
		t.pattern = t.pattern.Widen(*r.Pattern)
		t.failed++
		if r.History.Answered() {
			t.failedHealthy++
		}
	}
	r.join(t)
	r.accused = true
}

// end frees the routes of the trouble.
func (t *Trouble) end() {
	t.episode++
	t.failed, t.failedHealthy = 0, 0
	t.urls = failedURLs{}
	t.namedUntil, t.namedTo = 0, nil
}

// Health returns the state of the trouble's routes, as of the last [Trouble.CheckHealth].
func (t *Trouble) Health() hooks.Health { return t.health }

// CheckHealth brings the health up to date, and reports whether it changed.
func (t *Trouble) CheckHealth(now seconds) (changed bool) {
	was := t.health
	t.health = hooks.Healthy
	if t.isActive() {
		switch s := t.Budget.Limiter.State(now); {
		case s.DownSince > 0:
			t.health = hooks.Down
		case s.Rate > 0 || s.Concurrency > 0:
			t.health = hooks.Limited
		}
	}
	return t.health != was
}

// HeldBy returns the trouble that is holding the route's calls back, or nil.
func (r *Route) HeldBy() *Trouble {
	if t := r.trouble; t != nil && t.isActive() && r.belongsTo(t) {
		return t
	}
	return nil
}

func (r *Route) belongsTo(t *Trouble) bool { return r.trouble == t && r.episode == t.episode }

func (r *Route) isClearOf(t *Trouble) bool { return r.cleared == t && r.clearedIn == t.episode }

func (r *Route) join(t *Trouble) {
	r.trouble, r.episode, r.accused = t, t.episode, false
	r.successes, r.signals, r.allSuccesses = 0, t.signals, t.successes
}

func (r *Route) succeeded() {
	r.streak = 0
	t := r.HeldBy()
	if t == nil {
		return
	}
	r.successes++
	t.successes++
	if (t.signals-r.signals)*r.successes >= clearingSignals*(t.successes-r.allSuccesses) {
		r.cleared, r.clearedIn, r.trouble = t, t.episode, nil
	}
}
