package adaptive

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/limiter"
)

// noiseOf returns the noise of a server that has failed so many of its calls.
func noiseOf(calls, failures float64) noise { return noise{calls: calls, failures: failures} }

func failuresToSignal(n noise, strict bool) (streak int) {
	for streak = 1; !n.failed(strict, streak) && streak < 100; streak++ {
		n.count()
	}
	return streak
}

func TestAStreakFromBeforeARecoveryIsNoSignal(t *testing.T) {
	for resumed, want := range map[bool]bool{false: true, true: false} {
		a := &Limiter{run: run{resumed: resumed, rejected: 1}}
		signal, _ := a.weigh(new(limiter.Claim), &limiter.Outcome{Result: limiter.Failed, Streak: 8})
		assert.Equal(t, want, signal)
	}
}

func TestFailuresInARowThatAreASignal(t *testing.T) {
	for name, c := range map[string]struct {
		noise       noise
		strict      bool
		least, most int
	}{
		"from a new server":           {noise{}, false, 3, 4},
		"from a clean one":            {noiseOf(900, 0), false, 3, 3},
		"from one that fails a tenth": {noiseOf(900, 90), false, 5, 8},
		"from one that fails most":    {noiseOf(900, 800), false, 10, 25},
		"while a limit is followed":   {noiseOf(900, 0), true, 1, 1},
		"after a fluke or two":        {noiseOf(900, 2), true, 1, 1},
		"over a little noise":         {noiseOf(900, 4), true, 2, 3},
		"and a limit over much noise": {noiseOf(900, 90), true, 3, 6},
	} {
		got := failuresToSignal(c.noise, c.strict)
		assert.True(t, c.least <= got && got <= c.most, "%s: %d", name, got)
	}
}

func TestShareOfNoise(t *testing.T) {
	for _, c := range []struct{ calls, failures, least, most float64 }{
		{5, 4, 0.03, 0.15}, {100, 12, 0.06, 0.12}, {900, 90, 0.09, 0.1}, {900, 800, 0.25, 0.5},
	} {
		n := noiseOf(c.calls, c.failures)
		assert.True(t, c.least <= n.share() && n.share() <= c.most, "%v: %v", c, n.share())
	}
}

func TestNoiseIsForgottenInAFewThousandCalls(t *testing.T) {
	n := noiseOf(0, 50)
	for calls := range 5000 {
		n.count()
		if calls == 800 {
			assert.Greater(t, n.share(), 0.02)
		}
	}
	assert.Less(t, n.share(), 0.002)
}

// auditsThatFindALimit runs audits of a server that fails a share of calls, and returns the part that end so.
func auditsThatFindALimit(share float64) float64 {
	const audits = 1000
	random, found := rand.New(rand.NewPCG(1, 2)), 0.0
	for range audits {
		for a, over := (audit{running: true}), false; !over; {
			if random.Float64() >= share {
				over = a.succeeded()
			} else if a.failed() {
				over = true
				found++
			}
		}
	}
	return found / audits
}

func TestAuditTellsALimitFromNoise(t *testing.T) {
	running := audit{running: true}
	a := &Limiter{holds: &holds{even: newEvenRate(tally{calls: 10, took: 10}), audit: running}}
	a.Take(1, new(limiter.Claim))
	factor := 1 / (a.Check(1, &limiter.Demand{}).Until - 1)
	assert.Greater(t, auditsThatFindALimit(1-1/factor), 0.97)
	assert.Less(t, auditsThatFindALimit(0.3), 0.06)
	assert.LessOrEqual(t, factor, 5.0, "it does not flood the server")

	rejections, successes := 1, 1
	for a := running; !a.failed(); rejections++ {
	}
	for a := running; !a.succeeded(); successes++ {
	}
	assert.Less(t, rejections, 10)
	assert.Less(t, successes, 20)
}

func TestAuditsComeMoreRarelyAsTheyArePassed(t *testing.T) {
	var a audit
	for _, want := range []float64{3, 9, 27} {
		signals := 1
		for !a.suspect(false) {
			signals++
		}
		assert.InEpsilon(t, want, signals, 0.5)
		for !a.failed() {
		}
	}
}

func TestFailuresSeveralTimesTheNoiseAreASignalUnderALimit(t *testing.T) {
	n, signal := noiseOf(900, 20), false
	for range 10 {
		signal = signal || n.failed(true, 1)
		for range 7 {
			n.succeeded(true)
		}
	}
	assert.True(t, signal, "one call in eight fails, where one in fifty did")
}
