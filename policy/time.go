package policy

import (
	"math"
	"time"
)

// seconds is a length of time, or a moment counted from the pacer's start. The model is all rates
// and ratios, which floats carry without overflow.
type seconds = float64

var (
	never   = math.Inf(1)
	longAgo = math.Inf(-1)
)

// tiny absorbs rounding when counts or moments are compared.
const tiny = 1e-6

func inSeconds(d time.Duration) seconds { return float64(d) / 1e9 }

// duration rounds up, so that a timer never fires before the moment it stands for.
func duration(s seconds) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(math.Ceil(min(max(s, 0), century) * 1e9))
}

// A span is a value known only to lie between two bounds.
type span struct{ lo, hi float64 }

var anyRate = span{0, never}

func (s span) mid() float64   { return (s.lo + s.hi) / 2 }
func (s span) width() float64 { return s.hi - s.lo }

// narrow keeps the tightest bounds seen. New bounds that contradict the old replace them, and it
// reports false.
func (s *span) narrow(to span) bool {
	if to.lo > s.hi || to.hi < s.lo {
		*s = to
		return false
	}
	s.lo, s.hi = max(s.lo, to.lo), min(s.hi, to.hi)
	return true
}

// latency summarises how long answers take.
type latency struct {
	usual, least seconds
	samples      int
}

func (l *latency) add(d seconds) {
	if l.samples == 0 || d < l.least {
		l.least = d
	}
	const memory = 16
	if l.samples == memory {
		l.usual += (d - l.usual) / memory
		return
	}
	l.samples++
	l.usual += (d - l.usual) / float64(l.samples)
}

// fixed is the part of a round trip that every call is sure to spend. It cancels out when one
// call is timed from another, since the second takes as long to arrive as the first did.
func (l *latency) fixed() seconds {
	if l.samples < 4 || l.least < 0.015 {
		return 0
	}
	// Early samples run high while connections are cold, and a few milliseconds are not worth the risk.
	return min(max(0, 2*l.least-l.usual-0.015), 0.5)
}

// patience is how long to wait for a probe's answer before sending another.
func (l *latency) patience() seconds { return max(1, 3*l.usual) }

// backoff is the wait after a number of rejections in a row that named no useful time.
func backoff(rejections int) seconds {
	return min(30, math.Exp2(float64(max(0, rejections-1))))
}

// b2f lets a condition switch a term of a formula on or off.
func b2f(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// bisect finds the first moment at which reached holds, or never if it does not by the end.
func bisect(from, to seconds, reached func(seconds) bool) seconds {
	if to <= from || !reached(to) {
		return never
	}
	for to-from > 0.001 {
		if mid := (from + to) / 2; reached(mid) {
			to = mid
		} else {
			from = mid
		}
	}
	return to
}
