package lease

import (
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/policy"
)

// A pool is a limiter as the whole fleet spends it. It follows the store's totals with the same model
// that paces a single process.
//
// As a [limiter.Limiter] it is this member's own view, which keeps learning all along. Its Check is
// for a call that has no lease and cannot wait for the store.
type pool interface {
	limiter.Limiter
	Ledger() measure.Ledger

	// prepare adds to a step what only this kind of pool has to say.
	prepare(now seconds, step *policy.Step)
	// follow takes in the store's answer, which the standing already reflects.
	follow(now seconds, a *answer)
	// offer is what the fleet may lease for calls like d.
	offer(now seconds, d demand) offer
	// checkLeased says what holds a call whatever the lease.
	checkLeased(now seconds, d *limiter.Demand) limiter.Hold
}

// An answer is the store's tally after a step.
type answer struct {
	policy.Tally
	asked seconds
	// afresh reports a new record, or the first answer after an outage. Earlier totals then mean nothing.
	afresh      bool
	afterOutage bool
}

// An offer is what a pool has for the fleet at one moment. The zero offer says that the pool does not know.
type offer struct {
	known bool
	// spare is what may be leased now. If that is nothing, readyAt is when it may be more, or never.
	spare   float64
	readyAt seconds
	// ceiling is the most that the fleet may have used and held in all.
	ceiling float64
	// rate is what the pool gains in a second, or zero if it does not gain steadily. size is what it holds.
	rate, size float64
	// tight reports that no lease may be left to lapse, however much there is to spare.
	tight bool
	// worthTrying reports that the store may grant what the pool has not yet seen come free.
	worthTrying bool
	// bookable reports that refill may be leased before it comes. level is then what the pool would hold
	// if it had no brim: below zero when others have booked, and above size when nobody has drawn on it.
	bookable bool
	level    float64
	// burst is the size as declared, of which the reserve is a fraction.
	burst float64
}

// roundingError bounds the relative error of a few float64 sums.
const roundingError = 1e-15

// withSpare returns o with at least the cost of a call to spare, above what the fleet has spent.
func (o offer) withSpare(spare, cost, spent float64) offer {
	o.spare = max(spare, cost)
	o.ceiling = padded(spent + o.spare)
	return o
}

// padded raises a ceiling by more than the store can lose to rounding when it subtracts its totals. A
// refusal by a hair would be taken for a race that another member won, and asked again at once, for ever.
func padded(ceiling float64) float64 { return ceiling + max(tiny, ceiling*roundingError) }

// A kind is the fixed traits of a pool.
type kind struct {
	reason hooks.WaitReason
	// declared reports a limit that the user set, of which no response shows the others' spending.
	declared bool
	// holdsSlots reports that a call keeps what it took until it ends, and then frees it.
	holdsSlots bool
}

func newPool(l limiter.Limiter, st *standing) (pool, kind) {
	switch l := l.(type) {
	case *limiter.Slots:
		return &slotPool{Slots: l, standing: st}, kind{reason: hooks.WaitConcurrency, declared: l.Total() > 0, holdsSlots: true}
	case *limiter.TokenBucket:
		return &ratePool{TokenBucket: l, standing: st}, kind{reason: hooks.WaitDeclared, declared: true}
	}
	return &quotaPool{Quota: l.(*limiter.Quota), standing: st}, kind{reason: hooks.WaitQuota}
}
