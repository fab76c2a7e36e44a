package estimate_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

// A bar is the least pace and the most rejections in 1,000 calls.
type bar struct{ pace, rejections float64 }

var (
	// told is for servers that say enough for no call to be rejected.
	told = bar{0.95, 1}
	// partlyTold is for those that leave something out, so that a few rejections are the price of learning.
	partlyTold = bar{0.92, 10}
	// brief is for periods of a second or two, of which a round trip is a good part.
	brief = bar{0.88, 10}
	// shared is for quotas that a neighbour spends too.
	shared = bar{0.88, 25}
)

var (
	withAPeriod = []algorithm{anchored, calendar, log, counter, untilFull}
	all         = []algorithm{anchored, calendar, log, counter, untilFull, nextUnit, gcra}
)

// clear plays j against each algorithm, with each format.
func (b bar) clear(t *testing.T, j job, algorithms []algorithm, formats ...format) {
	for _, a := range algorithms {
		for _, f := range formats {
			j.algorithm, j.format = a, f
			j.seed++
			s, name := j.score(), fmt.Sprintf("%s, %s, %v in %v s", j.algorithm, j.format, j.size, j.period)
			assert.GreaterOrEqual(t, s.pace, b.pace, "%s: pace", name)
			assert.LessOrEqual(t, s.rejections, b.rejections, "%s: rejections", name)
			assert.Zero(t, s.unexplained, "%s: rejections that the quota did not own", name)
		}
	}
}

func TestJobsOverAMinute(t *testing.T) {
	t.Parallel()
	j := job{size: 45, period: 60}
	told.clear(t, j, []algorithm{anchored, calendar, log, untilFull, gcra}, described, millis)
	partlyTold.clear(t, j, all, delta, deltaDown, epochUp, epochDown)
}

func TestJobsOverAnHour(t *testing.T) {
	t.Parallel()
	partlyTold.clear(t, job{size: 20, period: 3600}, withAPeriod, described, delta, epochUp)
}

func TestJobsOverASecondOrTwo(t *testing.T) {
	t.Parallel()
	for _, period := range []float64{1, 2} {
		brief.clear(t, job{size: 30, period: period, calls: 1215, workers: 24}, withAPeriod, described, delta, epochUp)
	}
	brief.clear(t, job{size: 20, period: 1, calls: 400, trip: 0.005}, []algorithm{rounding}, epochUp)
}

func TestJobsOnABucketThatFillsWithinASecond(t *testing.T) {
	t.Parallel()
	for _, period := range []float64{0.1, 0.6} {
		brief.clear(t, job{size: 6, period: period, calls: int(60 / period), trip: 0.005}, []algorithm{untilFull}, delta, epochUp, epochDown)
	}
}

func TestJobsWithAResetThatIsRoundedUp(t *testing.T) {
	t.Parallel()
	told.clear(t, job{size: 50, period: 4, calls: 400, workers: 64, trip: 0.005}, []algorithm{anchored, log}, epochUp)
}

func TestJobsWithNoReset(t *testing.T) {
	t.Parallel()
	for _, period := range []float64{1, 10} {
		partlyTold.clear(t, job{size: 30, period: period, calls: 915}, withAPeriod, noReset)
	}
	for seed := range uint64(6) {
		partlyTold.clear(t, job{size: 20, period: 2, calls: 510, trip: 0.03, seed: seed}, []algorithm{calendar}, noReset)
	}
	partlyTold.clear(t, job{size: 60, period: 60, calls: 3030, noRetryAfter: true}, []algorithm{anchored}, noReset)
}

func TestJobsOnAQuotaThatIsFoundSpent(t *testing.T) {
	t.Parallel()
	partlyTold.clear(t, job{size: 100, period: 60, spent: 97}, withAPeriod, described)
}

func TestJobsBesideANeighbour(t *testing.T) {
	t.Parallel()
	shared.clear(t, job{size: 100, period: 30, neighbour: 1, calls: 600}, withAPeriod, described, delta)
}

func TestJobsOfCallsThatWeighFive(t *testing.T) {
	t.Parallel()
	partlyTold.clear(t, job{size: 250, period: 60, calls: 425, charge: func(int) float64 { return 5 }}, withAPeriod, delta)
}

func TestJobsWithEstimatedCosts(t *testing.T) {
	t.Parallel()
	guess := func(call int) float64 { return float64(200 + call*7919%1200) }
	for _, factor := range []float64{0.5, 2} {
		partlyTold.clear(t, job{
			size: 200_000, period: 60, calls: 1200, workers: 64, service: 3, source: measure.Estimated,
			guess: guess, charge: func(call int) float64 { return float64(int(factor*guess(call)) + 150) },
		}, []algorithm{untilFull}, millis)
	}
}

func TestJobsWithSlowAnswers(t *testing.T) {
	t.Parallel()
	partlyTold.clear(t, job{size: 100, period: 10, service: 2, workers: 80, calls: 1000}, []algorithm{untilFull}, described)
	brief.clear(t, job{size: 30, period: 2, service: 2, workers: 80, calls: 1500}, []algorithm{untilFull}, described)
}

func TestJobsWithOneOddReset(t *testing.T) {
	t.Parallel()
	farOff := func(n int, o *measure.Observation) {
		if n == 100 {
			o.ResetIn = 3600
		}
	}
	partlyTold.clear(t, job{size: 45, period: 60, calls: 1000, workers: 1, edit: farOff}, all, delta)
}
