package pacer

import (
	"github.com/headroom/headroom/internal/callers"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
)

// identify gives a call the origin's merged account, if its credentials are not to be told from others.
func (p *Pacer) identify(t *Ticket) {
	if len(p.merged) > 0 {
		p.merge(t)
	}
}

func (p *Pacer) merge(t *Ticket) {
	o := p.merged[t.Key.Origin]
	if o == nil || t.Key.Distinct() {
		return
	}
	if o.callers.Merging() == callers.Newcomers {
		// A credential that comes with two calls is a real one. A retry is no second call.
		a, isRetry := p.accounts[t.Key.Account], t.Place.Began > 0
		if a != nil && (a.returned || !isRetry) || o.callers.Recall(t.Key.Account) && !isRetry {
			return
		}
	}
	t.Key.Merge()
}

// noteCount takes in the first count of a response. Counts of tokens fall by steps that are not known, so
// those of two callers would pass for one's.
func (p *Pacer) noteCount(t *Ticket) {
	a, c := t.route.account, &t.count
	if t.outcome.Result == limiter.Answered && c.Source != measure.Estimated && !a.distinct && !a.merged && c.Key == "" {
		a.origin.callers.Count(a.key, c.Limit, c.Charged)
		p.followEvidence(a.origin)
	}
}

// noteCaller takes in the outcome of a call's first attempt.
func (p *Pacer) noteCaller(a *account, result limiter.Result) {
	isNew := !a.settled
	a.settled, a.returned = true, !isNew
	if !a.distinct {
		a.origin.callers.FirstAttempt(isNew, result)
		p.followEvidence(a.origin)
	}
}

func (p *Pacer) followEvidence(o *origin) {
	if o.callers.Merging() != callers.None {
		p.merged[o.key] = o
	}
}

// unmerge tells an origin's credentials apart again, if a has proved to stand for several callers.
func (p *Pacer) unmerge(a *account) {
	if a.merged {
		a.origin.callers.Refute()
		delete(p.merged, a.origin.key)
	}
}
