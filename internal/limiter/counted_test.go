package limiter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
)

var oneUnit = Demand{Cost: 1}

func takeOne(l Limiter, now seconds) *Claim {
	c := &Claim{Demand: oneUnit}
	l.Take(now, c)
	return c
}

// withCount is a response to a call sent at a moment, which leaves so many of ten until a minute later.
func withCount(result Result, sent seconds, left float64) *Outcome {
	limit := &parse.Limit{Quota: 10, Remaining: left, Window: parse.Unknown, Reset: time.Minute, Precision: time.Second}
	return &Outcome{Result: result, Sent: sent, Responded: true, Count: &Count{Limit: limit, Charged: 1, CountedBy: sent}}
}

// quotaWith returns a quota whose calls at moment 1 have taken it down to left.
func quotaWith(left float64) *Quota {
	q := NewQuota(measure.Counted)
	for n := 9.0; n >= left; n-- {
		q.Settle(1, takeOne(q, 1), withCount(Answered, 1, n))
	}
	return q
}

func TestQuotaChargesAnOutcomeWithNoCount(t *testing.T) {
	for name, tc := range map[string]struct {
		Outcome
		left float64
	}{
		"answered":            {Outcome{Result: Answered}, 4},
		"failed":              {Outcome{Result: Failed}, 4},
		"failed, never sent":  {Outcome{Result: Failed, NeverSent: true}, 5},
		"withdrawn":           {Outcome{Result: Withdrawn}, 5},
		"throttled":           {Outcome{Result: Throttled}, 5},
		"another counter's":   {Outcome{Result: Misrouted}, 5},
		"known to leave more": {Outcome{Result: Answered, Sent: 2, AtLeast: 8}, 8},
	} {
		t.Run(name, func(t *testing.T) {
			q := quotaWith(5)
			assert.Zero(t, q.Settle(3, takeOne(q, 2), &tc.Outcome))
			assert.Equal(t, tc.left, q.State(3).Remaining)
			assert.Zero(t, q.State(3).InFlight)
		})
	}
}

func TestQuotaExplainsAThrottle(t *testing.T) {
	oversized := withCount(Throttled, 2, 5)
	oversized.Count.Charged = 11
	refused := Finding{Explains: true, Pause: true, Worsened: true}
	for name, tc := range map[string]struct {
		left float64
		*Outcome
		want Finding
	}{
		"whose count is spent":             {5, withCount(Throttled, 2, 0), refused},
		"not if its count has room":        {5, withCount(Throttled, 2, 5), Finding{}},
		"with no count, if it was spent":   {0, &Outcome{Result: Throttled, Sent: 2}, refused},
		"of a call that can never be paid": {5, oversized, Finding{Explains: true}},
	} {
		t.Run(name, func(t *testing.T) {
			q := quotaWith(tc.left)
			assert.Equal(t, tc.want, q.Settle(2, takeOne(q, 2), tc.Outcome))
		})
	}
}

func TestQuotaHolds(t *testing.T) {
	assert.Zero(t, quotaWith(1).Check(2, &oneUnit))

	q := quotaWith(0)
	assert.Equal(t, Hold{Until: q.State(2).ResetDue, Reason: hooks.WaitQuota}, q.Check(2, &oneUnit))
	takeOne(q, 62)
	assert.Equal(t, hooks.WaitLearning, q.Check(62, &oneUnit).Reason)

	foundSpent := NewQuota(measure.Counted)
	foundSpent.Settle(1, &Claim{Demand: oneUnit}, withCount(Answered, 1, 0))
	assert.True(t, foundSpent.Check(2, &oneUnit).Guess)
}

func TestQuotaComparesAnotherRoutesCount(t *testing.T) {
	q, noReset := quotaWith(3), withCount(Answered, 2, 2)
	noReset.Count.Reset = parse.Unknown
	assert.Equal(t, Likely, q.Compare(2, &Claim{}, withCount(Answered, 2, 2)))
	assert.Equal(t, Unlikely, q.Compare(2, &Claim{}, noReset))
	assert.Equal(t, Impossible, q.Compare(2, &Claim{}, withCount(Answered, 2, 9)))
}

func TestSlotLastsUntilTheBodyEnds(t *testing.T) {
	s := NewSlots(2)
	answered, failed := takeOne(s, 1), takeOne(s, 1)
	assert.Equal(t, Hold{Until: moment.Never, Reason: hooks.WaitConcurrency}, s.Check(1, &oneUnit))

	assert.True(t, s.Settle(2, answered, &Outcome{Responded: true}).KeptForBody)
	assert.Zero(t, s.Settle(2, failed, &Outcome{Result: Failed}))
	assert.Zero(t, s.Check(2, &oneUnit))
	assert.NotZero(t, s.Check(2, &Demand{Cost: 1, Reserve: 0.5}), "the last slot is reserved")

	s.Settle(3, answered, &Outcome{Result: BodyEnded})
	assert.Equal(t, 2.0, s.State(3).Remaining)
}

