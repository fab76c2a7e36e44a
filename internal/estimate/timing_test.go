package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

func TestWhenAResetIsGuessedToBeRoundedUp(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Quota)
		want   bool
	}{
		"openings keep reading 61 s":       {func(*Quota) {}, true},
		"of a stated minute, at once":      {func(q *Quota) { q.newest.Window, q.cycle.Alike = 60, 1 }, true},
		"not of another stated period":     {func(q *Quota) { q.newest.Window = 61 }, false},
		"not if it is written as a wait":   {func(q *Quota) { q.newest.Absolute = false }, false},
		"or in milliseconds":               {func(q *Quota) { q.newest.Precision = measure.Millisecond }, false},
		"or the server has been late":      {func(q *Quota) { q.cycle.Late = true }, false},
		"or a reset has been further away": {func(q *Quota) { q.cycle.Period = 120 }, false},
		"or that would leave no window":    {func(q *Quota) { q.cycle.OpeningTold, q.cycle.Period, q.cycle.Passed = 1, 1, 1 }, false},
	} {
		s := following(window)
		s.newest.Absolute, s.cycle.OpeningTold, s.cycle.Alike = true, 61, 2
		c.change(s.Quota)
		assert.Equal(t, c.want, s.roundsUp(), name)
	}
}

func TestWindowThatWeOpenedIsDueAPeriodLater(t *testing.T) {
	s := following(window)
	s.cycle.Opened, s.cycle.Passed = 9.4, 1
	assert.InDelta(t, 69.4, s.dueAt(), 0.01)
}

func TestLateServerIsGivenAnotherStep(t *testing.T) {
	s := following(log)
	s.cycle.Passed, s.cycle.Previous, s.doubts = 1, 0, doubts{drip: 1, counter: 1, bucket: 1, gcra: 1}
	expiry, freed := s.expiryAt(100), s.counterRefill(10, 71)
	s.cycle.Late = true
	assert.InDelta(t, expiry+1, s.expiryAt(100), tiny)
	assert.Positive(t, freed)
	assert.Zero(t, s.counterRefill(10, 71))
}

func TestOwnRecordDoesNotOpenAWindowBeforeItsReset(t *testing.T) {
	s := following(window)
	s.answeredIn(5)
	s.cycle.Passed, s.cycle.Reset, s.doubts = 1, span{Lo: 80, Hi: 80}, doubts{drip: 1, counter: 1}
	assert.InDelta(t, 80, s.expiryAt(100), 0.01)
}

func TestHowHighRefillIsTrustedToRaiseACount(t *testing.T) {
	for m, want := range map[model]float64{bucket: 100, counter: 100, drip: 41, gcra: 41} {
		assert.InDelta(t, want, following(m).capacity(), 0, m.String())
	}
}

func TestBucketThatWasFullLosesItsRefillBeforeTheCallsInFlight(t *testing.T) {
	s := following(bucket)
	s.rate, s.price.Most = 10, 1
	s.Take(25, 30)
	assert.InDelta(t, 70, s.replay(26), 0.01)
}

func TestWhichHoldsAreNoGuess(t *testing.T) {
	for m, guess := range map[model]bool{counter: false, drip: false, gcra: true} {
		s := following(m)
		s.rate = 0.1
		assert.Equal(t, guess, s.guessed(30, 50), "under model %d", m)
		assert.False(t, s.guessed(10.5, 50), "a hold that ends before a probe could be answered")
	}
}

func TestLogThatMayBeABucketIsTested(t *testing.T) {
	s := following(log)
	assert.InDelta(t, 11.5, s.testAt(1), 0.1)
	s.doubts[bucket] = 1
	assert.Equal(t, never, s.testAt(1))
}

func TestCounterThatWillFreeNothingIsProbedAtItsReset(t *testing.T) {
	s := following(counter)
	s.rate, s.level, s.doubts[counter] = 1, 0, 1
	assert.InDelta(t, 70, s.refillAt(50), 0.1)
}

