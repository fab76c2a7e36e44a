package policy

import (
	"encoding/hex"
	"errors"
	"maps"
	"time"

	"github.com/headroom/headroom/hooks"
)

// A fleet is a pacer's tie to its store.
type fleet struct {
	store   Store
	trouble error   // nil while the store answers in time
	checked seconds // when the errand that last told began
	changes []hooks.StoreChanged

	pauses     map[digest]seconds // heard from the others
	pausesEnd  seconds
	pauseSweep int // the size at which to drop those that are over

	due    []*share // to be tended before the lock is released
	errand []func() // calls to the store, made once it is
}

const (
	storeTimeout = float64(StoreTimeout) / 1e9
	// mostPauses bounds the pauses remembered for budgets that this pacer may never use.
	mostPauses = 1 << 16
)

var errStoreSlow = errors.New("no answer within " + StoreTimeout.String())

// inTime makes an error of an answer that came too late to be of use.
func inTime(err error, took seconds) error {
	if err == nil && took > storeTimeout {
		return errStoreSlow
	}
	return err
}

// health records how an errand went, unless one begun later has already told.
func (f *fleet) health(err error, begun seconds) {
	if begun < f.checked {
		return
	}
	f.checked = begun
	if (err == nil) != (f.trouble == nil) {
		// Only the last few matter if no call comes to deliver them.
		f.changes = append(f.changes[max(0, len(f.changes)-3):], hooks.StoreChanged{Err: err})
	}
	f.trouble = err
}

// announce tells the fleet of a pause that a server asked of this pacer.
func (p *Pacer) announce(now, until seconds, budgets ...*budget) {
	f := p.fleet
	until = min(until, now+probeEvery) // a bogus pause must not outlive every process in the store
	var keys []string
	for _, b := range budgets {
		// A burst of rejections is announced once.
		if until > b.announced+0.25 {
			b.announced = until
			keys = append(keys, hex.EncodeToString(b.digest[:]))
		}
	}
	if keys == nil {
		return
	}
	f.errand = append(f.errand, func() {
		f.store.Pause(keys, duration(until-now), func(err error) {
			answered := p.lock(time.Now())
			defer p.unlock(answered)
			f.health(inTime(err, answered-now), now)
		})
	})
}

// heardPause takes in a pause from the store. Budgets look for theirs when next asked to pay.
func (p *Pacer) heardPause(key string, left time.Duration) {
	raw, err := hex.DecodeString(key)
	if err != nil || len(raw) != len(digest{}) {
		return
	}
	now := p.lock(time.Now())
	defer p.unlock(now)
	f := p.fleet
	if len(f.pauses) >= f.pauseSweep {
		maps.DeleteFunc(f.pauses, func(_ digest, until seconds) bool { return until <= now })
		f.pauseSweep = 2*len(f.pauses) + 64
	}
	if until := now + left.Seconds(); len(f.pauses) < mostPauses {
		f.pauses[digest(raw)] = max(f.pauses[digest(raw)], until)
		f.pausesEnd = max(f.pausesEnd, until)
	}
}

// obey applies any pause that the fleet has announced for b.
func (f *fleet) obey(b *budget, now seconds) {
	if now >= f.pausesEnd {
		return
	}
	if until := f.pauses[b.digest]; until > b.announced+0.25 && until > now {
		b.announced = until
		b.pause(longAgo, now, until)
	}
}
