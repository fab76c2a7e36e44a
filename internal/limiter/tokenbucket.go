package limiter

import (
	"math"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/moment"
)

// A TokenBucket is a rate that the user declared.
type TokenBucket struct {
	Uncounted
	ledger      measure.Ledger
	rate, burst float64
	maxCost     float64
	level       float64 // the credit at levelAt
	levelAt     seconds
	leftFull    seconds // when a call last drew on the full bucket, until it is answered; else never
}

// NewTokenBucket returns a full bucket that holds burst and gains perSecond. maxCost is the most
// that one call may cost.
func NewTokenBucket(perSecond, burst, maxCost float64) *TokenBucket {
	return &TokenBucket{
		ledger: measure.NewLedger(), rate: perSecond, burst: burst, maxCost: maxCost,
		level: burst, leftFull: moment.Never,
	}
}

// Ledger returns our spending on b.
func (b *TokenBucket) Ledger() measure.Ledger { return b.ledger }

// Rate returns what the bucket gains in a second, and what it holds.
func (b *TokenBucket) Rate() (perSecond, burst float64) { return b.rate, b.burst }

// Resize gives b new figures, as for [NewTokenBucket]. What has been spent stays spent, but a smaller
// bucket is only emptied by it: a debt that was run up at a high rate would take long to pay at a low one.
func (b *TokenBucket) Resize(now seconds, perSecond, burst, maxCost float64) {
	credit := b.credit(now)
	b.level, b.levelAt = max(credit+burst-b.burst, min(credit, 0)), now
	b.rate, b.burst, b.maxCost = perSecond, burst, maxCost
}

// WithLevel returns a bucket with b's limit, which held level at a moment.
func (b *TokenBucket) WithLevel(level float64, at seconds) *TokenBucket {
	other := NewTokenBucket(b.rate, b.burst, b.maxCost)
	other.level, other.levelAt = level, at
	return other
}

// Spare is the most that calls like d may spend now.
func (b *TokenBucket) Spare(now seconds, d *Demand) float64 {
	return b.credit(now) - b.need(d) + d.Cost
}

func (b *TokenBucket) credit(now seconds) float64 {
	return min(b.burst, b.level+(now-b.levelAt)*b.rate)
}

// need lets a call that costs more than the burst go from a full bucket, into debt.
func (b *TokenBucket) need(d *Demand) float64 {
	return min(d.Cost+math.Floor(d.Reserve*b.burst), b.burst)
}

// Check implements [Limiter].
func (b *TokenBucket) Check(now seconds, d *Demand) Hold {
	if at := b.Forecast(now, d, 0); at > now {
		return Hold{Until: at, Reason: hooks.WaitDeclared}
	}
	return Hold{}
}

// Forecast implements [Limiter].
func (b *TokenBucket) Forecast(now seconds, d *Demand, ahead float64) moment.Seconds {
	if short := b.need(d) + ahead - b.credit(now); short > moment.Tiny {
		return now + short/b.rate
	}
	return now
}

// Take implements [Limiter].
func (b *TokenBucket) Take(now seconds, c *Claim) {
	credit := b.credit(now)
	if credit == b.burst && b.burst > c.Cost {
		b.leftFull = now
	}
	b.level, b.levelAt = credit-c.Cost, now
	c.Taken = true
	b.ledger.Open(now, c.Cost)
}

// mostHeldBack is the largest part of a burst by which the refill is held back, so that a small one still flows.
const mostHeldBack = 0.5

// Settle implements [Limiter]. It holds the refill back by one trip: the server's bucket starts to
// refill only when the burst reaches it, and a later call may travel faster.
func (b *TokenBucket) Settle(now seconds, c *Claim, o *Outcome) Finding {
	if !c.Taken {
		return Finding{}
	}
	charged := 0.0
	if o.mayBeCharged() {
		charged = c.Cost
	}
	b.ledger.Close(c.Cost, charged)
	if b.leftFull < moment.Never {
		b.level -= min(b.rate*min(now-b.leftFull, measure.Transit), mostHeldBack*b.burst)
		b.leftFull = moment.Never
	}
	return Finding{}
}

// State implements [Limiter].
func (b *TokenBucket) State(now seconds) State {
	return State{
		Kind: "declared", Size: b.maxCost, Remaining: max(0, b.credit(now)), MostSeen: b.maxCost, MaxCost: b.maxCost,
		Refill: b.rate, ResetDue: moment.LongAgo, InFlight: b.ledger.Calls,
	}
}