func TestForecastErrsOnTheEarlySide(t *testing.T) {
	one := Demand{Cost: 1}
	s := following(drip)
	s.rate, s.level, s.optimisticCredit, s.ledger.TookAt = 0.001, 0, 0, 10
	assert.Less(t, s.Forecast(10, one, 0), 72.0, "however low a drip's proved rate, its reset brings a unit")

	s = following(counter)
	s.rate, s.level, s.optimisticCredit = 0.1, 0, 0
	assert.InDelta(t, 70, s.Forecast(10, one, 99), 1, "a counter may free its size in a period")

	s = following(window)
	assert.InDelta(t, 70, s.Forecast(10, one, 50), 0.1, "what is left now does not pay for a call behind more than that")
}

func TestBestGuesses(t *testing.T) {
	s := following(drip)
	s.rate, s.rates[drip] = 1, span{Lo: 1, Hi: 1.5}
	assert.InDelta(t, 1.25, s.Refill(), 0, "between close bounds")
	s.rates[drip].Hi = never
	assert.InDelta(t, 1, s.Refill(), 0, "and otherwise what is proved")

	s = following(log)
	s.level = 0
	assert.InDelta(t, 70+2*60, s.Expect(10, Demand{Cost: 1}, 250), 0.2, "a log gives its size in each whole period")
}

func TestWhatIsInferredOfAnUnnamedReset(t *testing.T) {
	opened := func() *script {
		s := sized(10)
		s.play(step{at: 1, left: 9, reset: none})
		s.cycle.Period = 30
		return s
	}
	s := opened()
	s.answered.Add(5, 12, 30)
	s.inferReset(&change{count: &count{Sent: 6, Size: 10}})
	assert.Equal(t, longAgo, s.cycle.Opened, "more has been accepted since the opening than a window holds")

	s = opened()
	s.inferReset(&change{count: &count{Sent: 40, CountedBy: 40, Size: 10}, gain: span{Lo: 3}, partly: true})
	assert.Equal(t, longAgo, s.cycle.Opened, "a gain of only a part opens no window")

	s = opened()
	s.inferReset(&change{count: &count{Sent: 40, Heard: 40, Size: 10, Rejected: true}})
	assert.Zero(t, s.cycle.Period, "a rejection after a whole period refutes it")

	s = opened()
	s.model, s.cycle.Shorter = log, 30
	s.answered.Add(20, 10, 30)
	assert.InDelta(t, 50, s.inferredDueAt(), 0.1, "a log is due a period after the oldest unit that it holds")
}

func TestRelayedCounts(t *testing.T) {
	s := following(window)
	relay := NewRelay(s.Quota, s.ledger)
	reading := s.Reading(nil)
	reading.Rejected, reading.Retry = true, 30
	relay.Hear(s.Quota, &reading, 10, 9.99, 0, 1)
	assert.InDelta(t, 39.99, relay.q.retryAt, tiny, "a wait that another member was told")
	assert.InDelta(t, 41, s.Reading(relay).Supply, 0, "what the window held is passed on")

	relay.q.retryAt, relay.q.newest.Sent, relay.q.newest.Reset.Hi = 0, 70, 100
	assert.InDelta(t, 100, relay.q.refillAt(1), 0, "another member's probe has read the next reset")

	relay = NewRelay(s.Quota, s.ledger)
	brief := &measure.Reading{Size: 100, Remaining: 40, Told: 1, Precision: 1, Reset: [2]seconds{0, 1}, Left: [2]seconds{0, 2}}
	relay.Hear(s.Quota, brief, 70, 70, 0, 1)
	q := relay.q
	q.model, q.doubts, q.cycle.Period, q.rates[drip] = log, doubts{window: mostDoubt}, 1, span{Lo: 9, Hi: 11}
	relay.Hear(s.Quota, brief, 70, 70, 0, 1)
	assert.True(t, q.model.steady(), "a brief log that flows evenly is better taken for a bucket")
}

func TestOnlyCallsStillOnTheirWayAreUncountedByABucket(t *testing.T) {
	for m, want := range map[model]float64{window: 3, bucket: 1} {
		s := following(m)
		s.Take(11, 2)
		s.Take(20, 1)
		assert.InDelta(t, want, s.Uncounted(20.1), 0, m.String())
	}
}
