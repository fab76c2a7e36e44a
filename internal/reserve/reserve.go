// Package reserve is the retry budget: it keeps retries from multiplying the load on an origin
// that is failing.
package reserve

import (
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/reqkey"
)

// An origin's whole state is the time at which its reserve will be full again. A retry moves that
// time later and a success moves it earlier, so refill by time needs no bookkeeping.
const (
	// size is the number of retries that may be made at once. It covers a blip that strikes a busy client.
	size = 100
	// perRetry is the time in which one retry comes back, which is no load on any server.
	perRetry = time.Second
	// perSuccess lets retries add a fifth to the load of an origin that mostly works.
	perSuccess = perRetry / 5

	// maxOrigins bounds the origins that are short of retries at once, to a few hundred kilobytes.
	maxOrigins = 4096
	// evictionSample is how many origins are compared to find one worth forgetting.
	evictionSample = 8
)

// A Reserve holds each origin's retries. It is safe for concurrent use.
type Reserve struct {
	keys *reqkey.Hasher
	// allFull is when the last origin will be full, or zero if all are. It spares successes the lock.
	allFull atomic.Int64

	mu   sync.Mutex
	full map[uint64]moment.Instant
}

// New returns a reserve that is full for every origin.
func New() *Reserve { return &Reserve{keys: reqkey.NewHasher(), full: map[uint64]moment.Instant{}} }

// Withdraw takes one retry from the reserve of u's origin, and returns the wait until it may be made.
// It takes none, and reports false, if that would be longer than patience.
func (r *Reserve) Withdraw(u *url.URL, now moment.Instant, patience time.Duration) (wait time.Duration, ok bool) {
	key := r.keys.Origin(u)
	r.mu.Lock()
	defer r.mu.Unlock()
	full, known := r.full[key]
	if !known || full < now {
		full = now
	}
	full = full.Add(perRetry)
	wait = max(full.Sub(now)-size*perRetry, 0)
	if wait > patience {
		return 0, false
	}
	if !known {
		r.makeRoomLocked()
	}
	r.full[key] = full
	if last := r.allFull.Load(); last == 0 || int64(full) > last {
		r.allFull.Store(int64(full))
	}
	return wait, true
}

// Deposit credits a success to u's origin.
func (r *Reserve) Deposit(u *url.URL, now moment.Instant) {
	if last := r.allFull.Load(); last == 0 || int64(now) > last {
		return
	}
	key := r.keys.Origin(u)
	r.mu.Lock()
	defer r.mu.Unlock()
	full, known := r.full[key]
	if !known {
		return
	}
	full = full.Add(-perSuccess)
	if full > now {
		r.full[key] = full
		return
	}
	delete(r.full, key)
	if len(r.full) == 0 {
		r.allFull.Store(0)
	}
}

func (r *Reserve) makeRoomLocked() {
	if len(r.full) < maxOrigins {
		return
	}
	var fullest uint64
	seen := 0
	for key, full := range r.full {
		if seen == 0 || full < r.full[fullest] {
			fullest = key
		}
		seen++
		if seen == evictionSample {
			break
		}
	}
	delete(r.full, fullest)
}
