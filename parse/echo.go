package parse

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A candidate is a header whose name may be known.
type candidate struct {
	name  string
	lines []string
}

// An echo is a response already read, kept for those that repeat it byte for byte except for a lower
// count. At hundreds of calls a second, where the cost of reading matters, nearly all do. It knows
// no grammar: the place of the count is found by changing it and having the response read again.
type echo struct {
	status int
	fields []echoField
	digits int
	report Report
}

type echoField struct {
	name          string
	before, after string // the value, or the parts of it around the count
	counts        bool
	unread        bool // any value will do
}

// echoes holds the one echo of a parser.
type echoes struct {
	last   atomic.Pointer[echo]
	misses atomic.Uint32
}

const (
	// echoEvery keeps the cost of making echoes small where responses never repeat.
	echoEvery     = 128
	maxEchoFields = 12
)

// replay fills in r and reports true, if the response repeats e.
func (e *echo) replay(r *Report, status int, header http.Header, t *table) bool {
	if e == nil || status != e.status {
		return false
	}
	count, matched := 0.0, 0
	for name, lines := range header {
		if !t.mayKnow(name) {
			continue
		}
		switch f := e.field(name); {
		case f == nil || len(lines) != 1:
			return false
		case f.counts:
			line, end := lines[0], len(f.before)+e.digits
			if len(line) != end+len(f.after) || line[:len(f.before)] != f.before || line[end:] != f.after {
				return false
			}
			if d, ok := readDecimal(line[len(f.before):end]); ok && !d.hasPoint {
				count = float64(d.whole)
			}
		case !f.unread && lines[0] != f.before:
			return false
		}
		matched++
	}
	// Zero, and a count above the last, can change what the other fields mean.
	if matched != len(e.fields) || count < 1 || count > e.report.Limits[0].Remaining {
		return false
	}
	storage := r.Limits[:0]
	*r = e.report
	r.Limits = append(storage, e.report.Limits[0]) //nolint:gocritic // The echo's own slice is shared.
	r.Limits[0].Remaining = count
	return true
}

func (e *echo) field(name string) *echoField {
	for i := range e.fields {
		if e.fields[i].name == name {
			return &e.fields[i]
		}
	}
	return nil
}

// noteMiss now and then makes an echo of a response that had to be read in full, to r.
func (p *Parser) noteMiss(r *Report, status int, candidates []candidate, now time.Time) {
	if p.echoes.misses.Add(1)%echoEvery != 0 {
		return
	}
	if p.echoes.last.Store(nil); len(r.Limits) != 1 || status/100 != 2 {
		return
	}
	// Without a Date, an absolute reset reads differently at each moment.
	if l := &r.Limits[0]; len(candidates) > maxEchoFields || !l.ResetAt.IsZero() && r.Date.IsZero() || l.Remaining < 2 {
		return
	}
	count := strconv.FormatFloat(r.Limits[0].Remaining, 'f', 0, 64)
	lower := strconv.FormatFloat(r.Limits[0].Remaining-1, 'f', 0, 64)
	e, changed := &echo{status: status, digits: len(count)}, http.Header{}
	found := false
	for _, c := range candidates {
		f := echoField{name: strings.Clone(c.name), unread: p.binding(c.name).role == 0}
		if len(c.lines) != 1 || !f.unread && len(c.lines[0]) > maxMemoKey {
			return
		}
		if !f.unread {
			f.before = strings.Clone(c.lines[0])
			changed[f.name] = []string{f.before}
		}
		if at := indexNumber(f.before, count); at >= 0 && !found && !strings.EqualFold(f.name, "Date") {
			f.before, f.after, f.counts, found = f.before[:at], f.before[at+len(count):], true, true
			changed[f.name] = []string{f.before + lower + f.after}
		}
		e.fields = append(e.fields, f)
	}
	p.parse(&e.report, status, changed, now, new([]Ignored))
	want := r.Limits[0]
	if want.Remaining--; found && len(e.report.Limits) == 1 && e.report.Limits[0] == want {
		p.echoes.last.Store(e)
	}
}

// indexNumber finds number in text where no other digit touches it, or returns -1.
func indexNumber(text, number string) int {
	isDigit := func(i int) bool { return i >= 0 && i < len(text) && text[i]-'0' <= 9 }
	for at := range len(text) {
		if strings.HasPrefix(text[at:], number) && !isDigit(at-1) && !isDigit(at+len(number)) {
			return at
		}
	}
	return -1
}
