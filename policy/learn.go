package policy

import "math"

// A refill is what a budget has learned about how its quota comes back.
type refill struct {
	kind   kind
	doubts doubts
	rates  [kinds]span // units a second, for drip, bucket and gcra
	rate   float64     // the lowest of those among the kinds not in doubt

	cycle cycle
	mark  sighting // the start of the stretch being measured
}

// A cycle follows the resets of a quota.
type cycle struct {
	reset   span    // the tightest bounds on the next one
	began   span    // the one before
	turns   int     // how many have passed
	period  seconds // as stated, or the longest time to a reset seen
	shorter seconds // without resets: the longest time known to be less than the period
	late    bool    // the server rounds down, or is otherwise later than it says
	early   bool    // a call on the guess of roundsUp was rejected
	slack   seconds // added to every reset

	opened  seconds // when the first call of this window was counted, or longAgo
	safeEnd seconds // the end that this gives under either rounding, or longAgo

	openedWith seconds // the time to an absolute reset, as the last opening call read it
	alike      int     // how many openings in a row have read the same

	since           seconds // when the calls counted in ours began
	strangers       float64 // in a log: the most of the count that is not our spending
	peak, ours      float64 // the highest count of this window, and our spending in it
	spent, previous float64 // lower bounds on all callers' spending in this window and the last
}

// learn weighs a sighting against every kind, and updates the prices and rates that follow.
func (q *quota) learn(s *sighting) {
	if q.routine(s) {
		q.cycle.reset.narrow(s.reset)
	} else {
		q.weigh(s)
	}
	c := &q.cycle
	c.peak = max(c.peak, s.remaining+s.own*q.price.scale)
	c.ours += s.own * q.price.scale
	c.spent = max(c.spent, c.ours, c.peak-s.remaining)
}

// routine reports a count of a large window that has hardly moved, and just as expected. There is
// nothing to learn from it that a later one will not show better.
func (q *quota) routine(s *sighting) bool {
	c, fall := &q.cycle, q.mark.remaining-s.remaining
	if q.kind != window || q.price.crowded() || q.price.ours == 0 || s.rejected || fall < 0 || fall > s.remaining/100 {
		return false
	}
	if !s.hasReset || s.heard >= c.reset.lo || s.reset.lo > c.reset.hi || s.reset.hi < c.reset.lo {
		return false
	}
	return fall <= (s.included.hi-q.mark.included.lo)*q.price.scale
}

func (q *quota) weigh(s *sighting) {
	var evidence doubts
	turned := q.followReset(s, &evidence)
	q.boundRates(s, &evidence)
	q.judgeLog(s, &evidence)
	if s.sent >= q.mark.heard {
		q.measure(s, turned, &evidence)
	} else {
		q.conclude(s, &evidence)
	}
}

func (q *quota) conclude(s *sighting, evidence *doubts) {
	if *evidence != (doubts{}) {
		q.kind = q.doubts.add(evidence, func(k kind) bool { return q.possible(k, s) })
	}
	// One reset that came early is too little to spend against, and a GCRA's next is never far off.
	if q.rate = 0; !q.kind.steady() || q.kind == gcra && q.doubts[window] <= contradiction {
		return
	}
	q.rate = never
	for _, k := range [...]kind{drip, bucket, gcra} {
		if q.possible(k, s) && (k == q.kind || q.doubts[k] == 0) {
			q.rate = min(q.rate, q.rateAs(k, s))
		}
	}
}

func (q *quota) possible(k kind, s *sighting) bool {
	if k == counter {
		// Over a second or two, whole-second resets cannot tell a counter from a drip.
		return s.hasReset && q.cycle.period > 2*s.precision
	}
	return s.hasReset || k <= drip
}

// plausible reports whether k fits as well as any kind.
func (q *quota) plausible(k kind) bool { return q.doubts[k] == 0 && q.possible(k, &q.newest) }

// rateAs is the refill that a bucket of kind k is sure to have.
func (q *quota) rateAs(k kind, s *sighting) float64 {
	bounds := q.rates[k]
	stated := s.refill
	if stated == 0 && s.window > 0 {
		stated = s.size / s.window
	}
	if stated > bounds.lo && stated <= bounds.hi {
		return stated
	}
	return max(bounds.lo, min(q.rates[drip].lo, bounds.hi))
}

