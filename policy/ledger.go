package policy

// A ledger counts our own spending on one budget.
type ledger struct {
	calls    int     // in flight
	inFlight float64 // what those are expected to cost
	settled  float64 // what the answered ones cost, in all
	tookAt   seconds // when the last one left
}

func (l *ledger) spent() float64 { return l.settled + l.inFlight }

func (l *ledger) open(now seconds, cost float64) {
	l.calls++
	l.inFlight += cost
	l.tookAt = now
}

func (l *ledger) close(expected, charged float64) {
	l.settled += charged
	l.inFlight -= expected
	if l.calls--; l.calls == 0 {
		l.inFlight = 0 // sheds rounding error
	}
}

// recent finds the lowest count among the responses that no later-sent call has superseded.
// Responses overtake each other, but the one that was counted last is among those.
type recent []low

type low struct {
	heard     seconds
	remaining float64
}

// add keeps the entries in rising order of both fields, so the first is the lowest.
func (r *recent) add(sent, heard seconds, remaining float64) {
	const most = 16
	lows, first := *r, 0
	for first < len(lows) && lows[first].heard <= sent && lows[first].heard < heard {
		first++
	}
	lows = lows[:copy(lows, lows[first:])]
	for len(lows) > 0 && lows[len(lows)-1].remaining >= remaining {
		lows = lows[:len(lows)-1]
	}
	if len(lows) < most {
		lows = append(lows, low{heard, remaining})
	} else {
		lows[most-1].heard = heard
	}
	*r = lows
}

func (r recent) lowest() float64 { return r[0].remaining }

// deduct allows for a call that may have been counted but brought no count back.
func (r recent) deduct(cost float64) {
	for i := range r {
		r[i].remaining -= cost
	}
}
