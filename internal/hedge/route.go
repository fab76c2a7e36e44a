// Package hedge decides when a call has outlasted its route's usual tail, and whether the route can
// afford a second attempt at it. It has no clock and sends nothing.
package hedge

import (
	"slices"
	"sync"
	"time"
)

const (
	// callsPerHedge is how many answered calls pay for one hedge, which holds the added load to 5%.
	callsPerHedge = 20
	// mostSaved is how many hedges a route can save up. Slow calls come in clusters, so with few
	// saved many would be missed, and with many a server that slows down would be hit by a burst.
	mostSaved = 15

	// window is how many of the latest calls make up a route's usual latency. Its slowest
	// twentieth is 25 calls: enough to give a steady tail, and soon replaced when latency rises.
	window = 500
	// A call is hedged past slowPercentile of latency, which is as many as the allowance pays for.
	slowPercentile = 95
	// outlierFactor bounds the delay, as a multiple of usualPercentile. Where over 5% of calls
	// stall, the 95th percentile is itself a stall, and waiting for it would save none of them.
	outlierFactor   = 2
	usualPercentile = 90
	// margin is added to the delay, so that a call which takes just the usual time is not hedged.
	// It is about what a timer can be late by.
	margin = time.Millisecond
)

// A Route holds one route's recent latencies and its allowance of hedges. The zero value has
// neither. It is safe for concurrent use.
type Route struct {
	mu sync.Mutex
	// recent is a ring, whose oldest entry is at index oldest once it is full. sorted has the same entries.
	recent, sorted []time.Duration
	oldest         int
	// credit is counted in answered calls.
	credit int
}

// Delay returns how long an attempt may be in flight before it is worth hedging: the 95th
// percentile of latency. It reports false until there are enough calls to have one.
func (r *Route) Delay() (time.Duration, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sorted) < callsPerHedge {
		return 0, false
	}
	tail := min(r.percentileLocked(slowPercentile), outlierFactor*r.percentileLocked(usualPercentile))
	return tail + margin, true
}

func (r *Route) percentileLocked(percent int) time.Duration {
	return r.sorted[(len(r.sorted)-1)*percent/100]
}

// Answered records a call whose first attempt took so long, or would have taken at least that.
func (r *Route) Answered(latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.earnLocked(1)
	if len(r.recent) < window {
		r.recent = append(r.recent, latency)
	} else {
		at, _ := slices.BinarySearch(r.sorted, r.recent[r.oldest])
		r.sorted = slices.Delete(r.sorted, at, at+1)
		r.recent[r.oldest] = latency
		r.oldest = (r.oldest + 1) % window
	}
	at, _ := slices.BinarySearch(r.sorted, latency)
	r.sorted = slices.Insert(r.sorted, at, latency)
}

// Failed records a call that was throttled, failed or timed out. It costs a hedge, since its retry
// is added load too, so a route that fails over 5% of its calls gets none.
func (r *Route) Failed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.credit = max(r.credit-callsPerHedge, 0)
}

// Take spends one hedge of the allowance, and reports whether there was one.
func (r *Route) Take() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.credit < callsPerHedge {
		return false
	}
	r.credit -= callsPerHedge
	return true
}

// Refund gives back a hedge that was taken and not sent.
func (r *Route) Refund() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.earnLocked(callsPerHedge)
}

func (r *Route) earnLocked(calls int) {
	r.credit = min(r.credit+calls, mostSaved*callsPerHedge)
}
