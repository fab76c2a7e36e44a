package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

func TestWhenARelayedLogIsTakenForABucket(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		period      seconds
		measured    span
		windowDoubt float64
		want        bool
	}{
		"an even refill, every second": {1, span{Lo: 90, Hi: 120}, mostDoubt, true},
		"too loosely measured":         {1, span{Lo: 50, Hi: 400}, mostDoubt, false},
		"it comes back in bursts":      {1, span{Lo: 90, Hi: 120}, contradiction, false},
		"the resets could tell":        {60, span{Lo: 90, Hi: 120}, mostDoubt, false},
	} {
		q := NewQuota(measure.Counted)
		q.newest = count{HasReset: true, Precision: 1}
		q.model, q.cycle.Period, q.rates[drip], q.doubts[window] = log, tt.period, tt.measured, tt.windowDoubt
		assert.Equal(t, tt.want, q.evenlyRefilled(&q.newest), name)
	}
}

// The count may or may not include the fleet's last 10 units, so only a call can show what is left.
func TestARelayTriesItsLastUnitsWhenNoReadingComes(t *testing.T) {
	t.Parallel()
	local := NewQuota(measure.Counted)
	r := NewRelay(local, measure.Ledger{Settled: 95})
	reading := measure.Reading{
		Size: 100, Remaining: 5, Cost: 1, Included: 85, Window: 60,
		Told: 60, Precision: 1, Reset: [2]seconds{59, 61}, Left: [2]seconds{59, 61},
	}
	r.Hear(local, &reading, 10, 10, 0, 95)
	r.Rebase(10)
	assert.InDelta(t, 10.1, r.ReadyAt(10, Demand{Cost: 1}), tiny)
}

func TestARelayPassesOnNoSupplyThatRestsOnAWeight(t *testing.T) {
	t.Parallel()
	for weight, want := range map[float64]float64{1: 39, 2: 0} {
		local := NewQuota(measure.Counted)
		local.price.Scale = weight
		r := NewRelay(local, measure.Ledger{Settled: 20})
		r.Hear(local, &measure.Reading{Size: 40, Remaining: 34, Cost: 1, Included: 5}, 10, 10, 0, 20)
		assert.InDelta(t, want, r.q.supply, 0, "a weight of %v", weight)
	}
}
