package main

import "time"

// A kind is a way of counting, as far as it matters to a caller.
type kind int

const (
	// window gives the whole quota back one period after it was spent: a fixed window, or a sliding log.
	window kind = iota
	// counter is a sliding-window counter, whose first period begins with the job.
	counter
	// bucket holds a burst, and refills evenly.
	bucket
)

// A limit is what a server allows.
type limit struct {
	kind   kind
	quota  int
	period time.Duration
	// burst is the most that can be spent at once: a bucket's size, and otherwise the quota.
	burst int
}

// earning is how long n calls take at the sustained rate.
func (l limit) earning(n int) time.Duration {
	return l.period * time.Duration(n) / time.Duration(l.quota)
}

// earliest is the soonest after the first call that the i'th, counting from 0, can be accepted.
func (l limit) earliest(i int) time.Duration {
	switch {
	case i < l.burst:
		return 0
	case l.kind == window:
		return time.Duration(i/l.quota) * l.period
	case l.kind == counter:
		// Nothing fades until the first period is over.
		return l.period + l.earning(i+1-l.quota)
	default:
		return l.earning(i + 1 - l.burst)
	}
}

// best is the time that a caller who knew everything would take over a job.
func (l limit) best(calls, workers int, latency time.Duration) time.Duration {
	ends := make([]time.Duration, calls)
	for i := range ends {
		start := l.earliest(i)
		if i >= workers {
			start = max(start, ends[i-workers])
		}
		ends[i] = start + latency
	}
	return ends[calls-1]
}
