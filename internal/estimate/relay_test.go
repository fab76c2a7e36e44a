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
	r.Rebase(10, 1)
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

// windowReading is a count of a window of 100 that ends at 70 s, from a call that left at sent.
func windowReading(sent seconds, remaining, included float64) *measure.Reading {
	left := 70 - sent
	return &measure.Reading{
		Size: 100, Remaining: remaining, Cost: 1, Included: included, Window: 60,
		Told: left, Precision: 1, Reset: [2]seconds{left - 1, left}, Left: [2]seconds{left - 1, left + 1},
	}
}

// The first count shows 3 units more spent than the totals have, and the second shows none.
func TestANewcomersFirstCallsAreNoRefill(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		members int
		want    model
	}{
		"three members joined and reported them": {4, window},
		"nobody joined, so units came back":      {1, counter},
	} {
		local := NewQuota(measure.Counted)
		r := NewRelay(local, measure.Ledger{Settled: 1})
		r.mostMembers = 1
		r.Hear(local, windowReading(10, 96, 0), 10, 10, 0, 1)
		r.Follow(10.1, measure.Ledger{Settled: 4})
		r.Rebase(10.1, tt.members)
		r.Follow(20, measure.Ledger{Settled: 99})
		r.Hear(local, windowReading(20, 1, 99), 20, 20, 0, 99)
		assert.Equal(t, tt.want, r.q.model, name)
	}
}

func TestARelayChecksAWeightAgainstTheOthersCounts(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		ownCounts         int // each shows 4 more used
		relayedUsed, want float64
	}{
		"they bear it out":                {3, 40, 4},
		"they show a part of it":          {3, 42, 2},
		"they show it to be chance":       {3, 41, 1},
		"it is settled, and so they drip": {8, 41, 4},
	} {
		local := NewQuota(measure.Counted)
		for i := range tt.ownCounts {
			local.price.See(&count{Size: 100, Remaining: float64(96 - 4*i), Own: 1}, true, false)
		}
		r := NewRelay(local, measure.Ledger{Settled: 10})
		r.Hear(local, windowReading(10, 100-tt.relayedUsed, 10), 10, 10, 0, 10)
		assert.InDelta(t, tt.want, r.q.price.Scale, 0, name)
	}
}

func TestARelayIsLessSureOfWhatWasLearnedAmongNeighbours(t *testing.T) {
	t.Parallel()
	for neighbours, want := range map[bool]float64{false: mostDoubt, true: shortfall} {
		local := NewQuota(measure.Counted)
		local.model, local.doubts[window] = counter, mostDoubt
		if neighbours {
			local.crowd.Suspect()
		}
		r := NewRelay(local, measure.Ledger{})
		assert.Equal(t, counter, r.q.model)
		assert.InDelta(t, want, r.q.doubts[window], 0)
	}
}
