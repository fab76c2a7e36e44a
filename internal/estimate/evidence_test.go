package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

// following returns a quota of 100 a minute that follows a model. Its newest count came at 10, with 40
// left and a reset at 70.
func following(m model) *script {
	s := sized(100)
	s.play(step{at: 9.99, left: 40, reset: 60})
	s.model, s.cycle.Strangers = m, 0
	return s
}

func TestResetThatComesTooSoonIsNoWindows(t *testing.T) {
	for name, c := range map[string]struct{ window, reset, doubt float64 }{
		"a period on":                       {60, 130, 0},
		"half a period on":                  {60, 100, contradiction},
		"a little under a stated period":    {60, 129.5, contradiction},
		"and under one that was rounded up": {0, 129.5, 0},
	} {
		s := following(window)
		s.cycle.LastReset = span{Lo: 70, Hi: 70}
		ch := &change{move: passed, count: &count{HasReset: true, Precision: 1, Window: c.window, Reset: span{Hi: c.reset}}}
		assert.InDelta(t, c.doubt, s.judgeNextReset(ch), 0, name)
	}
}

func TestCounterStillHoldsMostOfTheLastWindowAfterItsReset(t *testing.T) {
	for left, doubt := range map[float64]float64{20: 0, 95: contradiction} {
		s := following(counter)
		s.cycle.LastReset = span{Lo: 70, Hi: 70}
		c := &count{Heard: 71, Size: 100, Remaining: left, HasReset: true, Precision: 1, Reset: span{Hi: 130}}
		assert.InDelta(t, doubt, s.judgeCounter(&change{count: c, move: passed, endedSpent: 80}), 0, "%v left", left)
	}
}

func TestCounterNearItsResetHoldsLittleButThisWindowsSpending(t *testing.T) {
	s := following(counter)
	s.tallyWindow(&count{Size: 100, Remaining: 40, UntilReset: span{Hi: 6}})
	assert.InDelta(t, 49, s.cycle.Spent, 0.01)
}

func TestGainBeyondTheMeasuredRateIsNoConstantRate(t *testing.T) {
	s := following(drip)
	s.measureRate(&change{count: &count{Sent: 20}, gain: span{Hi: 9}}, true)
	assert.InDelta(t, 1, s.rates[drip].Hi, 0.01)
	assert.Zero(t, s.judgeLeap(&change{rate: 0.9}))
	assert.Positive(t, s.judgeLeap(&change{rate: 1.1}))
}

func TestWhatAShortfallWeighs(t *testing.T) {
	for name, c := range map[string]struct {
		rejected, neighbour bool
		want                float64
	}{
		"a stranger could explain it": {want: shortfall},
		"a known neighbour does":      {neighbour: true},
		"with a rejection":            {rejected: true, want: contradiction},
	} {
		s := following(bucket)
		if c.neighbour {
			s.crowd.Suspect()
		}
		var evidence doubts
		s.judgePromises(&change{measured: true, count: &count{Sent: 30, HasReset: true, Rejected: c.rejected}}, &evidence)
		assert.InDelta(t, c.want, evidence[bucket], 0, name)
	}
}

func TestSpendingOfUncertainCostProvesNoGain(t *testing.T) {
	for source, gained := range map[measure.Source]bool{measure.Exact: true, measure.Declared: false} {
		s := newScript(measure.Observation{Size: 100, Source: source})
		s.play(step{at: 1, left: 41, reset: 60})
		ch := change{count: &count{Sent: 2, Remaining: 41, Included: span{Lo: 11, Hi: 11}}}
		s.measure(&ch)
		assert.Equal(t, gained, ch.gain.Lo > 0, source)
	}
}

