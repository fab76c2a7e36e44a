package adaptive

import "github.com/headroom/headroom/internal/limiter"

// A capacityLimit follows a server that sheds whatever it has no room for. The calls in flight when
// a rejection comes back are the ones that it had room for. Now and then the limit is raised, by
// steps that double, to find out whether there is more. The zero capacityLimit holds nothing.
type capacityLimit struct {
	limit int
	// proved is where the last failure put the limit. Calls beyond it are tests.
	proved int
	step   int

	successes int  // since the limit last changed
	patience  int  // how many of them it takes to raise the limit after a failure
	reached   bool // calls have filled the limit since it last changed
	// strikes counts the failures within the proved limit since a whole round last succeeded.
	strikes int
	// confirmed reports that a whole round has succeeded under it.
	confirmed bool
}

const (
	// patienceStep and mostPatience, in calls, space out the raises of a limit that keeps being
	// confirmed. Each raise costs a rejection, so the second is the number of calls for each.
	patienceStep = 15
	mostPatience = 120
	// mostStrikes is the number of strikes that show failures not to be about concurrency.
	mostStrikes = 3
	// unusedLimitLife is the number of successes after which a limit that holds nothing is dropped.
	unusedLimitLife = 1000
)

// failed lowers the limit after a signal, and reports whether concurrency may still be the cause.
func (c *capacityLimit) failed(inFlight int, testing bool) (plausible bool) {
	switch {
	case c.limit == 0:
		c.limit = inFlight + 1
	case testing:
		c.patience = min(2*c.patience+patienceStep, mostPatience)
	default:
		c.strikes++
	}
	if inFlight == 0 || c.strikes == mostStrikes {
		*c = capacityLimit{}
		return false
	}
	c.lower(min(c.limit-1, inFlight))
	return true
}

func (c *capacityLimit) lower(to int) {
	c.limit = max(min(c.limit, to), 1)
	c.proved = c.limit
	c.step, c.successes, c.reached = 1, 0, false
}

func (c *capacityLimit) succeeded() {
	c.successes++
	if c.successes < c.limit {
		return
	}
	c.strikes, c.confirmed = 0, true
	switch {
	case !c.reached && c.successes >= unusedLimitLife:
		*c = capacityLimit{}
	case c.reached && (c.limit > c.proved || c.successes >= c.patience):
		c.limit += c.step
		c.step, c.successes, c.reached = 2*c.step, 0, false
	}
}

// A queueLimit follows a server that queues whatever it has no room for, until callers time out. By
// Little's law its latency is the calls in flight over its throughput, so each answer moves the limit
// towards the one at which latency fits the callers' time. The zero queueLimit holds nothing.
type queueLimit struct {
	limit float64
	// timeout is how long the calls that timed out had waited.
	timeout seconds
	// recent is the latency of late, and unloaded the latency without a queue.
	recent, unloaded seconds
	// unused counts the successes since calls last filled the limit.
	unused int
}

const (
	// queueShare is the part of the callers' spare time that the server's queue may take. It keeps
	// the server busy, and leaves the rest for slow answers and for our own line.
	queueShare = 0.4
	// queueGain is the fraction of the error in latency that is corrected in one round of calls.
	// Answers come a round late, so a gain of 1 or more would swing.
	queueGain = 0.7
	// recentCalls is the number of calls over which latency is averaged.
	recentCalls = 8
)

func (q *queueLimit) succeeded(took seconds) {
	if q.recent == 0 {
		q.recent = took
	}
	q.recent += (took - q.recent) / recentCalls
	if q.limit < 2 || q.recent < q.unloaded {
		q.unloaded = q.recent // One call at a time makes no queue, however slow it is.
	}
	target := q.unloaded + queueShare*max(q.timeout-q.unloaded, 0)
	room := max(1-took/target, -1)
	q.unused++
	if room < 0 || float64(q.unused) <= q.limit {
		q.limit = max(q.limit+queueGain*room, 1)
	}
	if q.unused >= unusedLimitLife {
		*q = queueLimit{}
	}
}

// A ramp lets calls return gradually after all had been failing: one at first, and one more for each
// success. The zero ramp holds nothing.
type ramp struct {
	// left is the number of calls to go before the ramp ends.
	left int
	// checkpoint is the value of left at which it starts from one call again, because that is where
	// the failures began last time.
	checkpoint int
	// gentle makes it one more for each round of successes. That is for a server that throttled for long,
	// where a few round trips are nothing beside the wait, and all that is in flight at its limit is rejected.
	gentle bool

	allowance limiter.Doubling
	successes int
	serial    uint64 // of the last call before it started
}

const (
	// rampCalls is how far past the checkpoint a ramp goes, in calls. A failure within it shows a limit.
	rampCalls = 200
	// rampShare is the fraction of its time that a call may lose to a ramp. The rest is for a retry.
	rampShare = 0.5
	// furthestCheckpoint is the longest run, in calls, that gets one. Against a longer run the
	// rejections that it would save are few.
	furthestCheckpoint = 1000
)

func newRamp(now seconds, serial uint64, lastRun int) ramp {
	r := ramp{left: rampCalls}
	if lastRun <= furthestCheckpoint {
		r.left += lastRun
		r.checkpoint = rampCalls + 1 // The probe that ended the failures was the run's first call.
	}
	r.restart(now, serial)
	return r
}

func (r *ramp) restart(now seconds, serial uint64) {
	r.allowance, r.successes, r.serial = limiter.Doubling{Initial: 1, Since: now}, 0, serial
}

func (r *ramp) readyAt(inFlight int) seconds {
	needed := inFlight
	if r.gentle {
		needed = inFlight * (inFlight + 1) / 2 // a round of one call, then one of two, and so on
	}
	if r.successes >= needed {
		return 0
	}
	return r.allowance.ReadyAt(inFlight)
}

func (r *ramp) take(now seconds, serial uint64) {
	r.left--
	if r.left == r.checkpoint {
		r.restart(now, serial)
	}
}

// failed puts off the checkpoint by a call, since it is a number of calls that got through.
func (r *ramp) failed(serial uint64) {
	if serial > r.serial && r.checkpoint > 0 && r.left > r.checkpoint {
		r.left++
	}
}

func (r *ramp) succeeded(serial uint64) {
	if serial > r.serial {
		r.successes++
	}
}
