package estimate

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/measure"
)

func TestCallsInFlight(t *testing.T) {
	t.Parallel()
	t.Run("are deducted until they are refunded", func(t *testing.T) {
		s := sized(10)
		s.play(spend(1, 9, 7, always(60))...)
		claim := s.Take(2, 3)
		assert.Equal(t, 4.0, s.credit(2))
		s.Refund(3, claim)
		assert.Equal(t, 7.0, s.credit(3))
	})
	t.Run("that overtake each other leave the lowest count", func(t *testing.T) {
		s := sized(10)
		first, second := s.Take(1, 1), s.Take(1.1, 1)
		s.answer(second, step{at: 1.1, left: 8, reset: 60})
		s.answer(first, step{at: 1, took: 0.2, left: 9, reset: 60})
		assert.Equal(t, 8.0, s.credit(2))
	})
	t.Run("when a window ends do not lower the next one's count", func(t *testing.T) {
		s := sized(10)
		s.play(spend(1, 9, 1, always(60))...)
		slow := s.Take(60, 1)
		s.play(step{at: 61.1, left: 9, reset: 60})
		s.answer(slow, step{at: 60, took: 1.2, left: 0, reset: 1})
		assert.Equal(t, 9.0, s.credit(62))
	})
	t.Run("as a probe are waited for, but not for ever", func(t *testing.T) {
		s := sized(10)
		s.play(drained(60)...)
		s.Take(62, 1)
		assert.Equal(t, Hold{Until: 63, Learning: true}, s.Check(62, Demand{Cost: 1}))
	})
}

func TestSteadyRefillThatIsOverdueIsProbed(t *testing.T) {
	t.Parallel()
	s := newScript(measure.Observation{Size: 100, Window: 60, Refill: 1})
	s.play(step{at: 1, reset: none})
	s.Refund(2, s.Take(2, 1))
	s.level = -1000
	assert.Equal(t, 122.0, s.Check(2, Demand{Cost: 1}).Until)
}

func TestSlowAnswers(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ took, reset, due seconds }{
		"of a long window are counted when they are heard":    {took: 2, reset: 60, due: 63},
		"of a short window are counted when the call arrives": {took: 2, reset: 5, due: 6.3},
	} {
		t.Run(name, func(t *testing.T) {
			s := sized(1)
			s.play(step{at: 1, took: tc.took, reset: tc.reset})
			assert.InDelta(t, tc.due, s.hold().Until, 0.01)
		})
	}
}

func TestSizeThatIsNotStated(t *testing.T) {
	t.Parallel()
	s := sized(-1)
	s.play(spend(1, 9, 5, always(60))...)
	assert.Equal(t, Summary{Size: 10, Remaining: 5, MaxCost: 10, Model: "window", Reset: 61.01, ResetDue: s.dueAt()}, s.Summary())
}

func TestCountThatShowsOnlyWhenLow(t *testing.T) {
	t.Parallel()
	s := sized(100)
	s.play(spend(1, 3, 0, always(60))...)
	s.ObserveAtLeast(62.01, 62, s.Take(62, 1), 4)
	assert.Equal(t, 4.0, s.credit(63))
}

func TestReserve(t *testing.T) {
	t.Parallel()
	s := sized(10)
	s.play(spend(1, 9, 2, always(60))...)
	assert.InDelta(t, 61, s.Check(2, Demand{Cost: 1, Reserve: 0.2}).Until, 0.1)
	assert.Equal(t, 2.0, s.Check(2, Demand{Cost: 1, Reserve: 0.1}).Until)
}

func TestForecast(t *testing.T) {
	t.Parallel()
	untilFull := func(left float64) float64 { return 6 * (10 - left) }
	for name, tc := range map[string]struct {
		size        float64
		steps       []step
		ahead, want float64
	}{
		"within the credit":       {10, spend(1, 9, 5, always(60)), 4, 2},
		"in the next window":      {10, drained(60), 9, 61},
		"two windows further":     {10, drained(60), 25, 181},
		"at a bucket's best rate": {10, spend(1, 9, 0, untilFull), 99, 569},
		"a fifth above a drip's proved rate, which is 1.8": {
			40, append(spend(1, 39, 0, always(none)), step{at: 6.6, left: 9, reset: none}), 109, 53,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sized(tc.size)
			s.play(tc.steps...)
			assert.InDelta(t, tc.want, s.Forecast(max(2, s.now), Demand{Cost: 1}, tc.ahead), 1)
		})
	}
}

