// Package template recognises headers that repeat earlier ones byte for byte, but for one count.
// It knows no grammar: whoever makes a template checks that it found the right number.
package template

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/parse/internal/value"
)

// These bound what a server can make a template hold. Few responses come to half of either.
const (
	mostFields  = 64
	longestText = 1024 // bytes, of a name or a value
)

type field struct{ name, value string }

// A Template is read-only, and so safe for concurrent use.
type Template struct {
	// free names the headers that must be there, and may hold anything. fixed are those that must not change.
	free  []string
	fixed []field
	// The header named counter holds the count, in so many digits, between before and after.
	counter, before, after string
	digits                 int
	// most is the count that the template was made from.
	most uint64
}

// New returns a template whose variable is the first place where count stands in the headers that are read,
// outside Date. It also returns those headers with one less in that place. Both are nil if there is no such
// place, or if the headers are too large or repeated.
func New(header http.Header, isRead func(name string) bool, count uint64) (t *Template, lowered http.Header) {
	if len(header) > mostFields {
		return nil, nil
	}
	var free []string
	var fields []field
	for name, lines := range header {
		switch {
		case len(lines) == 0 || len(name) > longestText:
			return nil, nil
		case !isRead(name):
			free = append(free, name)
		case len(lines) > 1 || len(lines[0]) > longestText:
			return nil, nil
		default:
			fields = append(fields, field{name, lines[0]})
		}
	}
	digits := strconv.FormatUint(count, 10)
	i := slices.IndexFunc(fields, func(f field) bool { return indexNumber(f.value, digits) >= 0 && !strings.EqualFold(f.name, "Date") })
	if i < 0 {
		return nil, nil
	}
	name, line := fields[i].name, fields[i].value
	at := indexNumber(line, digits)
	t = &Template{
		free: free, fixed: slices.Delete(fields, i, i+1),
		counter: name, before: line[:at], after: line[at+len(digits):], digits: len(digits), most: count,
	}
	lowered = http.Header{name: {t.before + strconv.FormatUint(count-1, 10) + t.after}}
	for _, f := range t.fixed {
		lowered[f.name] = []string{f.value}
	}
	return t, lowered
}

// Count returns the count of headers that fit the template, or else zero. A count of zero, or above the
// template's own, does not fit, since either can change what the other fields mean.
func (t *Template) Count(header http.Header) uint64 {
	if len(header) != len(t.free)+len(t.fixed)+1 {
		return 0
	}
	// These look-ups are the largest part of a call's cost, and each is cheaper in the form with ok.
	for i := range t.fixed {
		f := &t.fixed[i]
		if lines, ok := header[f.name]; !ok || len(lines) != 1 || lines[0] != f.value {
			return 0
		}
	}
	for _, name := range t.free {
		if _, ok := header[name]; !ok {
			return 0
		}
	}
	lines, ok := header[t.counter]
	if !ok || len(lines) != 1 || len(lines[0]) != len(t.before)+t.digits+len(t.after) {
		return 0
	}
	line := lines[0]
	if t.digits < len(line) && (!strings.HasPrefix(line, t.before) || !strings.HasSuffix(line, t.after)) {
		return 0
	}
	d, ok := value.ReadDecimal(line[len(t.before):][:t.digits])
	if !ok || d.HasPoint || uint64(d.Whole) > t.most {
		return 0
	}
	return uint64(d.Whole)
}

// indexNumber finds number in text where no other digit touches it, or returns -1.
func indexNumber(text, number string) int {
	digitAt := func(i int) bool { return i >= 0 && i < len(text) && text[i]-'0' <= 9 }
	for at := range len(text) {
		if strings.HasPrefix(text[at:], number) && !digitAt(at-1) && !digitAt(at+len(number)) {
			return at
		}
	}
	return -1
}