func TestSlotsThatOthersHeldAreTriedAgain(t *testing.T) {
	s, stream := NewSlots(0), &Claim{Demand: oneUnit}
	assert.True(t, s.Settle(1, stream, withCount(Answered, 1, 9)).KeptForBody)

	now := seconds(2)
	for _, gap := range []seconds{1, 2, 4} {
		c := takeOne(s, now)
		assert.True(t, s.Settle(now, c, withCount(Throttled, now, 0)).Explains)
		s.Settle(now, c, &Outcome{Result: BodyEnded})
		assert.Equal(t, Hold{Until: now + gap, Reason: hooks.WaitConcurrency, Guess: true, Unsure: true}, s.Check(now, &oneUnit))
		now += gap
		assert.Zero(t, s.Check(now, &oneUnit))
	}
	probe := takeOne(s, now)
	assert.NotZero(t, s.Check(now, &oneUnit), "one probe at a time")
	s.Settle(now, probe, withCount(Answered, now, 8))
	assert.Zero(t, s.Check(now, &oneUnit))
}

func TestTokenBucketCredit(t *testing.T) {
	for name, tc := range map[string]struct {
		spent       float64 // at moment 1, of 10 that come back at 2 a second
		demand      Demand
		ahead, want float64
	}{
		"within the burst":               {9, oneUnit, 0, 1},
		"beyond it":                      {10, oneUnit, 0, 1.5},
		"behind others":                  {10, oneUnit, 9, 6},
		"leaving a reserve":              {8, Demand{Cost: 1, Reserve: 0.2}, 0, 1.5},
		"dearer than the burst, if full": {4, Demand{Cost: 15}, 0, 3},
		"after such a call":              {15, oneUnit, 0, 4},
	} {
		t.Run(name, func(t *testing.T) {
			b := NewTokenBucket(2, 10, 20)
			b.Take(1, &Claim{Cost: tc.spent})
			assert.InDelta(t, tc.want, b.Forecast(1, &tc.demand, tc.ahead), 0.001)
			if tc.ahead == 0 {
				assert.InDelta(t, tc.want, max(1, b.Check(1, &tc.demand).Until), 0.001)
			}
		})
	}
}

func TestTokenBucketRefillsFromWhenTheBurstArrived(t *testing.T) {
	for trip, left := range map[seconds]float64{0.1: 0, 1: 1.4} {
		b := NewTokenBucket(2, 10, 10)
		first := takeOne(b, 1)
		for range 9 {
			takeOne(b, 1)
		}
		b.Settle(1+trip, first, &Outcome{})
		assert.InDelta(t, left, b.State(1+trip).Remaining, 0.001, "after an answer in %v s", trip)
	}
}

func TestQuickTokenBucketIsHeldBackByOnlyPartOfItsBurst(t *testing.T) {
	b := NewTokenBucket(100, 10, 10)
	b.Settle(1.3, takeOne(b, 1), &Outcome{})
	assert.InDelta(t, 4, b.level, 1)
}

func TestWhatAnEndedCallLeavesInALedger(t *testing.T) {
	for name, c := range map[string]struct {
		outcome Outcome
		settled float64
	}{
		"one that may have run": {Outcome{Result: Failed}, 1},
		"one that was not sent": {Outcome{Result: Failed, NeverSent: true}, 0},
	} {
		b, s := NewTokenBucket(1, 5, 5), NewSlots(5)
		for _, l := range []Limiter{b, s} {
			l.Settle(1, &Claim{Demand: oneUnit}, &c.outcome) // It never drew on the limiter.
			l.Settle(1, takeOne(l, 1), &c.outcome)
		}
		want := measure.Ledger{Settled: c.settled, TookAt: 1}
		assert.Equal(t, []measure.Ledger{want, want}, []measure.Ledger{b.Ledger(), s.Ledger()}, name)
	}
}

func TestSlotIsFreedWhenTheBodyEnds(t *testing.T) {
	s := NewSlots(0)
	c := takeOne(s, 1)
	s.Settle(1, c, withCount(Answered, 1, 3))
	assert.InDelta(t, 10, s.State(1).Size, 0)
	assert.False(t, s.Settle(2, c, &Outcome{Result: BodyEnded, Responded: true}).KeptForBody)
	assert.Zero(t, s.State(2).InFlight)
}

func TestStatedSizeIsTheMostThatACallCanCost(t *testing.T) {
	s := quotaWith(5).State(1)
	assert.Equal(t, []float64{10, 10}, []float64{s.Size, s.MaxCost})
}
