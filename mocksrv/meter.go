package mocksrv

import (
	"math/bits"
	"sort"
	"time"
)

// An instant is a time on the server's clock, as the time since the Unix epoch.
type instant = time.Duration

// A limit is a policy's numbers for one caller. size is the most that can be spent at once.
type limit struct {
	quota, size int64
	window      time.Duration
}

// A meter is one algorithm's count for one key. It holds what was spent and not what is left,
// so that the limit can change under it. The arithmetic is exact: a caller that waits as long
// as until says is accepted, and one that waits a nanosecond less is not.
type meter interface {
	// advance brings the meter up to now. The other methods are called only after it.
	advance(l limit, now instant)
	used(l limit, now instant) int64
	// spend adds n units, or with a negative n returns them.
	spend(l limit, now instant, n int64)
	// until is how long until used, which is above target, falls to it.
	until(l limit, now instant, target int64) time.Duration
}

func newMeter(a Algorithm) meter {
	switch a {
	case FixedWindow, CalendarWindow:
		return &fixedWindow{aligned: a == CalendarWindow}
	case SlidingLog:
		return &slidingLog{}
	case SlidingWindow:
		return &slidingWindow{}
	case Concurrency:
		return &slots{}
	default:
		return &bucket{}
	}
}

// forever is later than any test runs, and can still be added to an instant.
const forever = 10 * maxDuration

// mulDiv returns (a*b+c)/d and the remainder, without overflow, and at most forever.
// Only c may be negative, and the dividend may not.
func mulDiv(a, b, c, d int64) (quotient, remainder int64) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(c), 0)
	hi += carry + uint64(c>>63)
	if hi >= uint64(d) {
		return int64(forever), 0
	}
	q, r := bits.Div64(hi, lo, uint64(d))
	return int64(min(q, uint64(forever))), int64(r)
}

func windowEnd(l limit, now instant) instant { return now - now%l.window + l.window }

type fixedWindow struct {
	aligned bool
	end     instant
	count   int64
}

func (m *fixedWindow) advance(l limit, now instant) {
	if now < m.end && m.count > 0 {
		m.end = min(m.end, now+l.window)
		return
	}
	m.count, m.end = 0, now+l.window
	if m.aligned {
		m.end = windowEnd(l, now)
	}
}

func (m *fixedWindow) used(limit, instant) int64                         { return m.count }
func (m *fixedWindow) spend(_ limit, _ instant, n int64)                 { m.count += n }
func (m *fixedWindow) until(_ limit, now instant, _ int64) time.Duration { return m.end - now }

// A slidingLog keeps running totals, so that a wait is found by bisection. The totals may wrap
// around: only their differences are used.
type slidingLog struct {
	entries        []logEntry
	spent, expired int64
}

type logEntry struct {
	at    instant
	spent int64
}

func (m *slidingLog) advance(l limit, now instant) {
	for len(m.entries) > 0 && m.entries[0].at+l.window <= now {
		m.expired, m.entries = m.entries[0].spent, m.entries[1:]
	}
}

func (m *slidingLog) used(limit, instant) int64 { return m.spent - m.expired }

func (m *slidingLog) spend(_ limit, now instant, n int64) {
	m.spent += n
	if last := len(m.entries) - 1; last >= 0 && m.entries[last].at == now {
		m.entries[last].spent = m.spent
		return
	}
	m.entries = append(m.entries, logEntry{now, m.spent})
}

func (m *slidingLog) until(l limit, now instant, target int64) time.Duration {
	frees := func(i int) bool { return m.spent-m.entries[i].spent <= target }
	i := 0
	if !frees(0) {
		i = sort.Search(len(m.entries), frees)
	}
	return m.entries[i].at + l.window - now
}

type slidingWindow struct {
	end               instant
	previous, current int64
}

func (m *slidingWindow) advance(l limit, now instant) {
	switch {
	case now >= m.end+l.window:
		m.previous, m.current = 0, 0
	case now >= m.end:
		m.previous, m.current = m.current, 0
	}
	m.end = windowEnd(l, now)
}

func (m *slidingWindow) used(l limit, now instant) int64 {
	share, _ := mulDiv(m.previous, int64(m.end-now), int64(l.window)-1, int64(l.window))
	return share + m.current
}

func (m *slidingWindow) spend(_ limit, _ instant, n int64) { m.current += n }

func (m *slidingWindow) until(l limit, now instant, target int64) time.Duration {
	end, fading, room := m.end, m.previous, target-m.current
	if room < 0 {
		end, fading, room = m.end+l.window, m.current, target
	}
	early, _ := mulDiv(room, int64(l.window), 0, fading)
	return end - time.Duration(early) - now
}

// A bucket drains quota units in each window. progress is how far the next unit has drained,
// out of the window's length.
type bucket struct {
	at              instant
	level, progress int64
}

func (m *bucket) advance(l limit, now instant) {
	if m.level > 0 {
		var drained int64
		drained, m.progress = mulDiv(int64(now-m.at), l.quota, min(m.progress, int64(l.window)-1), int64(l.window))
		m.level -= drained
	}
	if m.level <= 0 {
		m.level, m.progress = 0, 0
	}
	m.at = now
}

func (m *bucket) used(limit, instant) int64         { return m.level }
func (m *bucket) spend(_ limit, _ instant, n int64) { m.level += n }

func (m *bucket) until(l limit, _ instant, target int64) time.Duration {
	d, _ := mulDiv(m.level-target, int64(l.window), l.quota-1-m.progress, l.quota)
	return time.Duration(d)
}

type slots struct{ held int64 }

func (m *slots) advance(limit, instant)            {}
func (m *slots) used(limit, instant) int64         { return m.held }
func (m *slots) spend(_ limit, _ instant, n int64) { m.held += n }

// until is a guess, as it is on real servers: nobody knows when a request will end.
func (m *slots) until(limit, instant, int64) time.Duration { return time.Second }
