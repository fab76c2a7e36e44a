package measure

import "github.com/headroom/headroom/internal/moment"

// RecentCounts finds the lowest count among the responses that no later-sent call has superseded.
// Responses overtake each other, but the one that was counted last is among those. The entries rise
// in both fields, so the first is the lowest.
type RecentCounts []recentCount

type recentCount struct {
	heard     seconds
	remaining float64
}

// mostRecentCounts bounds the entries. Past it the last is kept for longer, which errs on the low side.
const mostRecentCounts = 16

// Add takes in what remained by the answer to a call, and drops the counts that it supersedes.
func (r *RecentCounts) Add(sent, heard seconds, remaining float64) {
	counts, superseded := *r, 0
	for superseded < len(counts) && counts[superseded].heard <= sent && counts[superseded].heard < heard {
		superseded++
	}
	if superseded == len(counts) {
		*r = append((*r)[:0], recentCount{heard, remaining})
		return
	}
	counts = counts[:copy(counts, counts[superseded:])]
	for len(counts) > 0 && counts[len(counts)-1].remaining >= remaining {
		counts = counts[:len(counts)-1]
	}
	if len(counts) < mostRecentCounts {
		counts = append(counts, recentCount{remaining: remaining})
	}
	counts[len(counts)-1].heard = heard
	*r = counts
}

// Lowest is the lowest count. There must be one.
func (r RecentCounts) Lowest() float64 { return r[0].remaining }

// LowestHeard is when the lowest count came. There must be one.
func (r RecentCounts) LowestHeard() moment.Seconds { return r[0].heard }

// Deduct allows for a call that may have been charged but brought no count back.
func (r RecentCounts) Deduct(cost float64) {
	for i := range r {
		r[i].remaining -= cost
	}
}