// followReset tracks how the reset moves, and reports whether one has passed.
func (q *quota) followReset(s *sighting, evidence *doubts) (turned bool) {
	c := &q.cycle
	if !s.hasReset {
		return q.inferReset(s, evidence)
	}
	if c.period = max(c.period, s.told); s.window > 0 {
		c.period = s.window
	}
	old := c.reset
	// Over a second or two, whole seconds leave the new reset's bounds touching the old one's.
	brief := c.period <= 3*s.precision && q.seen()
	refilled := brief && s.sent >= q.mark.heard && s.heard >= old.lo &&
		s.remaining > q.recent.lowest() && s.sent >= q.recent[0].heard
	later := s.reset.lo > old.hi+jitter || refilled && s.reset.hi > old.hi+s.precision/2
	earlier := s.reset.hi < old.lo-jitter
	switch {
	case old.hi == longAgo:
		q.beginWindow(s)
	case later && s.heard >= old.lo:
		q.judgeTurn(s, evidence)
		ours := q.answered.since(old.hi-c.period+q.latency.usual) - q.answered.since(old.lo)
		c.began, c.previous = old, max(c.spent, ours*q.price.scale*b2f(!q.secondHand))
		if c.turns++; s.reset.hi > old.hi+1.5*c.period {
			c.previous = 0 // a whole window went by unused
		}
		q.beginWindow(s)
		turned = true
	case later || earlier:
		for _, k := range [...]kind{window, log, drip, counter} {
			evidence[k] += contradiction
		}
		q.beginWindow(s)
	case brief && q.outruns(s, 0):
		// The calls straddled a reset, so the lowest count may be of the later window.
		c.reset, c.safeEnd, c.ours = span{min(old.lo, s.reset.lo), max(old.hi, s.reset.hi)}, longAgo, q.gone(s)-s.own*q.price.scale
	default:
		c.reset.narrow(s.reset)
		q.noteOpening(s)
		if s.rejected {
			c.missed(s, old.hi)
		}
	}
	if turned || later {
		// A log's reset is its oldest unit's, so it is no later than that of any unit of ours.
		oldest := q.answered.next(s.heard - c.period + s.precision + 2*q.latency.usual)
		if oldest < s.sent && s.reset.lo > oldest+c.period+jitter {
			evidence[log] += contradiction
		}
	}
	return turned
}

// gone is the most that any recent count shows to be spent.
func (q *quota) gone(s *sighting) float64 { return s.size - min(s.remaining, q.recent.lowest()) }

// outruns reports more of our calls answered in this window than it has lost units, beyond refill.
func (q *quota) outruns(s *sighting, refill float64) bool {
	return q.price.certain() && q.cycle.ours+s.own*q.price.scale > q.gone(s)+refill
}

func (q *quota) beginWindow(s *sighting) {
	c := &q.cycle
	c.since = s.sent - transit
	c.reset, c.opened, c.safeEnd, c.peak, c.ours, c.spent = s.reset, longAgo, longAgo, 0, 0, 0
	q.noteOpening(s)
}

// noteOpening looks for the call that began a window. A window lasts whole seconds, so that call's
// own reading gives an end that is safe whichever way an absolute reset was rounded.
func (q *quota) noteOpening(s *sighting) {
	if c := &q.cycle; s.own > 0 && s.used() <= s.own*q.price.scale+tiny {
		if c.opened = s.counted; s.absolute {
			c.safeEnd = s.counted + s.told
			if c.alike++; s.told != c.openedWith {
				c.openedWith, c.alike = s.told, 1
			}
		}
	}
}

// roundsUp guesses that windows begin with their first call and that the server rounds their end
// up, so that it comes a second sooner than it reads. Only trying can tell, so the guess is made
// where it is nearly certain, or where a second is so much of the window as to be worth one 429.
func (c *cycle) roundsUp(s *sighting) bool {
	switch length := c.openedWith - 1; {
	case c.early || c.late || c.safeEnd == longAgo || s.precision != 1 || length < 1:
		return false
	case s.window > 0:
		return length == s.window
	case length < 5:
		return c.alike >= 3
	default:
		return c.alike >= 2 && math.Mod(length, 5) == 0
	}
}

