package queue

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestArrivalsAreCountedOverASpan(t *testing.T) {
	var m arrivalMeter
	for i := range 1000 {
		m.add(1 + float64(i)/100)
	}
	assert.InDelta(t, 100, m.rate(), 2)

	for range 300 {
		m.add(500)
	}
	assert.InDelta(t, 150, m.rate(), 100, "a burst after a lull")
}

func TestRefusalsThatOutrunArrivalsShowABatch(t *testing.T) {
	// Calls used to come at 100 a second.
	refusals := func(every seconds) (n int) {
		b := &Budget{batch: new(batchDetector)}
		for now := 1.0; n < 1000 && !b.isBatch(new(Ticket), now); now += every {
			b.batch.refused(100, now)
			n++
		}
		return n
	}
	assert.Equal(t, 1000, refusals(0.008), "a service, whose calls come much as they did before")
	assert.InDelta(t, 100, refusals(0.001), 80, "a batch, whose next call comes at once")
}

func TestBatchIsForgottenAndHoldsNoCallThatServesARequest(t *testing.T) {
	b := &Budget{batch: new(batchDetector)}
	for range refusalBurst {
		b.batch.refused(0, 1)
	}
	assert.True(t, b.isBatch(new(Ticket), 45))
	assert.False(t, b.isBatch(&Ticket{Serving: true}, 45))
	assert.False(t, b.isBatch(new(Ticket), 300))
}