func TestAnotherRoutesCount(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		left, reset     float64
		overflows, fits bool
	}{
		"follows on":                      {left: 79, reset: 59, fits: true},
		"leaps down, with the same reset": {left: 20, reset: 59, fits: true},
		"has another reset, and is close": {left: 75, reset: 30, fits: true},
		"has another reset, and is not":   {left: 65, reset: 30},
		"has no reset":                    {left: 79, reset: none},
		"leaves more than there can be":   {left: 95, reset: 59, overflows: true, fits: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := sized(100)
			s.play(spend(1, 99, 80, always(60))...)
			o := s.observation(step{at: 2, left: tc.left, reset: tc.reset})
			assert.Equal(t, tc.overflows, s.Overflows(Claim{}, o))
			assert.Equal(t, tc.fits, s.Fits(Claim{}, o))
		})
	}
}

func TestAnyCountsLeaveAQuotaUsable(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...float64) float64 { return from[r.IntN(len(from))] }
		s := newScript(measure.Observation{Source: measure.Source(r.IntN(4)), Precision: pick(1, measure.Millisecond)})
		s.absolute, s.now = r.IntN(2) == 0, 1
		for range 40 {
			s.like.Size, s.like.Window, s.like.Refill = pick(-1, 1, 10, 10, 10), pick(0, 0, 0, 1, 60), pick(0, 0, 0, 0, 0.01, 5)
			s.play(step{
				at: s.now + pick(0, 0.1, 1, 100), took: pick(0.01, 5), left: pick(0, 0, 1, 9, 1e9), cost: pick(1, 1, 0.5, 50),
				reset: pick(none, 0, 1, 60, 1e6), rejected: r.IntN(4) == 0, retryAfter: pick(0, 0, 3),
			})
			until, forecast := s.hold().Until, s.Forecast(s.now, Demand{Cost: 1}, 5)
			if math.IsNaN(until+forecast) || until == never || forecast == never {
				require.Fail(t, "no call would ever go", "seed %d: held until %v, with a forecast of %v", seed, until, forecast)
			}
		}
	}
}

// answeredIn gives a quota a history of answers that each took so long.
func (s *script) answeredIn(took seconds) {
	s.latency = measure.Latency{}
	for range measure.LatencyMemory {
		s.latency.Add(took)
	}
}

func TestHeadStartIsRiskedOnlyWhereItSavesMuch(t *testing.T) {
	t.Parallel()
	for period, want := range map[seconds]bool{2: true, 20: false} {
		s := sized(10)
		s.answeredIn(0.1)
		s.cycle.Period = period
		assert.Equal(t, want, s.headStart() > 0, "with a period of %v s", period)
	}
}

func TestOwnRecordIsSpentAgainstARivalModelOnlyIfAnswersAreSlow(t *testing.T) {
	t.Parallel()
	for took, want := range map[seconds]bool{2: false, 8: true} {
		s := sized(10)
		s.play(step{at: 1, left: 0, reset: 10})
		s.answeredIn(took)
		s.cycle.Passed, s.cycle.Strangers, s.doubts = 1, 0, doubts{}
		assert.Equal(t, want, s.expiryAt(1) < never, "with answers in %v s", took)
	}
}

func TestServerThatKeepsRejectingAfterItsResetIsSoonTakenToRoundDown(t *testing.T) {
	t.Parallel()
	s, rejections := sized(10), 0
	for ; !s.cycle.Late; rejections++ {
		s.learnRounding(&change{count: &count{Rejected: true, Sent: 61, Told: 1}}, 60)
	}
	assert.Equal(t, 3, rejections)
}