// missed learns from a rejection that came when the reset was thought to have passed.
func (c *cycle) missed(s *sighting, named seconds) {
	switch {
	case c.roundsUp(s) && s.sent >= c.safeEnd-1:
		c.early = true
	case s.sent < named:
	case !s.absolute && s.told > 0 && c.slack < 0.2:
		c.slack = max(0.05, 4*c.slack) // it rounds up, and the call was early by a hair
	default:
		c.late = true
	}
}

// judgeTurn checks what came back at a reset.
func (q *quota) judgeTurn(s *sighting, evidence *doubts) {
	c := &q.cycle
	if s.reset.hi < c.reset.lo+c.period-s.precision*b2f(s.window == 0) {
		evidence[window] += contradiction
		evidence[counter] += contradiction
	}
	if q.price.exceeds(s.used(), q.oursSince(c.reset.lo)) {
		evidence[window] += shortfall
	}
	stillWeighs := c.spent * (1 - (s.heard-c.reset.lo)/max(c.period-s.precision, s.precision))
	if s.used() < stillWeighs-1 {
		evidence[counter] += contradiction
	}
}

// judgeLog checks that our spending of more than a period ago has left the count.
func (q *quota) judgeLog(s *sighting, evidence *doubts) {
	c := &q.cycle
	if c.period == 0 || s.sent < q.mark.heard {
		return
	}
	if q.price.exceeds(s.used()-c.strangers, q.oursSince(s.sent-c.period-s.precision)) {
		evidence[log] += shortfall
		c.strangers = never
	}
	surelyOurs := q.answered.since(s.heard-c.period+s.precision+2*q.latency.usual) - (q.settled - s.included.lo)
	c.strangers = min(c.strangers, s.used()-max(0, surelyOurs)*q.price.scale)
}

// inferReset does for a server that names no reset what followReset does. The count's return to
// full shows a turn, and rejections bound the period.
func (q *quota) inferReset(s *sighting, evidence *doubts) (turned bool) {
	c := &q.cycle
	if s.window > 0 {
		c.period, c.shorter = s.window, s.window
	}
	if age := s.heard - c.opened; s.rejected && c.opened > longAgo && s.window == 0 {
		if c.shorter = max(c.shorter, s.sent-c.opened); s.retryAt > 0 {
			c.period = max(c.period, math.Ceil(s.retryAt-c.opened-1))
			c.shorter = c.period
		} else if age > c.period {
			c.period = 0
		}
	}
	if s.sent >= q.mark.heard && q.gain(s).lo >= 1 {
		if q.price.exceeds(s.used(), s.included.hi-q.mark.included.lo) {
			evidence[window] += shortfall
			evidence[log] += shortfall * float32(b2f(c.period == 0))
		} else {
			if age := s.sent - c.opened; c.shorter > 0 && c.opened > longAgo && s.window == 0 && (c.period == 0 || age < c.period) {
				c.period = age
			}
			c.turns++
			c.opened, turned = s.counted, true
		}
	}
	q.noteOpening(s)
	return turned
}

// boundRates reads the reset as each kind of bucket would mean it. A real bucket gives the same
// rate every time.
func (q *quota) boundRates(s *sighting, evidence *doubts) {
	if !s.hasReset {
		return
	}
	rounding := q.price.rounding()
	implied := func(k kind, units span) {
		if !q.rates[k].narrow(span{max(0, units.lo) / s.left.hi * 0.995, units.hi / s.left.lo * 1.005}) {
			evidence[k] += contradiction
		}
	}
	implied(bucket, span{s.used() - rounding, s.used() + rounding})
	if s.remaining > 0 {
		implied(gcra, span{s.remaining - rounding + 1, s.remaining + rounding})
	} else {
		implied(gcra, span{0, max(rounding, s.size*b2f(s.rejected && q.price.scale > 1))})
	}
	if q.rates[drip].lo*s.left.lo > q.price.scale+rounding-1 {
		evidence[drip] += contradiction
	}
}

