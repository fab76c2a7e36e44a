package measure

import "github.com/headroom/headroom/internal/moment"

type seconds = moment.Seconds

var never, longAgo = moment.Never, moment.LongAgo

const tiny = moment.Tiny

// A Span is a value known only to lie between two bounds.
type Span struct {
	// Lo and Hi are the least and the most that it can be.
	Lo, Hi float64
}

// Mid is the value halfway between the bounds.
func (s Span) Mid() float64 { return (s.Lo + s.Hi) / 2 }

// Width is how far apart the bounds are.
func (s Span) Width() float64 { return s.Hi - s.Lo }

// Clamp returns the value within s that is nearest to x, or s.Lo if s is empty. What runs for each count
// uses this and the functions below: they cost a fraction of min and max, which must also order NaNs.
func (s Span) Clamp(x float64) float64 {
	if x > s.Hi {
		x = s.Hi
	}
	if x < s.Lo {
		x = s.Lo
	}
	return x
}

// within returns the part of s that lies in another span. Its width is negative if there is none.
func (s Span) within(o Span) Span {
	if s.Lo < o.Lo {
		s.Lo = o.Lo
	}
	if s.Hi > o.Hi {
		s.Hi = o.Hi
	}
	return s
}

// Overlap is the length that s shares with another span.
func (s Span) Overlap(o Span) float64 { return Positive(s.within(o).Width()) }

// Positive returns x, or zero in place of a negative number.
func Positive(x float64) float64 {
	if x < 0 {
		return 0
	}
	return x
}

// Narrow keeps the tightest bounds seen. New bounds that contradict the old replace them, and it
// reports false.
func (s *Span) Narrow(to Span) bool {
	if to.Lo > s.Hi || to.Hi < s.Lo {
		*s = to
		return false
	}
	*s = s.within(to)
	return true
}

// First finds the first moment of s at which reached holds, to a millisecond, or never if it does not by the end.
func (s Span) First(reached func(seconds) bool) moment.Seconds {
	if s.Hi <= s.Lo || !reached(s.Hi) {
		return never
	}
	for s.Width() > Millisecond {
		if reached(s.Mid()) {
			s.Hi = s.Mid()
		} else {
			s.Lo = s.Mid()
		}
	}
	return s.Hi
}
