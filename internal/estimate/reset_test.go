package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoundedResets(t *testing.T) {
	t.Parallel()
	absolute := func(steps ...[]step) *script {
		s := sized(10)
		s.absolute = true
		for _, window := range steps {
			s.play(window...)
		}
		return s
	}
	t.Run("a server that is late by a hair costs a tenth of a second", func(t *testing.T) {
		s := sized(10)
		s.play(drained(60, step{at: 61.02, reset: 1, rejected: true})...)
		s.play(spend(62, 9, 0, always(60))...)
		assert.InDelta(t, 122.115, s.hold().Until, 0.01)
	})
	t.Run("one that rounds down costs a second", func(t *testing.T) {
		s := sized(10)
		s.play(drained(60, step{at: 61.02, reset: 0, rejected: true})...)
		s.play(spend(62, 9, 0, always(60))...)
		assert.InDelta(t, 123.01, s.hold().Until, 0.01)
	})
	t.Run("a probe waits a few milliseconds past the reset", func(t *testing.T) {
		s := sized(10)
		s.play(drained(60)...)
		assert.InDelta(t, 61.015, s.hold().Until, 0.002)
	})
	t.Run("a short window is tried a second before an absolute reset, from the second opening", func(t *testing.T) {
		assert.InDelta(t, 6.015, absolute(drained(5)).hold().Until, 0.01)
		assert.InDelta(t, 10.115, absolute(drained(5), spend(6.1, 9, 0, always(5))).hold().Until, 0.01)
	})
	t.Run("and not again if that is rejected", func(t *testing.T) {
		s := absolute(drained(5), spend(6.1, 9, 0, always(5)), []step{{at: 10.12, reset: 1, rejected: true}}, spend(11.2, 9, 0, always(5)))
		assert.InDelta(t, 16.215, s.hold().Until, 0.01)
	})
	t.Run("a long one only when two openings read a round period and a second", func(t *testing.T) {
		assert.InDelta(t, 17.015, absolute(drained(16)).hold().Until, 0.01)
		assert.InDelta(t, 33.015, absolute(drained(16), spend(18, 9, 0, always(16))).hold().Until, 0.01)
		assert.InDelta(t, 35.015, absolute(drained(17), spend(18, 9, 0, always(17))).hold().Until, 0.01)
	})
	t.Run("a long window's absolute reset may wobble by a second", func(t *testing.T) {
		s := absolute([]step{{at: 1, left: 9, reset: 20}, {at: 1.1, left: 8, reset: 21}, {at: 1.2, left: 7, reset: 20}})
		assert.Equal(t, window, s.model)
	})
}

func TestPeriodShrinks(t *testing.T) {
	t.Parallel()
	t.Run("when a far reset is withdrawn", func(t *testing.T) {
		s := sized(10)
		s.play(spend(1, 9, 5, always(60))...)
		s.play(step{at: 2, left: 4, reset: 3600}, step{at: 3, left: 3, reset: 58})
		assert.Equal(t, 60.0, s.period())
	})
	t.Run("when two resets come closer together", func(t *testing.T) {
		s := sized(10)
		s.play(drained(3600, step{at: 3601.1, left: 9, reset: 60})...)
		assert.InDelta(t, 60, s.period(), 2)
	})
}

func TestInferredPeriod(t *testing.T) {
	t.Parallel()
	rejection := func(at float64) step { return step{at: at, reset: none, rejected: true} }
	t.Run("is first tried a second after the opening", func(t *testing.T) {
		s := sized(10)
		s.play(drained(none)...)
		assert.InDelta(t, 2.015, s.hold().Until, 0.002)
	})
	t.Run("comes from a rejection's wait", func(t *testing.T) {
		s := sized(10)
		s.play(drained(none, step{at: 2.02, reset: none, rejected: true, retryAfter: 59})...)
		s.play(spend(61.03, 9, 0, always(none))...)
		assert.InDelta(t, 121.045, s.hold().Until, 0.002)
	})
	t.Run("is sought at gaps that double up to half a minute", func(t *testing.T) {
		s := sized(10)
		s.play(drained(none)...)
		for _, gap := range []float64{1, 2, 4, 8, 16, 30, 30} {
			s.play(rejection(s.hold().Until))
			assert.InDelta(t, gap, s.hold().Until-s.now, 0.02)
		}
	})
	t.Run("is narrowed by halves until a thirtieth is in doubt", func(t *testing.T) {
		for shorter, next := range map[float64]float64{270: 285, 295: 300} {
			s := sized(10)
			s.play(drained(none, rejection(1.01+shorter))...)
			s.play(spend(301.02, 9, 0, always(none))...)
			assert.InDelta(t, 301.03+next, s.hold().Until, 0.01)
		}
	})
}
