package adaptive

import "math"

// An evenRate spaces calls at a proved rate, and then speeds up until it is rejected again or no
// longer holds anything back: slowly if the measurement was long, and quickly if it was short. The
// zero evenRate holds nothing.
type evenRate struct {
	// rate is where a run starts, in calls a second. It may be a guess above the proved rate.
	rate float64
	// patience is the number of calls that doubles the rate.
	patience float64
	sent     float64 // in this run
	next     seconds
	// idle is the time in this run for which a call could have gone and none came, apart from lulls.
	idle seconds

	// tally sums the recent runs.
	tally
	// wasSlower reports that the last run fell well short of them.
	wasSlower bool
	// exact reports that a guess above them has failed at once, so that no more are made.
	exact bool
	// disproved reports that an audit has found the limit to be below them, so that the next run replaces
	// them, unless it is far slower.
	disproved bool
}

const (
	// caution is the fraction of the rate at which each run starts.
	caution = 0.98
	// freeAt is the multiple of the rate at which the limit is taken to be gone.
	freeAt = 100
	// leastFirstRate, in calls a second, is the least start after one measurement of 5xx responses, which
	// may have been two outages.
	leastFirstRate = 1
	// enoughCalls is the number of calls that make a measurement good, and pooledCalls the number
	// that are remembered.
	enoughCalls = 120
	pooledCalls = 1000
	// fairCalls is the number that make one good enough to act on.
	fairCalls = 60
	// patienceFactor is the patience for each call measured, and leastPatientCalls the least in all.
	patienceFactor    = 3
	leastPatientCalls = 8
	// longestPatience is the most time that it takes to double a rate which keeps being confirmed.
	longestPatience seconds = 1800
	// lostTimeFactor is the least time to double the rate, in multiples of the time that a rejection loses.
	lostTimeFactor = 30
	// A run confirms the proved rate if it is within sameRate of it, as a fraction, and is slower if it is
	// below slowerRun times it.
	sameRate  = 0.04
	slowerRun = 0.75
	// otherRate is the fraction by which two rates must differ to be surely not one, each being that far off.
	otherRate = 2 * sameRate
	// slowerKeep is the fraction of the pool that is kept after each further slower run.
	slowerKeep = 0.3
	// hurryStep is the part of the patience that the success of an early call skips. The first raises the rate
	// by an eighth, since a bucket often has one unit to spare, and seven in a row drop the limit.
	hurryStep = 0.4
	// mostGuess is the highest multiple of the proved rate at which a run starts.
	mostGuess = 2
)

// newEvenRate returns the rate of a first measurement.
func newEvenRate(first tally) evenRate {
	e := evenRate{rate: first.rate(), tally: first}
	e.patience = e.firstPatience()
	return e
}

func (e *evenRate) firstPatience() float64 {
	return max(patienceFactor*min(e.calls, enoughCalls), leastPatientCalls)
}

func (e *evenRate) proved() float64 { return e.tally.rate() }

// speedUp is the multiple of the rate at which calls go now.
func (e *evenRate) speedUp() float64 {
	x := e.sent / e.patience
	return caution * math.Exp2(x*x)
}

func (e *evenRate) speed() float64 { return e.rate * e.speedUp() }

// isTesting reports that calls are going faster than the server has proved it allows.
func (e *evenRate) isTesting() bool { return e.speed() > e.proved() }

// take spends for a call, and returns the length of the lull before it, if there was one.
func (e *evenRate) take(now seconds) (quiet seconds) {
	interval := 1 / e.speed()
	// A call that is a little late, as timers are, does not put off the next.
	idle := max(now-e.next-interval, 0)
	e.next = min(e.next+idle, now) + interval
	// What was learned grows stale with time, whether or not calls are made.
	quiet = max(idle-lull, 0)
	e.sent += 1 + quiet*e.rate
	e.idle += idle - quiet
	return quiet
}

// hurry takes in the success of a call that went early, which shows that the rate is too low.
func (e *evenRate) hurry(now seconds) {
	e.sent += hurryStep * e.patience
	e.next = now
}

// measure takes in a run.
func (e *evenRate) measure(run tally) {
	failedAt, wasGuess := min(e.speed(), freeAt*e.proved()), e.rate > e.proved()
	ratio := run.calls / run.took / e.proved()
	faster, slower := run.rate() > (1+sameRate)*e.proved(), ratio < slowerRun
	switch {
	case e.disproved && !slower, faster && run.calls >= min(e.calls, enoughCalls):
		e.tally = run
	case slower && e.wasSlower:
		e.tally = run.after(e.tally, slowerKeep)
	case slower && e.calls >= enoughCalls:
		// One slow run may be an outage.
	default:
		e.tally = run.after(e.tally, min(1, pooledCalls/e.calls))
	}
	long := run.calls >= fairCalls
	e.wasSlower, e.disproved, e.rate = slower && !wasGuess, false, e.proved()
	switch {
	case wasGuess && !long:
		e.exact = e.calls >= fairCalls
	case long && ratio > mostGuess:
		e.exact = false
	}

	switch {
	case long && math.Abs(ratio-1) <= sameRate:
		// The limit is where it was, so look for a change less often.
		e.patience = max(e.firstPatience(), min(2*e.patience, e.rate*longestPatience))
	case long || !wasGuess:
		e.patience = e.firstPatience()
	}
	if (long || ratio > mostGuess) && !slower && !e.exact && (faster || !wasGuess) && failedAt > e.rate*(1+otherRate) {
		// A window keeps nothing that a run left unused while it was slow, so the limit may lie anywhere
		// between the run's mean speed and its last.
		e.rate = min(math.Sqrt(e.rate*failedAt), mostGuess*e.rate)
	}
}

// try starts from the rate that a run would have measured had none of its time been wasted, as far as that
// is below the speed at which it failed.
func (e *evenRate) try(optimistic, failedAt float64) {
	e.rate = max(e.rate, min(optimistic, (1-sameRate)*failedAt, mostGuess*e.proved()))
}

// allowFor keeps rejections rare enough that the time which each of them loses is a small part of the whole.
func (e *evenRate) allowFor(lost seconds) {
	if e.calls >= enoughCalls {
		e.patience = max(e.patience, lostTimeFactor*lost*e.rate)
	}
}

// restart begins a run with the call that left at resumed.
func (e *evenRate) restart(resumed seconds) {
	e.sent, e.idle = 0, 0
	e.next = resumed + 1/e.speed()
}
