package retry

import (
	"math"
	"time"
)

const (
	// leastPause keeps a throttle that names no time from becoming a hot loop.
	leastPause = time.Second
	// mostSpread bounds the jitter on top of a time that the server named.
	mostSpread = 5 * time.Second
	// longestPause bounds the doubling of a vendor's pause. From a minute, that is four doublings.
	longestPause = 16 * time.Minute
)

// Delay returns how long to wait after an attempt of the given class, and the least part of that,
// which the server is owed and which must never be shortened.
//
// Retry-After beats everything else, and gets up to a tenth on top, at most 5 s, so that clients do
// not return together. Without it the backoff decides, except that a throttle waits at least until
// the reset of a spent quota, or else the pause that the vendor documents, and never under a second.
// That pause doubles each time for a vendor that punishes early calls, up to 16 minutes.
func Delay(backoff Backoff, a Attempt, class Class) (delay, least time.Duration) {
	if asked := a.Report.RetryAfter; asked > 0 {
		return spread(asked), asked
	}
	if class == Throttled {
		least = max(leastPause, pause(a))
	}
	return max(backoff(a), spread(least)), least
}

// pause is the wait that a throttle without Retry-After implies.
func pause(a Attempt) time.Duration {
	reset := time.Duration(-1)
	for _, limit := range a.Report.Limits {
		if limit.Remaining == 0 {
			reset = max(reset, limit.Reset)
		}
	}
	switch {
	case reset < 0 && a.Report.NoProbe && a.Report.DefaultPause > 0:
		return max(a.Report.DefaultPause, 2*min(a.Previous, longestPause/2))
	case reset < 0:
		return a.Report.DefaultPause
	case a.Paced:
		return 0 // A reset may be the time until a bucket is full, and the pacer knows when it is.
	default:
		return reset
	}
}

// spreadDivisor makes callers that were told the same wait come back over a tenth of it, and not all at once.
const spreadDivisor = 10

func spread(d time.Duration) time.Duration {
	return d + between(0, min(d/spreadDivisor, mostSpread, math.MaxInt64-d))
}
