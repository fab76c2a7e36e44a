package moment

import (
	"sync/atomic"
	"time"
)

// An Instant is a reading of the monotonic clock. It is to an attempt what [time.Time] would be, at half
// the cost to read and a third of the size. The zero Instant means none.
type Instant int64

// origin is never written. It lies in the past, so that no reading is zero.
var origin = time.Now().Add(-time.Second)

// Now returns the present.
func Now() Instant { return Instant(time.Since(origin)) }

// At returns the instant of a time that [time.Now] gave.
func At(t time.Time) Instant { return Instant(t.Sub(origin)) }

// IsZero reports whether i means none.
func (i Instant) IsZero() bool { return i == 0 }

// Add returns the instant that comes d later, or a century later if that is sooner.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(min(d, century*time.Second)) }

// Sub returns how much later i is than earlier.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// wallRefresh is how long a step in the wall clock can go unnoticed. It is well under the whole
// second in which servers name their times.
const wallRefresh = 250 * time.Millisecond

// A WallClock gives the date and time of a recent instant, and seldom has to ask the system. The zero
// value is ready, and safe for concurrent use.
type WallClock struct {
	// ahead is the Unix time less the instant, in nanoseconds, as it was at the instant checked.
	ahead, checked atomic.Int64
}

// At returns the time of i.
func (c *WallClock) At(i Instant) time.Time {
	if i.Sub(Instant(c.checked.Load())).Abs() > wallRefresh {
		now := time.Now()
		c.ahead.Store(now.UnixNano() - int64(At(now)))
		c.checked.Store(int64(i))
	}
	return time.Unix(0, int64(i)+c.ahead.Load())
}
