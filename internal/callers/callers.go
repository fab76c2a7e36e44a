// Package callers weighs the evidence that requests which seem to have different credentials are one
// caller's. A signature that is new with each call looks so, as do a filter that is named like a key, and
// several tokens of one account. Once the evidence is there they are given one account, until that proves wrong.
package callers

import (
	"slices"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/parse"
)

// Evidence is that of one origin. The zero value has none. It is not safe for concurrent use.
type Evidence struct {
	merging Merging
	// mistakes counts the times that merging proved wrong. Each doubles the evidence that it takes.
	mistakes int

	// counts holds the last few counts that followed on from each other, of the limit that is named
	// quota, and from is the account that had the last. run is the length of the sequence.
	counts []float64
	quota  parse.Limit
	from   uint64
	run    int
	// churn weighs the answered calls whose credentials were new against those whose were not.
	churn int
	// throttled weighs the first calls of new credentials that were throttled against those that were not.
	throttled float64
	// seen holds some of the credentials that have been merged for being new.
	seen []uint64
}

// A Merging says which credentials share an account.
type Merging uint8

// The kinds of merging.
const (
	None      Merging = iota
	Newcomers         // those that have not been seen before
	Everyone
)

const (
	// runEvidence is the number of counts that must follow on from each other across credentials. Separate
	// counters do that by chance about once in a million calls.
	runEvidence = 8
	// runStep is the most calls by which one count may be below the one before, as answers overtake each other.
	runStep = 4
	// churnEvidence is the churn that shows credentials to be new with each call.
	churnEvidence = 8
	// mostChurn lets it fall below that soon after credentials begin to come again.
	mostChurn = 16
	// throttleEvidence is the number of new credentials that must then be throttled on their first call. Each
	// that is not takes back acquittal of one.
	throttleEvidence = 4
	acquittal        = 0.25
	// seenCredentials is the number of merged credentials that are recognised if they come again.
	seenCredentials = 256
	// mostMistakes keeps the evidence that is asked for from overflowing.
	mostMistakes = 20
)

// Merging returns what the evidence has shown.
func (e *Evidence) Merging() Merging { return e.merging }

// Recall reports whether a credential is known to have come before, and remembers it. It may be called
// only while newcomers are merged.
func (e *Evidence) Recall(account uint64) bool {
	slot := &e.seen[account%seenCredentials]
	known := *slot == account
	*slot = account
	return known
}

// Count takes in the first count of a response to an account's call, which was accepted and cost so much.
func (e *Evidence) Count(account uint64, l *parse.Limit, cost float64) {
	last := len(e.counts) - 1
	follows := last >= 0 && l.Name == e.quota.Name && l.Quota == e.quota.Quota && !slices.Contains(e.counts, l.Remaining) &&
		l.Remaining < e.counts[max(last-1, 0)] && l.Remaining >= e.counts[last]-runStep*max(cost, 1)
	switch {
	case !follows:
		e.counts, e.run = e.counts[:0], 0
		e.quota = parse.Limit{Name: l.Name, Quota: l.Quota}
	case account != e.from:
		e.run++
	}
	if len(e.counts) == runEvidence {
		e.counts = slices.Delete(e.counts, 0, 1)
	}
	e.counts, e.from = append(e.counts, l.Remaining), account
	if e.run >= runEvidence<<e.mistakes {
		*e = Evidence{merging: Everyone, mistakes: e.mistakes}
	}
}

// FirstAttempt takes in the result of a call's first attempt, whose credentials may be new.
func (e *Evidence) FirstAttempt(isNew bool, result limiter.Result) {
	switch {
	case e.merging != None:
	case !isNew:
		e.churn = max(e.churn-1, 0)
	case result == limiter.Answered:
		e.churn = min(e.churn+1, mostChurn)
		e.throttled = max(e.throttled-acquittal, 0)
	case result == limiter.Throttled && e.churn >= churnEvidence:
		e.throttled++
		if e.throttled >= float64(int(throttleEvidence)<<e.mistakes) {
			*e = Evidence{merging: Newcomers, mistakes: e.mistakes, seen: make([]uint64, seenCredentials)}
		}
	}
}

// Refute tells credentials apart again, since their one account has proved to stand for several callers.
func (e *Evidence) Refute() {
	if e.merging != None {
		*e = Evidence{mistakes: min(e.mistakes+1, mostMistakes)}
	}
}
