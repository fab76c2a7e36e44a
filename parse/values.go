package parse

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxCount is the bound on an Integer in Structured Fields. A float64 holds any such exactly.
	maxCount = 1e15
	// maxSpan leaves room to add to a Duration without overflow.
	maxSpan = 290 * 365 * day
)

// A decimal is a plain number with no sign. strconv would also take NaN, Inf, exponents and hex.
type decimal struct {
	whole      int64
	billionths int64
	hasPoint   bool
}

func readDecimal(s string) (d decimal, ok bool) {
	const maxDigits = 18
	i := 0
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		d.whole = d.whole*10 + int64(s[i]-'0')
	}
	if i == 0 || i > maxDigits {
		return d, false
	}
	if i == len(s) {
		return d, true
	}
	if s[i] != '.' || i+1 == len(s) {
		return d, false
	}
	d.hasPoint = true
	for place := int64(1e8); i+1 < len(s); i, place = i+1, place/10 {
		digit := s[i+1] - '0'
		if digit > 9 {
			return d, false
		}
		d.billionths += int64(digit) * place
	}
	return d, true
}

// readCount reads a count, which may have a fraction.
func readCount(s string) (float64, bool) {
	d, ok := readDecimal(s)
	if !ok || d.whole >= maxCount {
		return Unknown, false
	}
	if !d.hasPoint {
		return float64(d.whole), true
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil
}

// isNegative reports a well-formed count below zero, which servers use as a sentinel.
func isNegative(s string) bool {
	digits, signed := strings.CutPrefix(s, "-")
	if !signed {
		return false
	}
	_, ok := readCount(digits)
	return ok
}

// times returns d steps of at most a second, unless that would overflow.
func (d decimal) times(step time.Duration) (time.Duration, bool) {
	if float64(d.whole)*float64(step) > float64(maxSpan) {
		return Unknown, false
	}
	return time.Duration(d.whole)*step + time.Duration(d.billionths)*step/1e9, true
}

// readSpan reads a length of time: a number of steps, or a duration with units such as "1m30s".
func readSpan(s string, step time.Duration) (time.Duration, bool) {
	if d, ok := readDecimal(s); ok {
		return d.times(step)
	}
	if s == "" || s[0]-'0' > 9 {
		return Unknown, false
	}
	span, err := time.ParseDuration(s)
	if err != nil || span > maxSpan {
		return Unknown, false
	}
	return span, true
}

// A moment is a time that a server names: at, or if that is zero, after a wait.
type moment struct {
	at        time.Time
	after     time.Duration
	precision time.Duration
}

func precision(finerThanSeconds bool) time.Duration {
	if finerThanSeconds {
		return time.Millisecond
	}
	return time.Second
}

// readMoment reads a number of steps to wait, a duration, a Unix time or a date.
func readMoment(s string, step time.Duration, now time.Time) (moment, bool) {
	if d, ok := readDecimal(s); ok {
		return d.moment(step, now)
	}
	if strings.Contains(s, ":") {
		at := readDate(s)
		return moment{at: at, precision: precision(strings.Contains(s, "."))}, !at.IsZero()
	}
	after, ok := readSpan(s, step)
	fine := after%time.Second != 0 || strings.Contains(s, ".") || strings.HasSuffix(s, "ms")
	return moment{after: after, precision: precision(fine)}, ok
}

// moment tells a wait from a Unix time by size, since header names do not. Unix times reached ten
// digits in 2001; a smaller number counts as one if it is near now, as on the clock of
// testing/synctest, which starts in 2000.
func (d decimal) moment(step time.Duration, now time.Time) (moment, bool) {
	const year = 365 * 24 * 60 * 60
	nearNow := func(seconds int64) bool {
		return seconds > 10*year && max(seconds-now.Unix(), now.Unix()-seconds) < year
	}
	switch {
	case d.whole >= 1e12 || nearNow(d.whole/1000):
		at := time.Unix(d.whole/1000, d.whole%1000*1e6+d.billionths/1000)
		return moment{at: at.UTC(), precision: time.Millisecond}, true
	case step == time.Second && (d.whole >= 1e9 || nearNow(d.whole)):
		return moment{at: time.Unix(d.whole, d.billionths).UTC(), precision: precision(d.hasPoint)}, true
	}
	after, ok := d.times(step)
	return moment{after: after, precision: precision(d.hasPoint || step < time.Second)}, ok
}

// ISO 8601 times come without seconds, and without a zone, which is taken for UTC.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 UTC", time.DateTime,
}

// Servers that format a date themselves slip from the three forms that HTTP allows. A zone's name
// is never looked up, since its offset would depend on the machine.
var httpLayouts = []string{
	http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC,
	"Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 UTC", "Mon, 2 Jan 2006 15:04:05 -0700",
}

// readDate reads an HTTP date or an ISO 8601 time, and returns zero for anything else.
func readDate(s string) time.Time {
	layouts := httpLayouts
	if s != "" && s[0]-'0' <= 9 {
		layouts = isoLayouts
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}

// showsAge reports a positive Age, or a caching transport's mark.
func showsAge(lines []string) bool {
	first, _ := cutItem(lines[0])
	return strings.EqualFold(first, "true") || strings.Trim(first, "0") != "" && strings.Trim(first, "0123456789") == ""
}
