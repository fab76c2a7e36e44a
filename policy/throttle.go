package policy

import (
	"math"

	"github.com/headroom/headroom/hooks"
)

// A throttle is the meter of a limit that shows only through rejections. What got through between
// two of them, over the time between, is a rate that the server has proved it allows, whatever its
// algorithm. The throttle spaces calls at that rate and then speeds up, slowly if the measurement
// was long and quickly if it was short, until it is rejected again or no longer holds anything back.
type throttle struct {
	*ledger
	*lookout

	rate     float64 // calls a second; zero when not pacing
	patience float64 // the successes that double the rate
	next     seconds

	signalAt   seconds // calls sent before this were part of the same burst of rejections
	rejections int     // in a row; while there are any, calls go one at a time
	longest    seconds // the longest pause

	calls, took float64 // the recent measurements, summed
	goodwill    float64 // the successes in hand beyond those that make rejections rare
	wasSlower   bool    // the last run fell well short of the rate
}

// A run is a stretch of accepted calls.
type run struct {
	began, last        seconds
	accepted, rejected float64
	unheld             float64 // the latest calls in a row that the throttle did not delay
}

const (
	// caution starts each run just under the proved rate.
	caution = 0.98
	// rare is the calls for each rejection at which pacing has nothing to gain.
	rare = 100
	// freeAt is the multiple of the proved rate at which the limit is taken to be gone.
	freeAt = 100
	// longestPatience is the most seconds' worth of calls that it takes to double a fast rate.
	longestPatience = 600
)

func (t *throttle) describe() string { return "learned" }
func (t *throttle) size() float64    { return 0 }

func (t *throttle) speedUp() float64 {
	x := t.run.accepted / t.patience
	return caution + x*x
}

func (t *throttle) readyAt(now seconds, _ demand) (seconds, hooks.WaitReason) {
	if t.rejections > 0 && t.ledger.calls > 0 && t.tookAt > t.signalAt {
		return t.tookAt + 1, hooks.WaitLearning
	}
	if t.next > now+0.005 { // calls that only happen to come together are not held back
		t.run.unheld = 0
	}
	return max(now, t.next), hooks.WaitQuota
}

func (t *throttle) forecast(now seconds, _ demand, ahead int) seconds {
	if t.rate == 0 || t.rejections > 0 {
		return now
	}
	angle := func(n float64) float64 { return math.Atan(n / t.patience) }
	return max(now, t.next) + t.patience/t.rate*(angle(t.run.accepted+float64(ahead))-angle(t.run.accepted))
}

func (t *throttle) take(now seconds, _ float64) {
	if t.rejections > 0 || t.rate == 0 {
		return
	}
	interval := 1 / (t.rate * t.speedUp())
	t.run.unheld++
	if idle := now - t.next - interval; idle > 0 {
		// Time in which we asked for nothing says nothing about the server.
		t.run.began += idle
		t.next = now - min(idle, 2*interval)
	}
	t.next += interval
}

func (t *throttle) settle(seconds, float64, float64) {}

// reject takes in a rejection, and returns the pause due if the server named none.
func (t *throttle) reject(sent, now seconds, named seconds) seconds {
	if sent >= t.signalAt {
		t.signalAt = now + tiny
		t.rejections++
	}
	t.run.rejected++
	pause := named
	if pause == 0 {
		pause = backoff(t.rejections)
	}
	t.longest, t.next = max(t.longest, pause), longAgo
	return pause
}

// succeeded takes in a success.
func (t *throttle) succeeded(sent seconds) {
	if t.rejections > 0 && sent >= t.signalAt {
		t.measure(sent)
	}
	if t.run.accepted++; t.rate > 0 && t.rejections == 0 && t.speedUp() > freeAt {
		*t = throttle{ledger: t.ledger, lookout: t.lookout, signalAt: t.signalAt}
		t.run = run{began: sent, last: sent}
	}
}

// measure sets the rate, once a call sent at resumed has shown that the pause is over.
func (t *throttle) measure(resumed seconds) {
	calls, took := t.run.accepted, max(resumed-t.run.began, 0.001)
	t.goodwill = min(max(t.goodwill, 0)+calls-rare*t.run.rejected, 5*rare)
	switch {
	case t.goodwill >= 0 && (t.rate == 0 || t.run.unheld >= rare):
		// At full speed rejections are rare already, and obeying their pauses is enough.
		t.rate, t.calls, t.took = 0, 0, 0
	case t.rate == 0 && t.stated > 0:
		t.rate, t.patience = t.stated, 400
	case t.rate == 0:
		// The first run began with an unknown amount in hand, so it gives only a guess.
		t.rate, t.patience = max(calls/took, 1), max(calls, 2)
	default:
		t.refine(calls, took)
	}
	t.run, t.rejections, t.next = run{began: resumed, last: resumed}, 0, longAgo
	if t.rate > 0 {
		t.next = resumed + 1/t.rate
	}
}

// refine pools a run with those before it, unless it shows that the limit has changed.
func (t *throttle) refine(calls, took float64) {
	const enough, memory = 120, 1000 // calls
	keep, slower := min(1, memory/max(t.calls, 1)), calls/took < t.rate*0.75
	if slower && t.wasSlower || calls >= enough && calls/took > t.rate*1.1 {
		keep = 0 // one slow run may be a stray rejection, but not two
	}
	t.calls, t.took, t.wasSlower = t.calls*keep+calls, t.took*keep+took, slower
	rate, patience := max(t.calls/t.took, 1/(2*t.longest)), 4*min(max(t.calls, 1), enough)
	if calls >= enough/2 && math.Abs(calls/took/t.rate-1) < 0.05 {
		// The limit is where it was, so look for a change less often.
		patience = max(patience, min(2*t.patience, rate*longestPatience))
	}
	t.rate, t.patience = rate, patience
}
