package measure

import "time"

const (
	// nearlyRight is how far, in seconds, a server's clock may be from ours and be believed at once.
	// Unsynchronised clocks drift by minutes. Further off, the Date may be that of a cache's copy.
	nearlyRight = 600
	// longestSetback is how far, in seconds, a known clock may be put back, as when summer time ends.
	longestSetback = 3600
	// furthestZone is how far, in seconds, a server that writes its local time as GMT may be behind.
	furthestZone = 15 * 3600
)

// A Clock bounds the difference between a server's clock and ours. Date shows whole seconds, but
// each response catches it at another fraction. The zero value is ready.
type Clock struct {
	ahead     Span // the server's Unix time less our moment
	known     bool
	firstDate seconds // of those that agree with ahead
	believed  bool    // it is nearly right, or has been seen to keep time

	staleDate  seconds // the last Date that was too old to take in
	staleAhead Span
}

func unix(t time.Time) seconds { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// Observe takes in a Date, unless it is so old that the response must be a cache's copy. A clock
// that is only wrong gives itself away by keeping time. unixEpoch is the Unix time at moment zero.
func (c *Clock) Observe(date time.Time, sent, heard, unixEpoch seconds) (current bool) {
	d := unix(date)
	ahead := Span{d - heard, d + 1 - sent}
	oldest := unixEpoch - furthestZone
	if c.known {
		oldest = c.ahead.Lo - longestSetback
	}
	if ahead.Hi < oldest {
		keepsTime := d > c.staleDate && c.staleAhead.Narrow(ahead)
		c.staleDate, c.staleAhead = d, ahead
		if !keepsTime {
			return false
		}
	}
	if !c.known || !c.ahead.Narrow(ahead) {
		c.ahead, c.known, c.firstDate = ahead, true, d
	}
	c.believed = d > c.firstDate+1 || ahead.Hi > unixEpoch-nearlyRight && ahead.Lo < unixEpoch+nearlyRight
	return true
}

// local places a time of the server's on our clock.
func (c *Clock) local(t time.Time) Span { return Span{unix(t) - c.ahead.Hi, unix(t) - c.ahead.Lo} }
