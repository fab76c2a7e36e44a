package estimate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

var ofTen = measure.Observation{Size: 10}

// drained spends a quota of 10 from its first call, at moment 1, under a reset that stands still.
func drained(reset float64, then ...step) []step {
	return append(spend(1, 9, 0, always(reset)), then...)
}

func TestWindow(t *testing.T) {
	t.Parallel()
	runCreditCases(t, map[string]creditCase{
		"credits the count, however long it waits": {
			like: ofTen, steps: spend(1, 9, 4, always(60)), model: window, credit: map[seconds]float64{2: 4, 1000: 4},
		},
		"is tried at the reset, as the first answer placed it": {
			like: ofTen, steps: drained(60), model: window, credit: map[seconds]float64{62: 0}, next: 61.015,
		},
		"takes the probe's word for the next window": {
			like: ofTen, steps: drained(60, step{at: 61.02, left: 9, reset: 60}), model: window, credit: map[seconds]float64{62: 9},
		},
		"tightens a reset that is written in whole seconds": {
			like: ofTen, steps: []step{{at: 1, left: 1, reset: 30}, {at: 1.4, left: 0, reset: 29}}, model: window, next: 30.415,
		},
		"allows a fine reset a server's jitter": {
			like:  measure.Observation{Size: 10, Precision: measure.Millisecond},
			steps: []step{{at: 1, left: 9, reset: 60}, {at: 2, left: 8, reset: 59.025}}, model: window,
		},
		"waits as long as a rejection says": {
			like: ofTen, steps: drained(60, step{at: 2, reset: 59, rejected: true, retryAfter: 90}), model: window, next: 92.01,
		},
	})
}

func TestLog(t *testing.T) {
	t.Parallel()
	// Five calls at moment 1 and five at 21, of which the first five come back and are spent again.
	twoBursts := slices.Concat(spend(1, 9, 5, always(60)), spend(21, 4, 0, always(40)), spend(61.2, 4, 0, always(20)))
	runCreditCases(t, map[string]creditCase{
		"is known when a reset frees only the oldest units": {like: ofTen, steps: twoBursts[:11], model: log},
		"allows for a slow answer having been counted early": {
			like: measure.Observation{Size: 2, Window: 2}, model: log, next: 4.06,
			steps: []step{{at: 1, took: 0.15, left: 1, reset: 2}, {at: 2, took: 0.1, reset: 1}, {at: 3, took: 0.05, reset: 1}},
		},
		"credits each unit a period after it was counted": {like: ofTen, steps: twoBursts, model: log, next: 81.09},
	})
	s := newScript(ofTen)
	s.play(twoBursts...)
	assert.InDelta(t, 81.1, s.Check(s.now, Demand{Cost: 5}).Until, 0.1, "five units")
	assert.InDelta(t, 121.25, s.expiryAt(6), 0.1, "a sixth")
}

func TestCounter(t *testing.T) {
	t.Parallel()
	stated := measure.Observation{Size: 10, Window: 60}
	// Each unit takes 6 s to come back, from the reset at 61.
	refilling := []step{{at: 67.1, left: 0, reset: 54}, {at: 76.1, left: 0, reset: 45}, {at: 85.1, left: 1, reset: 36}}
	runCreditCases(t, map[string]creditCase{
		"spreads the last window's spending over this one": {
			like: stated, steps: drained(60, refilling...), model: counter, credit: map[seconds]float64{91.11: 2, 115.11: 6},
		},
		"frees this window's spending after the reset": {
			like: stated, steps: drained(60, refilling...), model: counter, credit: map[seconds]float64{121.01: 7, 161.01: 9},
		},
		"takes its period from two resets, if the first window was seen from partway": {
			like: ofTen, model: counter, credit: map[seconds]float64{61.11: 2},
			steps: drained(30, step{at: 37.1, left: 0, reset: 54}, step{at: 46.1, left: 0, reset: 45}, step{at: 55.1, left: 1, reset: 36}),
		},
		"frees nothing of a window that went by unused": {
			like: stated, model: counter, credit: map[seconds]float64{200: 9, 240: 9},
			steps: drained(60, append(refilling, step{at: 190, left: 9, reset: 51})...),
		},
	})
	t.Run("is waited for past the reset only if that costs a window little", func(t *testing.T) {
		large, small := sized(100), sized(10)
		large.play(spend(1, 99, 0, func(left float64) float64 { return 60 - float64(int((99-left)/50)) })...)
		small.play(drained(60)...)
		assert.InDelta(t, 61.62, large.hold().Until, 0.02)
		assert.InDelta(t, 61.01, small.hold().Until, 0.02)

		for size, due := range map[float64]float64{10: 2.11, 3: 2.01} {
			brief := newScript(measure.Observation{Size: size, Window: 1})
			brief.play(spend(1, size-1, 0, always(1))...)
			assert.InDelta(t, due, brief.hold().Until, 0.02, "%v a second", size)
		}
	})
}