// gain bounds what came back since the mark, net of what others spent.
func (q *quota) gain(s *sighting) span {
	rise, ours := s.remaining-q.mark.remaining, q.oursSinceMark(s)
	if !q.price.certain() {
		rounding := q.price.rounding() - 1
		return span{rise - rounding, rise + rounding + 2*ours.hi*q.price.scale}
	}
	return span{rise + ours.lo*q.price.scale, rise + ours.hi*q.price.scale}
}

func (q *quota) oursSinceMark(s *sighting) span {
	return span{max(0, s.included.lo-q.mark.included.hi), s.included.hi - q.mark.included.lo}
}

// measure compares what came back since the mark with what each kind promised.
func (q *quota) measure(s *sighting, turned bool, evidence *doubts) {
	m, gain := &q.mark, q.gain(s)
	beforeReset := m.hasReset && s.heard < m.reset.lo
	// Calls that turn out to be free look like a gain, so it counts only beyond what remained.
	if ours := q.oursSinceMark(s); beforeReset && gain.lo >= 1 && (s.remaining > m.remaining || ours.lo*q.price.scale > m.remaining) {
		for _, k := range [...]kind{window, log, drip} {
			evidence[k] += contradiction
		}
	}
	longest := s.counted - m.sent
	measured := max(0, gain.lo-1) / max(longest, tiny)

	var promised [kinds]float64
	for k := range kinds {
		if promised[k] = q.promised(k, s); promised[k]-gain.hi >= 1-tiny {
			evidence[k] += shortfall * float32(1+b2f(s.rejected))
		}
	}
	dripShort := promised[drip]-gain.hi >= 1-tiny
	if dripShort {
		q.rates[drip] = span{measured, (max(0, gain.hi) + 1) / max(s.sent-m.counted, tiny)}
	} else {
		q.rates[drip].narrow(span{measured, never})
	}
	if s.hasReset && measured*s.left.lo > q.price.scale {
		evidence[drip] += contradiction
	}
	q.conclude(s, evidence)

	q.reprice(s, turned, promised[q.kind]-gain.hi >= 1-tiny)
}

// reprice ends the stretch once it says something about what calls cost, or who else is spending.
// missing reports that less came back than the best kind promised.
func (q *quota) reprice(s *sighting, turned, missing bool) {
	m, ours := &q.mark, q.oursSinceMark(s)
	back := 0.0
	if q.kind.steady() {
		back = q.refilled(m.sent, s.sent)
	}
	switch {
	case !q.kind.steady() && (turned || m.hasReset && s.heard >= m.reset.lo):
	case back > m.used() && q.kind != drip, missing && q.kind == drip:
	case missing, q.price.guessing(), ours.lo*q.price.scale >= 8 && ours.lo >= 3*ours.width():
		if back <= m.used() {
			q.price.measure(ours, back+m.remaining-s.remaining, missing)
		}
	case s.included.width() >= m.included.width()/2:
		return
	}
	q.mark = *s
}

// promised is the least that a server of kind k has given back since the mark.
func (q *quota) promised(k kind, s *sighting) float64 {
	m := &q.mark
	var back float64
	switch from, to := m.arrived(), s.sent; {
	case !k.steady(), !q.possible(k, s):
	case k == counter:
		back = q.counterRefill(from, to)
	default:
		back = q.rateAs(k, s) * (to - from)
	}
	return max(0, min(back, m.used()-1))
}

// counterRefill is what a sliding counter frees between two moments.
func (q *quota) counterRefill(from, to seconds) float64 {
	c := &q.cycle
	length := q.period()
	if q.newest.window == 0 {
		length += q.newest.precision
	}
	overlap := func(start, end seconds) seconds { return max(0, min(to, end)-max(from, start)) }
	turn := max(c.safeEnd, c.reset.hi+q.newest.precision*b2f(c.late))
	return (c.previous*overlap(c.began.hi, c.reset.lo) +
		min(c.previous, c.spent)*overlap(c.reset.lo, turn) +
		c.spent*overlap(turn, c.reset.lo+length)) / length
}

func b2f(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
