package measure

import "github.com/headroom/headroom/internal/moment"

const (
	// Transit is the longest, in seconds, that a request is taken to need to reach a limiter. Beyond
	// it, a slow answer is put down to the work behind the limiter.
	Transit = 0.3
	// LatencyMemory is the number of answers that the averages rest on: enough to smooth a network's
	// jitter, and few enough to forget the first, cold connections.
	LatencyMemory = 16
	// leastSamples is the number of answers from which the quickest says anything.
	leastSamples = 4
	// fixedSlack, in seconds, is kept back from the fixed part of a trip, against a scheduler's jitter.
	fixedSlack = 0.015
	// patientTrips is how many usual round trips pass before an answer is taken to be lost.
	patientTrips = 3
)

// A Latency summarises how long answers take. The zero value is ready.
type Latency struct {
	usual, least seconds
	samples      int
	weight       float64 // 1 over samples
}

// Add takes in the time that one answer took.
func (l *Latency) Add(d seconds) {
	if l.samples == 0 || d < l.least {
		l.least = d
	}
	if l.samples < LatencyMemory {
		l.samples++
		l.weight = 1 / float64(l.samples)
	}
	l.usual = l.Fade(l.usual, d)
}

// Fade moves an average towards a figure of the last answer, by as much as that answer counts in Usual.
func (l *Latency) Fade(average, latest float64) float64 { return average + (latest-average)*l.weight }

// Usual is a fading average.
func (l *Latency) Usual() moment.Seconds { return l.usual }

// Least is the shortest time seen.
func (l *Latency) Least() moment.Seconds { return l.least }

// Samples is the number of answers that Usual rests on, which stops growing at 16.
func (l *Latency) Samples() int { return l.samples }

// Fixed is the part of a round trip that every call is sure to spend. It cancels out when one call
// is timed from another, since the second takes as long to arrive as the first did. An answer may
// be as much quicker than the quickest yet as that one was than the usual.
func (l *Latency) Fixed() moment.Seconds {
	if l.samples < leastSamples {
		return 0
	}
	return Span{0, 2 * Transit}.Clamp(2*l.least - l.usual - fixedSlack)
}

// Patience is how long to wait for a probe's answer before sending another: a second at least.
func (l *Latency) Patience() moment.Seconds { return max(1, patientTrips*l.usual) }
