package estimate

import (
	"math"

	"github.com/headroom/headroom/internal/measure"
)

const (
	// widestMargin is the largest part of a quota that is left unspent for any one reason.
	widestMargin = 0.25
	// widestLoss takes its place where what is held back is lost at each reset.
	widestLoss = 0.125
	// estimateMargin is the least part of a quota that is kept against errors in estimated costs.
	estimateMargin = 0.02
	// estimateError is the lasting relative error in the estimated cost of the calls in flight.
	estimateError = 0.25
	// burstCalls is how many calls' worth of a shared bucket is left for the neighbours' bursts.
	burstCalls = 8
	// counterBurstCalls is the same for a counter, where what is held back is lost in every window.
	counterBurstCalls = 3
	// windowRounds is how many times what neighbours spend for each call of ours is left of a window.
	windowRounds = 2
	// crowdError is how many times their usual spending neighbours may spend while our calls are in flight.
	crowdError = 1.5
)

// margin is the credit left unspent against what cannot be seen: rounding, errors in cost and others' calls.
func (q *Quota) margin(d Demand) float64 {
	margin, size := 0.0, q.size()
	if q.model.steady() {
		margin = min(q.price.Rounding(), widestMargin*size)
	}
	if q.price.Source == measure.Estimated {
		// The error shrinks as the scale is measured.
		relativeError := estimateError + 1/float64(1+q.price.Measurements)
		forThisCall := min(widestLoss*size, max(estimateMargin*size, measure.CostError*q.cost(d)))
		return margin + forThisCall + relativeError*q.ledger.InFlight*q.price.Scale
	}
	return margin + q.crowdMargin(q.cost(d))
}

func (q *Quota) crowdMargin(cost float64) float64 {
	others, size := q.crowd.Factor()-1, q.size()
	switch {
	case !q.crowd.Present():
		return 0
	case q.model == counter && !q.cycle.Brief(&q.newest):
		// Over a second or two, neighbours make a bucket look like a counter, so both get the bucket's margin.
		return min(widestLoss*size, (others+counterBurstCalls)*cost)
	case q.model.steady():
		// This is the same for every caller: one that kept less would take the refill from all the rest.
		return min(widestMargin*size, max(widestLoss*size, burstCalls*cost))
	}
	return min(widestLoss*size, math.Round(windowRounds*others)*cost) + crowdError*others*q.ledger.InFlight*q.price.Scale
}
