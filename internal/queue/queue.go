// Package queue holds calls in fair lines until every budget that they draw on can pay. It has the
// pacer's lock and timers, and knows nothing of routes or responses.
//
// Everything here must be called between [Queue.LockAt] and [Queue.Unlock], except [Queue.Await].
package queue

import (
	"sync"
	"time"

	"github.com/headroom/headroom/internal/moment"
)

type seconds = moment.Seconds

// A Queue is the lines of all the budgets of one pacer. Set its fields before it is first locked.
type Queue struct {
	// MaxWaiters bounds the calls in one line. Zero means no bound.
	MaxWaiters int
	// ObserveOnly lets every call go at once, and only reports what would have held it.
	ObserveOnly bool
	// Flush, unless it is nil, runs just before the lock is released, and the functions that it returns just after.
	Flush func(now seconds) []func()

	mu sync.Mutex
	// The zero moment is a second before the first call, which may be on another clock than the one that made
	// the queue. start, epoch and unixEpoch are that moment as an instant, as a time and in Unix time.
	start     moment.Instant
	epoch     time.Time
	unixEpoch seconds
	latest    seconds

	// arrivals counts the calls that have been given a place.
	arrivals int64
	arriving arrivalMeter
	// woken lists the budgets whose lines are to be moved before the lock is released.
	woken []*Budget
	// reviews is how many waiting calls may still be looked at out of turn. Each call that joins adds
	// to it, which keeps the work for each call constant however long the lines grow.
	reviews int
	// waiting counts the calls in all lines.
	waiting int
}

// LockAt takes the lock, and returns a time as the budgets see it. That never runs backwards, although
// callers read the clock before they get the lock.
func (q *Queue) LockAt(at moment.Instant) moment.Seconds {
	q.mu.Lock()
	if q.start.IsZero() {
		q.begin(at)
	}
	if now := q.secondsAt(at); now > q.latest {
		q.latest = now
	}
	return q.latest
}

func (q *Queue) begin(first moment.Instant) {
	q.start = first.Add(-time.Second)
	now := time.Now()
	q.epoch = now.Add(q.start.Sub(moment.At(now)))
	q.unixEpoch = float64(q.epoch.UnixMicro()) / 1e6
}

// Lock is LockAt for the present.
func (q *Queue) Lock() moment.Seconds { return q.LockAt(moment.Now()) }

// Unlock moves the lines that were woken, and releases the lock.
func (q *Queue) Unlock(now seconds) {
	if len(q.woken) > 0 {
		q.moveLines(now)
	}
	if q.Flush == nil {
		q.mu.Unlock()
		return
	}
	later := q.Flush(now)
	q.mu.Unlock()
	for _, run := range later {
		run()
	}
}

// UnixEpoch is the Unix time of the zero moment.
func (q *Queue) UnixEpoch() moment.Seconds { return q.unixEpoch }

func (q *Queue) secondsAt(i moment.Instant) seconds { return moment.Of(i.Sub(q.start)) }

// InstantOf returns the instant of a moment.
func (q *Queue) InstantOf(at seconds) moment.Instant { return q.start.Add(moment.Duration(at)) }

// TimeOf returns the time of a moment, or the zero time for the zero moment.
func (q *Queue) TimeOf(at seconds) time.Time {
	if at <= 0 {
		return time.Time{}
	}
	return q.epoch.Add(moment.Duration(at))
}

// An alarm runs a function under the lock at a moment that can be changed.
type alarm struct {
	timer *time.Timer
	at    seconds
}

// setAlarm has a ring at a moment, which may be never. It must always be given the same function.
func (q *Queue) setAlarm(a *alarm, now, at seconds, ring func(now seconds)) {
	switch {
	case at == moment.Never:
		a.stop()
	case a.timer == nil:
		a.timer = time.AfterFunc(moment.Duration(at-now+moment.Tiny), func() {
			now := q.Lock()
			defer q.Unlock(now)
			a.at = 0
			ring(now)
		})
	case at != a.at:
		a.timer.Reset(moment.Duration(at - now + moment.Tiny))
	}
	a.at = at
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
