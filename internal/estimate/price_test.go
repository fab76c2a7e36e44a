package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

// falling makes calls a second apart under a reset that stands still. Each takes the count down by fall.
func (s *script) falling(calls int, cost, fall float64) {
	for range calls {
		left := s.like.Size
		if s.seen() {
			left = s.newest.Remaining
		}
		at := float64(int(s.now + 1))
		s.play(step{at: at, left: left - fall, reset: 3600 - at, cost: cost})
	}
}

func TestWeightOfACall(t *testing.T) {
	t.Parallel()
	t.Run("is the divisor of three amounts used", func(t *testing.T) {
		s := sized(1000)
		s.falling(2, 1, 5)
		assert.Equal(t, 1.0, s.price.Scale)
		assert.Equal(t, 5.0, s.fallPerUnit(), "meanwhile, what a call in flight may cost")
		s.falling(1, 1, 5)
		assert.Equal(t, 5.0, s.price.Scale)
		assert.Equal(t, 200.0, s.Summary().MaxCost)
	})
	t.Run("outlasts units that drip back only after eight", func(t *testing.T) {
		for calls, weight := range map[float64]float64{4: 1, 8: 5} {
			s := sized(1000)
			for i := 1.0; i <= calls; i++ {
				s.play(step{at: 1 + i/50, left: 1000 - 5*i, reset: 50 * i})
			}
			s.play(step{at: 11, left: 996 - 5*calls, reset: 50*calls + 40})
			assert.Equal(t, weight, s.price.Scale, "after %v calls", calls)
		}
	})
}

func TestEstimatedCosts(t *testing.T) {
	t.Parallel()
	tokens := func() *script { return newScript(measure.Observation{Size: 1e6, Source: measure.Estimated}) }
	t.Run("follow a change in what calls are charged within a few calls", func(t *testing.T) {
		s := tokens()
		s.falling(20, 100, 301)
		assert.InDelta(t, 3.01, s.price.Scale, 0.01)
		s.falling(1, 100, 101)
		assert.InDelta(t, 2.2, s.price.Scale, 0.05)
		s.falling(9, 100, 101)
		assert.InDelta(t, 1.01, s.price.Scale, 0.05)
	})
	t.Run("give way to exact ones", func(t *testing.T) {
		s := tokens()
		s.falling(5, 100, 301)
		s.like.Source = measure.Exact
		s.falling(1, 301, 301)
		assert.Equal(t, 1.0, s.price.Scale)
	})
	t.Run("leave a margin for their error", func(t *testing.T) {
		s := tokens()
		s.falling(100, 101, 101)
		for cost, margin := range map[float64]float64{100: 20_000, 30_000: 60_000, 200_000: 125_000} {
			assert.InDelta(t, margin, s.margin(Demand{Cost: cost}), 1, "for a call of %v", cost)
		}
		s.Take(s.now, 100_000)
		assert.InDelta(t, 20_000+26_000, s.margin(Demand{Cost: 100}), 100, "with 100,000 in flight")
	})
	t.Run("allow for counts that are rounded to thousands", func(t *testing.T) {
		for left, rounding := range map[float64]float64{999_000: 500, 999_900: 0} {
			s := tokens()
			s.play(step{at: 1, left: left, reset: 60, cost: 100})
			assert.Equal(t, rounding, s.price.Rounding())
		}
	})
}

// A cold start: nothing is known of the tokens but one count, and thousands of calls wait.
func TestFirstCountBoundsWhatIsInFlight(t *testing.T) {
	t.Parallel()
	s := newScript(measure.Observation{Size: 30_000, Source: measure.Estimated})
	s.play(step{at: 1, left: 26_999, reset: 6, cost: 300})
	sent := 0
	for ; s.Check(s.now, Demand{Cost: 300}).Until <= s.now; sent++ {
		s.Take(s.now, 300)
	}
	assert.InDelta(t, 8, sent, 1, "calls that may each cost 3,001")
}

