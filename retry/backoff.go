package retry

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// A Backoff returns the delay after a failed attempt. It is called concurrently for different
// calls. It is not asked when the server names a time in Retry-After, and cannot shorten the pause
// after a throttle: see [Delay].
type Backoff func(Attempt) time.Duration

// FullJitter returns a delay anywhere between zero and a ceiling, which starts at base and doubles
// with each attempt up to limit. It spreads clients best, and is the default, with 1 s and 30 s.
// It panics unless 0 < base <= limit.
func FullJitter(base, limit time.Duration) Backoff {
	checkRange("FullJitter", base, limit)
	return func(a Attempt) time.Duration {
		return between(0, ceiling(base, limit, a.Number))
	}
}

// EqualJitter is like [FullJitter], but always waits at least half of the ceiling.
// It panics unless 0 < base <= limit.
func EqualJitter(base, limit time.Duration) Backoff {
	checkRange("EqualJitter", base, limit)
	return func(a Attempt) time.Duration {
		top := ceiling(base, limit, a.Number)
		return between(top/2, top)
	}
}

// DecorrelatedJitter returns a delay between base and three times the previous one, up to limit.
// It panics unless 0 < base <= limit.
func DecorrelatedJitter(base, limit time.Duration) Backoff {
	checkRange("DecorrelatedJitter", base, limit)
	return func(a Attempt) time.Duration {
		if previous := max(a.Previous, base); previous <= limit/3 {
			return between(base, 3*previous)
		}
		return between(base, limit)
	}
}

func checkRange(name string, base, limit time.Duration) {
	if base <= 0 || limit < base {
		panic(fmt.Sprintf("retry: %s(%v, %v): the base must be positive and no more than the limit", name, base, limit))
	}
}

// ceiling is base doubled for each attempt after the first, compared before shifting so that it
// cannot overflow.
func ceiling(base, limit time.Duration, attempt int) time.Duration {
	if doublings := max(attempt, 1) - 1; base <= limit>>doublings {
		return base << doublings
	}
	return limit
}

// between returns a random duration above low and up to high, or high if there is none.
func between(low, high time.Duration) time.Duration {
	if high <= low {
		return high
	}
	return high - rand.N(high-low) //nolint:gosec // Jitter needs no secrecy.
}
