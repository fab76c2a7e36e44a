// Package moment is time as the pacer's models count it: seconds since the pacer's start, as floats.
// The models are all rates and ratios, which floats carry without overflow.
package moment

import (
	"math"
	"time"
)

// Seconds is a length of time, or a moment counted from the pacer's start. Every moment of the
// pacer's life is positive, which leaves zero free to mean none.
type Seconds = float64

// The two ends of time. They are never written.
var (
	Never   = math.Inf(1)
	LongAgo = math.Inf(-1)
)

// Tiny absorbs rounding when moments or counts are compared.
const Tiny = 1e-6

// century, in seconds, is longer than any wait, and leaves a [time.Duration] room to be added to.
const century = 100 * 365 * 24 * 3600

// Of converts a duration to seconds.
func Of(d time.Duration) Seconds { return float64(d) / float64(time.Second) }

// Duration converts seconds to a duration between zero and a century. It rounds up, so that a timer
// never fires before the moment that it stands for.
func Duration(s Seconds) time.Duration {
	return time.Duration(math.Ceil(min(max(s, 0), century) * float64(time.Second)))
}
