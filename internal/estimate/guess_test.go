package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

func TestWhichHoldsAreGuesses(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		like  measure.Observation
		ahead seconds // of the server's clock, whose resets are then absolute
		steps []step
		guess bool
	}{
		"a reset that has stood still": {like: ofTen, steps: drained(3600)},
		"the reset of a quota of one":  {like: measure.Observation{Size: 1}, steps: []step{{at: 1, reset: 3600}}},
		"a time that a rejection named": {
			like: ofTen, steps: []step{{at: 1, reset: 3600, rejected: true, retryAfter: 3600}},
		},
		"a quota found nearly empty, which may be a bucket": {
			like: measure.Observation{Size: 3600}, steps: spend(1, 2, 0, always(3600)), guess: true,
		},
		"the same, once a probe has found the reset standing": {
			like: measure.Observation{Size: 3600}, steps: append(spend(1, 2, 0, always(3600)), step{at: 61, reset: 3540, rejected: true}),
		},
		"a reset far beyond the period": {
			like: measure.Observation{Size: 1}, guess: true,
			steps: []step{{at: 1, reset: 60}, {at: 61.1, reset: 300}},
		},
		"a clock that is 5 minutes slow": {like: ofTen, ahead: -300, steps: drained(3600)},
		"a clock that is an hour slow":   {like: ofTen, ahead: -3600, steps: drained(3600), guess: true},
		"the same, once it has kept time": {
			like: ofTen, ahead: -3600, steps: drained(3600, step{at: 61, reset: 3540, rejected: true}),
		},
		"no reset, and no period yet": {
			like: ofTen, guess: true,
			steps: drained(none, step{at: 2.1, reset: none, rejected: true}, step{at: 3.2, reset: none, rejected: true}),
		},
		"a bucket's rate, from many counts": {
			like: ofTen, steps: spend(1, 9, 0, func(left float64) float64 { return 360 * (10 - left) }),
		},
		"a bucket's rate, from two": {
			like: measure.Observation{Size: 2}, steps: []step{{at: 1, left: 1, reset: 1800}, {at: 2, reset: 3599}}, guess: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(tc.like)
			s.absolute, s.ahead = tc.ahead != 0, tc.ahead
			s.play(tc.steps...)
			assert.Greater(t, s.hold().Until, s.now+1)
			assert.Equal(t, tc.guess, s.hold().Guess)
		})
	}
}

func TestUnconfirmedSpending(t *testing.T) {
	t.Parallel()
	s := sized(10)
	s.play(spend(1, 9, 7, always(3600))...)
	for at := 2.0; at < 30; at++ {
		assert.Equal(t, at, s.Forecast(at, Demand{Cost: 1}, 0), "a call alone")
		assert.LessOrEqual(t, s.Check(at, Demand{Cost: 1}).Until, at, "a call alone")
		claim := s.Take(at, 1)
		assert.Equal(t, at >= 8, s.Check(at, Demand{Cost: 1}).Until > at, "a second call at %v", at)
		s.Presume(at+0.01, claim)
	}
	t.Run("is forgotten at the next count", func(t *testing.T) {
		s.play(step{at: 30, left: 6, reset: 3571})
		assert.Equal(t, window, s.model)
		assert.Equal(t, 6.0, s.credit(31))
	})
	t.Run("explains a rejection with no count, which settles it", func(t *testing.T) {
		for range 6 {
			s.Presume(31, s.Take(31, 1))
		}
		assert.True(t, s.ObserveRejection(32.01, 32, 0, s.Take(32, 1)).Refused)
		assert.Greater(t, s.Check(33, Demand{Cost: 1}).Until, 3600.0)
	})
}

func TestHiddenBucket(t *testing.T) {
	t.Parallel()
	t.Run("is looked for when the slowest would have a call and a half", func(t *testing.T) {
		s := sized(10)
		s.play(drained(1)...)
		assert.InDelta(t, 0.335, s.hold().Until-s.now, 0.01)
	})
	t.Run("and by half a second", func(t *testing.T) {
		s := sized(3)
		s.play(spend(1, 2, 0, always(1))...)
		assert.InDelta(t, 0.5, s.hold().Until-s.now, 0.01)
	})
	t.Run("and found when more is accepted than the windows meanwhile can hold", func(t *testing.T) {
		s := sized(3)
		for at := 1.0; at < 30; at += 1.1 {
			s.play(spend(at, 2, 0, always(1))...)
		}
		assert.Equal(t, window, s.model)
		for at := 31.0; at < 45; at += 0.7 {
			s.play(spend(at, 2, 0, always(1))...)
		}
		assert.Positive(t, s.doubts[window])
	})
	t.Run("only until a rejection", func(t *testing.T) {
		s := sized(10)
		s.play(drained(1, step{at: 1.5, reset: 1, rejected: true})...)
		s.play(spend(2.6, 9, 0, always(1))...)
		assert.Greater(t, s.hold().Until, 3.6)
	})
	t.Run("and not where the period is stated", func(t *testing.T) {
		s := newScript(measure.Observation{Size: 10, Window: 1})
		s.play(drained(1)...)
		assert.Greater(t, s.hold().Until, 2.0)
	})
}

func TestCountThatAlwaysSaysZero(t *testing.T) {
	t.Parallel()
	// accept has a server take calls as soon as they are let go, and returns the waits between them.
	accept := func(s *script, calls int, reset float64) (waits []float64) {
		s.play(step{at: 1, reset: reset})
		for range calls {
			at := s.hold().Until
			waits = append(waits, at-s.now)
			s.play(step{at: at, reset: reset})
		}
		return waits
	}
	t.Run("is tested after three calls, and ignored after three more", func(t *testing.T) {
		s := sized(100)
		assert.InDeltaSlice(t, []float64{60, 60, 0.5, 0.5, 0.5, 0, 0}, accept(s, 7, 60), 0.4)
		assert.False(t, s.play(step{at: s.now, reset: 60, rejected: true}).Refused, "a rejection")

		s.play(step{at: 200, left: 1, reset: 60}, step{at: 201, left: 0, reset: 59})
		assert.Greater(t, s.hold().Until, s.now, "once it has shown something left")
	})
	t.Run("is believed if the reset is kept", func(t *testing.T) {
		s := newScript(measure.Observation{Size: 1, Precision: measure.Millisecond})
		for _, wait := range accept(s, 10, 0.25) {
			assert.InDelta(t, 0.25, wait, 0.02)
		}
	})
}