func TestStretchThatSaysNothingOfNeighboursIsDropped(t *testing.T) {
	s := following(bucket)
	s.rate, s.price.Most = 10, 1
	assert.True(t, s.endStretch(&change{count: &count{Sent: 30}}, false), "the bucket may have been full")

	s = following(drip)
	s.rate = 1
	assert.True(t, s.endStretch(&change{count: &count{Sent: 20}, ours: span{Lo: 9, Hi: 9}}, true))
	assert.False(t, s.crowd.Present(), "a measured rate may only have been too high")
}

func TestCallThatCostMoreThanWasBookedBeginsANewStretch(t *testing.T) {
	s := newScript(measure.Observation{Size: 100, Source: measure.Exact})
	s.play(step{at: 1, left: 90, reset: 60})
	s.answer(s.Take(2, 1), step{at: 2, left: 87, reset: 59, cost: 3})
	assert.InDelta(t, 87, s.baseline.Remaining, 0)
}

func TestLogAllowsForAnAbsoluteResetThatWasRoundedUp(t *testing.T) {
	for absolute, doubt := range map[bool]float64{true: 0, false: contradiction} {
		s := following(log)
		c := &count{Sent: 69.5, Heard: 69.5, Size: 100, Remaining: 100, Absolute: absolute, Precision: 1, Included: span{Lo: 1, Hi: 1}}
		assert.InDelta(t, doubt, s.judgeLog(&change{count: c, measured: true}), 0, absolute)
	}
}

func TestBriefCounterIsCreditedOnlyAMeasuredRate(t *testing.T) {
	s := newScript(measure.Observation{Size: 100, Window: 1})
	s.play(step{at: 1, left: 99, reset: 1})
	assert.Less(t, s.rateAs(drip, &s.newest), 1.0)
	s.doubts[counter] = mostDoubt
	assert.InDelta(t, 100, s.rateAs(drip, &s.newest), 0)
}

func TestStatedWindowIsThePeriod(t *testing.T) {
	s := newScript(measure.Observation{Size: 100, Window: 60})
	s.play(step{at: 1, left: 40, reset: 5})
	assert.InDelta(t, 60, s.cycle.Period, 0)
}

func TestFirstCountMayHoldTheCallsThatLeftWithIt(t *testing.T) {
	s := sized(100)
	first := s.Take(1, 1)
	s.Take(1, 1)
	s.answer(first, step{at: 1, left: 98, reset: 60})
	assert.InDelta(t, 1.01, s.cycle.Opened, tiny)
}

func TestRejectionOfCreditedCallsSuspendsTrustForLongerEachTime(t *testing.T) {
	s := following(window)
	for _, resets := range []int{1, 2, 4} {
		s.cycle.Passed = s.cycle.DistrustedUntil + 1
		s.followRejections(&count{Sent: 20, Heard: 20, Rejected: true})
		assert.Equal(t, s.cycle.Passed+resets, s.cycle.DistrustedUntil)
	}
}

func TestRejectionBearsOutACountOfNothing(t *testing.T) {
	s := sized(100)
	s.contradicted = 2
	s.checkBlank(&count{Rejected: true})
	assert.Zero(t, s.contradicted)
}

func TestSlowAnswerOfAWindowKeepsItsSafeBounds(t *testing.T) {
	s := following(window)
	s.Take(20, 5)
	c := count{Sent: 15, Heard: 21, HasReset: true, Told: 50, Included: span{Lo: 1, Hi: 6}}
	s.discountService(&c)
	assert.Equal(t, span{Lo: 1, Hi: 6}, c.Included)
	s.model = bucket
	s.discountService(&c)
	assert.Equal(t, span{Lo: 1, Hi: 1}, c.Included, "a bucket's is taken to have been counted as it arrived")
}

func TestAnotherRoutesCountMayRiseAsACounterDoes(t *testing.T) {
	s := following(counter)
	s.doubts = doubts{bucket: 1, gcra: 1}
	risen := s.observation(step{at: 40, left: 70, reset: 30})
	assert.False(t, s.Overflows(Claim{}, risen))
	s.doubts[counter] = 1
	assert.True(t, s.Overflows(Claim{}, risen))
}
