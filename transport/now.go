package transport

import (
	"sync/atomic"
	"time"
)

// wallRefresh is how long a step in the wall clock can go unnoticed.
const wallRefresh = 250 * time.Millisecond

// A quickTime is [time.Now] at half the cost. That reads both the wall clock and the monotonic one,
// and was the largest part of what a call costs; this mostly reads the second alone. The zero value
// is ready, and safe for concurrent use.
type quickTime struct {
	base atomic.Pointer[time.Time]
}

func (q *quickTime) now() time.Time {
	if base := q.base.Load(); base != nil {
		if since := time.Since(*base); since >= 0 && since < wallRefresh {
			return base.Add(since)
		}
	}
	now := time.Now()
	q.base.Store(&now)
	return now
}
