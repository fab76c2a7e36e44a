package measure

import "math"

// A Source is where the cost of a call comes from.
type Source uint8

// The sources of a cost.
const (
	Counted   Source = iota // one for each call, times a weight that the counts show
	Exact                   // the server's own figure, or the content length
	Declared                // the user's figure
	Estimated               // a guess from the request, times a learned factor
)

const (
	// coarseStep is the number of units to which some vendors round their token counts.
	coarseStep = 1000
	// CostError is how many times its declared or estimated cost a call may really be charged.
	CostError = 2
	// weightSamples is how many different amounts used must share a divisor before that is taken for
	// the weight of every call. Two even ones are too often chance.
	weightSamples = 3
	// settledSamples is how many make it so sure that units which drip back do not undo it.
	settledSamples = 8
	// estimateMemory is the weight that earlier stretches keep in the scale of estimated costs. It is
	// low because the mix of calls changes.
	estimateMemory = 0.6
)

// A Price turns our units into the server's.
type Price struct {
	// Source is where the costs come from.
	Source Source
	// Scale is the server's units for each of ours.
	Scale float64
	// Most is the most that Scale could be, until a fall has been measured.
	Most float64
	fine bool // the counts are not rounded to coarseStep

	// Divisor is the greatest common divisor of the amounts used.
	Divisor  float64
	lastUsed float64 // the last of those amounts
	amounts  int     // how many there have been
	// relayedDivisor is the same divisor for the amounts that [Price.Borrow] was given.
	relayedDivisor float64

	falls ratio // for estimated costs: how far the count fell, to what we spent meanwhile
	// Measurements is how many falls have been measured, for any source.
	Measurements int
}

// A ratio is that of two fading sums.
type ratio struct{ over, under float64 }

func (r *ratio) add(over, under, memory float64) float64 {
	r.over, r.under = r.over*memory+max(over, 0), r.under*memory+under
	return r.over / r.under
}

// NewPrice returns a price of one for one, for costs that come from source.
func NewPrice(source Source) Price { return Price{Source: source, Scale: 1, Most: never} }

// Adopt starts afresh if source is a better one, and reports whether it was.
func (p *Price) Adopt(source Source) bool {
	better := (source == Exact || source == Declared) && source != p.Source && p.Source != Exact
	if better {
		*p = NewPrice(source)
	}
	return better
}

// See takes the hints that a single count gives. The amount used includes this call, so it bounds
// the cost. When every call costs five, it is always a multiple of five, until units drip back.
func (p *Price) See(c *Count, sizeStated, dripping bool) (rescaled bool) {
	used := c.Used()
	p.fine = p.fine || p.Certain() || math.Mod(c.Remaining, coarseStep) != 0
	if !sizeStated || c.Own == 0 || used <= 0 || p.Source == Exact || p.Source == Declared {
		return false
	}
	if p.Measurements == 0 {
		p.Most = min(p.Most, max(used/c.Own, 1))
	}
	if p.Measurements == 0 && p.Source == Estimated {
		p.Scale = min(p.Scale, used/c.Own)
	}
	if p.Source == Estimated || p.Divisor == 1 || used == p.lastUsed || dripping && p.amounts >= settledSamples {
		return false
	}
	p.amounts++
	p.Divisor, p.lastUsed = gcd(p.Divisor, used), used
	p.Most = min(p.Most, p.Divisor)
	if p.amounts < weightSamples || p.Scale == p.Divisor {
		return false
	}
	p.Scale = p.Divisor
	return true
}

// Borrow is for counts that come second hand, which are too few to show a weight. It takes the weight
// from own, the price that this process has learned, and used from such a count. Until that weight is
// settled it may be chance, so it must divide these amounts too. A process that imagined one would wait
// for several units at once, and never get them while the others take each as it comes.
func (p *Price) Borrow(own *Price, used float64) {
	p.relayedDivisor = gcd(p.relayedDivisor, used)
	p.Scale, p.Most, p.Divisor = own.Scale, 1, 1
	if own.amounts < settledSamples {
		p.Scale = gcd(own.Scale, p.relayedDivisor)
	}
}

func gcd(a, b float64) float64 {
	if b != math.Trunc(b) {
		return 1
	}
	for b != 0 {
		a, b = b, math.Mod(a, b)
	}
	return a
}

// Rescale corrects the scale of estimated costs, from how far the count fell while we spent ours.
func (p *Price) Rescale(ours Span, fall float64) {
	// Too low a scale is the error that costs rejections, so our spending is taken on the low side.
	p.Scale = max(p.falls.add(fall, (ours.Mid()+ours.Lo)/2, estimateMemory), tiny)
}

// Certain reports that the ledger is in step with the server's count, call for call.
func (p *Price) Certain() bool { return p.Source == Counted || p.Source == Exact }

// Guessing reports that calls may cost more than Scale says.
func (p *Price) Guessing() bool {
	unsettled := p.Measurements == 0 || p.Source == Counted && p.amounts < weightSamples
	return unsettled && p.Most > p.Scale && p.Most < never
}

// Rounding is how far a count may be from the truth, beyond the fraction of a unit that any count drops.
func (p *Price) Rounding() float64 {
	if p.fine {
		return 0
	}
	return coarseStep / 2
}

// Exceeds reports whether used is surely more than our own spending explains.
func (p *Price) Exceeds(used, ours float64) bool {
	if !p.Certain() {
		ours *= CostError
	}
	return used >= ours*p.Scale+p.Rounding()+1-tiny
}