func TestWhichRejectionsAQuotaOwns(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		source     measure.Source
		fall       float64 // of the count, for each earlier call that cost 1
		cost, left float64
		want       Verdict
	}{
		"nothing left":                       {measure.Counted, 1, 1, 0, Verdict{Refused: true, Worsened: true}},
		"enough left":                        {measure.Counted, 1, 1, 1, Verdict{}},
		"too little for an exact cost":       {measure.Exact, 1, 50, 49, Verdict{Refused: true, Worsened: true}},
		"under twice a declared cost":        {measure.Declared, 1, 50, 95, Verdict{Refused: true, Worsened: true}},
		"thrice a declared cost":             {measure.Declared, 1, 50, 150, Verdict{}},
		"a tenth left, and dear calls about": {measure.Exact, 3, 1, 100, Verdict{Refused: true, Worsened: true}},
		"a fifth left, and dear calls about": {measure.Exact, 3, 1, 200, Verdict{}},
		"more than the whole quota":          {measure.Exact, 1, 1001, 900, Verdict{Oversized: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(measure.Observation{Size: 1000, Source: tc.source})
			s.falling(3, 1, tc.fall)
			got := s.play(step{at: 4, left: tc.left, reset: 3596, cost: tc.cost, rejected: true})
			assert.Equal(t, tc.want.Refused, got.Refused)
			assert.Equal(t, tc.want.Oversized, got.Oversized)
		})
	}
}

func TestNeighbours(t *testing.T) {
	t.Parallel()
	exact := func(size float64) *script { return newScript(measure.Observation{Size: size, Source: measure.Exact}) }
	t.Run("are priced into each call, and followed as they change", func(t *testing.T) {
		s := exact(1000)
		s.falling(40, 1, 3)
		assert.InDelta(t, 3, s.fallPerUnit(), 0.01)
		s.falling(1, 1, 8)
		assert.InDelta(t, 4, s.fallPerUnit(), 0.01)
	})
	t.Run("are forgotten after twenty stretches of eight calls", func(t *testing.T) {
		s := exact(1000)
		s.falling(3, 1, 3)
		s.falling(150, 1, 1)
		assert.True(t, s.crowd.Present())
		s.falling(20, 1, 1)
		assert.False(t, s.crowd.Present())
	})
	t.Run("are not measured over calls that may not have been counted", func(t *testing.T) {
		for inFlight, measured := range map[int]bool{2: true, 16: false} {
			s := exact(1000)
			s.falling(1, 1, 1)
			for range inFlight {
				s.Take(s.now, 1)
			}
			s.falling(12, 1, 1)
			assert.Equal(t, measured, s.price.Measurements > 0, "with %d in flight", inFlight)
		}
	})
	t.Run("are taken for a thousand times us at most", func(t *testing.T) {
		for fall, factor := range map[float64]float64{500: 500, 50_000: 1000} {
			s := exact(1e6)
			s.falling(2, 1, fall)
			assert.InDelta(t, factor, s.fallPerUnit(), 1)
		}
	})
	t.Run("are left more of a window while our calls are in flight", func(t *testing.T) {
		s := exact(1000)
		s.falling(40, 1, 3)
		assert.InDelta(t, 4, s.margin(Demand{Cost: 1}), 0.1)
		s.Take(s.now, 10)
		assert.InDelta(t, 4+30, s.margin(Demand{Cost: 1}), 0.1)
	})
	t.Run("are left eight calls of a bucket, within an eighth and a quarter of it", func(t *testing.T) {
		for size, margin := range map[float64]float64{16: 4, 48: 8, 800: 100} {
			s := exact(size)
			s.falling(2, 1, 3)
			s.model = bucket
			assert.Equal(t, margin, s.margin(Demand{Cost: 1}), "of %v", size)
		}
	})
	t.Run("are left less of a counter", func(t *testing.T) {
		s := exact(1000)
		s.falling(40, 1, 3)
		s.model = counter
		assert.InDelta(t, 5, s.margin(Demand{Cost: 1}), 0.1)
	})
	t.Run("have their margin tried after two minutes", func(t *testing.T) {
		s := exact(100)
		s.falling(32, 1, 3)
		assert.Equal(t, Hold{Until: s.now + 120, Guess: true}, s.hold())
	})
	t.Run("may have spent an old count, so one call finds out", func(t *testing.T) {
		s := exact(1000)
		s.falling(3, 1, 3)
		s.Take(60, 1)
		assert.Equal(t, Hold{Until: 61, Learning: true}, s.Check(60, Demand{Cost: 1}))
	})
}
