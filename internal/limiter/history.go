package limiter

import (
	"math"

	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
)

// A History sums up the calls that a route or a server has answered. The zero History has none.
type History struct {
	latency measure.Latency
	// deviation is the mean distance from the usual latency, and best the lowest that the usual has been.
	deviation, best seconds
	// lastSent is when the latest of the calls left, and lastTook is its latency.
	lastSent, lastTook seconds
}

const (
	// tailDeviations is the number of mean deviations above the usual latency within which nearly all
	// answers come.
	tailDeviations = 3
	// firstDeviation is the deviation that is assumed of a first answer, as a fraction of its latency. Without
	// it, a call that was held until the last moment would be too late every other time.
	firstDeviation = 0.2
	// lateFactor is how many times its best usual latency a call must have waited, for its timeout to be
	// the server's doing and not that of too short a deadline.
	lateFactor = 1.5
	// overtakingShare is the part of that wait within which a later call's answer shows the server not to be slow.
	overtakingShare = 0.5
)

// Add takes in a call that was answered.
func (h *History) Add(sent, now seconds) {
	h.latency.Add(now - sent)
	usual := h.latency.Usual()
	h.deviation = h.latency.Fade(h.deviation, math.Abs(now-sent-usual))
	if !h.Answered() {
		h.best, h.deviation = usual, firstDeviation*usual
	} else if usual < h.best {
		h.best = usual
	}
	if sent >= h.lastSent {
		h.lastSent, h.lastTook = sent, now-sent
	}
}

// Answered reports whether any call has been answered.
func (h *History) Answered() bool { return h.lastSent > 0 }

// AnsweredSince reports whether a call that left after a moment has been answered.
func (h *History) AnsweredSince(at seconds) bool { return h.lastSent > at }

// Usual is the usual latency.
func (h *History) Usual() moment.Seconds { return h.latency.Usual() }

// Tail is the latency of a slow answer.
func (h *History) Tail() moment.Seconds { return h.Usual() + tailDeviations*h.deviation }

// IsOverdue reports whether a call that is still unanswered shows the server to be slow for everyone: it
// has waited well past the usual time, and was not overtaken by a later, much quicker call.
func (h *History) IsOverdue(sent, now seconds) bool {
	waited := now - sent
	overtaken := h.lastSent >= sent && h.lastTook < overtakingShare*waited
	return h.Answered() && waited > lateFactor*h.best && !overtaken
}
