package parse

import (
	"slices"
	"strings"
	"time"
)

const (
	maxFieldBytes = 8 << 10
	maxItems      = 64
)

// A field is one known header of a response.
type field struct {
	lines   []string
	binding *binding
	*use
}

// compare orders fields by row, bucket and role, and then by name so that no two are equal.
func (f *field) compare(g *field) int {
	switch {
	case f.row != g.row:
		return f.row.rank - g.row.rank
	case !f.sameBucket(g):
		return strings.Compare(f.bucket, g.bucket)
	case f.role != g.role:
		return int(f.role) - int(g.role)
	}
	return strings.Compare(f.binding.name, g.binding.name)
}

func (f *field) sameBucket(g *field) bool {
	return len(f.bucket) == len(g.bucket) && (f.bucket == "" || f.bucket == g.bucket)
}

// sortFields gathers the headers of each quota, and frees the reading from the order of the map.
func sortFields(fields []field) {
	if len(fields) > 16 {
		slices.SortFunc(fields, func(f, g field) int { return f.compare(&g) })
		return
	}
	// The usual handful sorts in half the time without SortFunc's copies.
	for i := 1; i < len(fields); i++ {
		for j := i; j > 0 && fields[j].compare(&fields[j-1]) < 0; j-- {
			fields[j], fields[j-1] = fields[j-1], fields[j]
		}
	}
}

// excess returns why a field is too large to read, or nothing.
func excess(lines []string) string {
	size := 0
	for _, line := range lines {
		size += len(line)
	}
	if size > maxFieldBytes {
		return "it is longer than 8 KiB"
	}
	count := len(lines)
	if count+size > maxItems {
		for _, line := range lines {
			count += unquotedCommas(line)
		}
	}
	if count > maxItems {
		return "it has more than 64 items"
	}
	return ""
}

func unquotedCommas(s string) (n int) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case s[i] == '\\' && quoted:
			i++
		case s[i] == ',' && !quoted:
			n++
		}
	}
	return n
}

// text returns the field's lines as one list.
func (f *field) text() string {
	if len(f.lines) == 1 {
		return f.lines[0]
	}
	return strings.Join(f.lines, ",")
}

// cutItem returns the first item of a list and the rest. The comma of an HTTP date is no separator.
func cutItem(list string) (item, rest string) {
	end := strings.IndexByte(list, ',')
	if end < 0 {
		return trim(list), ""
	}
	if isWeekday(trim(list[:end])) {
		tail, rest, _ := strings.Cut(list[end+1:], ",")
		return trim(list[:end+1+len(tail)]), rest
	}
	return trim(list[:end]), list[end+1:]
}

func isWeekday(s string) bool {
	if len(s) < 3 || s[0] <= '9' {
		return false
	}
	for d := time.Sunday; d <= time.Saturday; d++ {
		if name := d.String(); strings.EqualFold(s, name[:3]) || strings.EqualFold(s, name) {
			return true
		}
	}
	return false
}

func trim(s string) string {
	if s != "" && s[0] > ' ' && s[len(s)-1] > ' ' {
		return s
	}
	return strings.TrimSpace(s)
}