func TestDrip(t *testing.T) {
	t.Parallel()
	runCreditCases(t, map[string]creditCase{
		// 10 units came back in at most 5.17 s, and one of them may be a fraction that was there before.
		"credits the rate that the counts prove": {
			like: measure.Observation{Size: 40}, model: drip, credit: map[seconds]float64{7.61: 10.8, 100: 40},
			steps: append(spend(1, 39, 0, always(none)), step{at: 6.6, left: 9, reset: none}),
		},
		"credits a stated rate from the first count": {
			like: measure.Observation{Size: 100, Refill: 2}, steps: []step{{at: 1, left: 0, reset: none}}, model: drip, next: 1.51,
		},
		"allows for a stated rate having been rounded up": {
			like: measure.Observation{Size: 0.17, Refill: 0.17}, steps: []step{{at: 1, left: 0, reset: none}}, model: drip, next: 1.01 + 1/0.165,
		},
		"holds no more than it has shown": {
			like: measure.Observation{Size: 100, Refill: 2}, steps: spend(1, 4, 0, always(none)), model: drip, credit: map[seconds]float64{60: 5}, next: 1.59,
		},
		"tries at the reset when that is sooner than the proved rate": {
			like: ofTen, model: drip, next: 25.02,
			steps: drained(6, step{at: 7.1, left: 0, reset: 6}, step{at: 13.1, left: 0, reset: 6}, step{at: 19.01, left: 0, reset: 5}),
		},
	})
}

func TestBucket(t *testing.T) {
	t.Parallel()
	untilFull := func(left float64) float64 { return 6 * (10 - left) }
	runCreditCases(t, map[string]creditCase{
		// 9 units at least come back in 61 s at most.
		"credits what is used over the time to the reset": {
			like: ofTen, steps: spend(1, 9, 0, untilFull), model: bucket, credit: map[seconds]float64{31.19: 4.4, 500: 10}, next: 8,
		},
		"prefers the stated rate, if the counts allow it": {
			like: measure.Observation{Size: 10, Window: 60}, steps: spend(1, 9, 0, untilFull), model: bucket, credit: map[seconds]float64{31.19: 5}, next: 7.19,
		},
		"is believed over a stated rate that is too high": {
			like: measure.Observation{Size: 10, Window: 6}, steps: spend(1, 9, 0, untilFull), model: bucket, next: 8,
		},
		"is known from a reset that moves by a tenth of a second": {
			like:  measure.Observation{Size: 10, Precision: measure.Millisecond},
			steps: []step{{at: 1, left: 9, reset: 0.12}, {at: 1.02, left: 8, reset: 0.22}}, model: bucket,
		},
	})
	t.Run("allows a server half a percent of rounding, and not two", func(t *testing.T) {
		for reset, fits := range map[float64]bool{50.3: true, 51: false} {
			s := newScript(measure.Observation{Size: 100_000, Precision: measure.Millisecond, Source: measure.Exact})
			s.play(step{at: 1, left: 75_000, reset: 25, cost: 25_000}, step{at: 1.02, left: 50_000, reset: reset, cost: 25_000})
			assert.Equal(t, fits, s.rates[bucket].Lo > 990, "a reset in %v s", reset)
		}
	})
	t.Run("takes calls that left well before a slow one to be in its count", func(t *testing.T) {
		s := newScript(measure.Observation{Size: 100, Refill: 1})
		s.play(step{at: 1, left: 60, reset: none})
		s.Take(1.9, 10)
		s.play(step{at: 2.25, took: 2, left: 50, reset: none})
		assert.InDelta(t, 51.7, s.credit(s.now), 0.1)
	})
	t.Run("credits the refill of slow calls that are still in flight", func(t *testing.T) {
		// Ten calls a second for 4 s, of which the first is answered only now. The bucket never ran low.
		s := newScript(measure.Observation{Size: 20, Refill: 10})
		s.play(step{at: 1, left: 19, reset: none})
		first := s.Take(2, 1)
		for i := 1.0; i < 40; i++ {
			s.Take(2+i/10, 1)
		}
		s.answer(first, step{at: 2, took: 4, left: 19, reset: none})
		assert.InDelta(t, 14, s.credit(6), 1.5)
	})
}

func TestGCRA(t *testing.T) {
	t.Parallel()
	worth := func(left float64) float64 { return max(6*left, 6) }
	runCreditCases(t, map[string]creditCase{
		// 9 units are worth 55 s at most.
		"credits what remains over the time to the reset": {
			like: ofTen, steps: spend(1, 9, 0, worth), model: gcra, credit: map[seconds]float64{31.19: 4.88, 500: 10}, next: 7.33,
		},
	})
}

func TestEvidence(t *testing.T) {
	t.Parallel()
	c := &count{HasReset: true}
	weigh := func(q *Quota, against model, doubt float64, times int) {
		var evidence doubts
		for m := range models {
			if m != window && m != bucket {
				evidence[m] = mostDoubt
			}
		}
		evidence[against] = doubt
		for range times {
			q.choose(c, &evidence)
		}
	}
	for name, tc := range map[string]struct {
		contradictions int     // of the bucket
		then           float64 // against the window,
		overturnedBy   int     // so many times
	}{
		"a contradiction outweighs two shortfalls, but not three":    {1, shortfall, 3},
		"a long lead is lost to seven contradictions, and no sooner": {100, contradiction, 7},
	} {
		t.Run(name, func(t *testing.T) {
			q := NewQuota(measure.Counted)
			weigh(q, bucket, contradiction, tc.contradictions)
			weigh(q, window, tc.then, tc.overturnedBy-1)
			assert.Equal(t, window, q.model)
			weigh(q, window, tc.then, 1)
			assert.Equal(t, bucket, q.model)
		})
	}
}
