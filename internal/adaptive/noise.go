package adaptive

import (
	"math"

	"github.com/headroom/headroom/internal/moment"
)

// noise is the share of calls that a server fails at any load, and a test for failures beyond it.
//
// The test is a CUSUM: each outcome adds the log of how much likelier it is from a server in trouble
// than from noise alone, the sum never goes below zero, and a sum past a threshold is a signal.
type noise struct {
	// calls and failures are fading counts. Failures that a limit accounts for are left out.
	calls, failures float64
	// alarms counts the failures that made up signals. They may have been noise too, which makes the next
	// signal harder to give, but a limit that is being followed should not put up with them.
	alarms float64
	// score is the CUSUM, and unsure the failures in it that count as noise if it returns to zero.
	score, unsure float64
}

const (
	// noiseMemory is the number of calls at which the counts are halved. It is enough to measure a
	// share of 1%, and short enough to notice within a minute or so that the noise has stopped.
	noiseMemory = 1000
	// flukes is the number of failures that are not yet noise, since a limit that is still being
	// measured causes that many.
	flukes = 2
	// noisePrior is a number of calls added to those seen, so that a few failures among the first
	// calls do not read as a large share.
	noisePrior = 20
	// mostNoise is the largest share that is taken for noise. Holding back is worth a try beyond it.
	mostNoise = 0.35

	// calmThreshold, in nats, makes a false signal about one in 20,000 failures, and lets three
	// failures in a row be a signal from a clean server. calmNoise is the least share assumed then.
	calmThreshold = 10
	calmNoise     = 0.01
	// strictThreshold applies while a limit is being followed, and no noise is then assumed. That lets one
	// failure be a signal from a clean server, since each failure that is waited for is a rejection.
	strictThreshold = 4
	// strictExcess is the share of failures that is looked for then, on top of strictFactor times the noise,
	// which chance seldom reaches.
	strictExcess = 0.02
	strictFactor = 3
)

// share is the noise, as a fraction of calls.
func (n *noise) share() float64 { return n.shareOf(n.failures - flukes) }

func (n *noise) shareOf(failures float64) float64 {
	return min(max(0, failures)/(n.calls+noisePrior), mostNoise)
}

// hypotheses returns the share of failures from noise, and the one that would mean trouble.
func (n *noise) hypotheses(strict bool) (usual, trouble float64) {
	if strict {
		usual = max(n.share(), moment.Tiny)
		return usual, min(strictFactor*usual+strictExcess, (1+usual)/2)
	}
	// Few calls say little, so at first the server is given the benefit of the doubt.
	usual = max(n.shareOf(n.failures+n.alarms+flukes), calmNoise)
	return usual, (1 + usual) / 2
}

// count adds a call.
func (n *noise) count() {
	n.calls++
	if n.calls >= noiseMemory {
		n.calls /= 2
		n.failures /= 2
		n.alarms /= 2
	}
}

// succeeded takes in a success.
func (n *noise) succeeded(strict bool) {
	if n.score == 0 {
		return
	}
	usual, trouble := n.hypotheses(strict)
	n.score += math.Log((1 - trouble) / (1 - usual))
	if n.score <= 0 {
		n.failures += n.unsure
		n.score, n.unsure = 0, 0
	}
}

// failed takes in a failure, the last of streak in a row on its route, and reports whether it is a
// signal. The streak keeps the successes of other routes from hiding one route's trouble.
func (n *noise) failed(strict bool, streak int) (signal bool) {
	usual, trouble := n.hypotheses(strict)
	streakWeight := math.Log(trouble / min(usual, max(n.shareOf(n.failures+n.alarms-flukes), calmNoise)))
	n.score = max(n.score+math.Log(trouble/usual), float64(streak)*streakWeight)
	threshold := float64(calmThreshold)
	if strict {
		threshold = strictThreshold
	}
	if n.score < threshold {
		return false
	}
	if !strict {
		n.alarms += n.unsure
	}
	n.score, n.unsure = 0, 0
	return true
}

// excuse takes back failures that have turned out to be a limit's.
func (n *noise) excuse(failures float64) { n.failures = max(n.failures-failures, 0) }

// adopt makes the noise at least what was seen of it while calls were held back.
func (n *noise) adopt(calls, failures float64) {
	if seen := (noise{calls: calls, failures: failures + flukes}); seen.share() > n.share() {
		*n = seen
	}
}
