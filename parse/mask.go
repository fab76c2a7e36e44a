package parse

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

const (
	masked         = "***"
	maxCopiedNames = 64
	maxCopiedLines = 8
	maxCopiedBytes = 512
)

// LimitHeaders returns a copy of Retry-After and the other limit headers that is fit to log, or nil
// if there are none. Partition keys and the values of partition dimensions are replaced by "***".
// So is the value of a limit-like header that no dialect knows, unless it is a number or a time,
// since such headers often name the caller. Characters other than printable ASCII become "?".
//
// The copy has canonical keys and holds at most 64 headers, each of at most 8 lines of 512 bytes.
func (p *Parser) LimitHeaders(header http.Header) http.Header {
	var known, unknown []string
	for name := range header {
		switch role := p.roleOf(name); {
		case len(name) > maxCopiedBytes || !isToken(name):
		case role == 0 && limitLike.MatchString(name):
			unknown = append(unknown, name)
		case role != 0 && role < roleDate:
			known = append(known, name)
		}
	}
	slices.Sort(known)
	slices.Sort(unknown)
	names := slices.Concat(known, unknown)
	if len(names) == 0 {
		return nil
	}
	copied := http.Header{}
	for _, name := range names[:min(len(names), maxCopiedNames)] {
		key := strings.Clone(http.CanonicalHeaderKey(name))
		for _, line := range header[name] {
			if len(copied[key]) == maxCopiedLines {
				break
			}
			copied[key] = append(copied[key], printable(mask(p.roleOf(name), line)))
		}
	}
	return copied
}

func mask(role Role, line string) string {
	switch {
	case len(line) > maxFieldBytes:
		return masked
	case role == 0:
		if !isPlainValue(trim(line)) {
			return masked
		}
		return line
	case role == roleState, role == rolePolicy, role == rolePartition:
		if list, ok := readList(trim(line)); ok {
			return maskList(role, list, line)
		}
		if role == rolePartition {
			return masked
		}
	}
	// Where a secret ends in a field that did not parse is anyone's guess, so the rest goes too.
	if at := secretStart.FindStringIndex(line); at != nil {
		return line[:at[1]] + masked
	}
	return line
}

// secretStart finds a partition key, any other byte sequence, and Salesforce's name for the caller.
var secretStart = regexp.MustCompile(`(?i)\bpk\b\s*=?|=\s*:|appName=`)

func isPlainValue(s string) bool {
	// Long numbers that are not times may be account ids.
	const maxPlainDigits = 7
	if _, ok := readSpan(strings.TrimPrefix(s, "-"), time.Second); ok && len(s) <= maxPlainDigits {
		return true
	}
	return !readDate(s).IsZero() || strings.EqualFold(s, "true") || strings.EqualFold(s, "false")
}

// maskList masks every parameter but those that describe the quota.
func maskList(role Role, list httpsfv.List, line string) string {
	harmless := []string{"r", "a", "t", "w", "c", "q", "l", "qu", "window", "burst"}
	if role == rolePartition {
		harmless = []string{"method"}
	}
	changed := false
	for _, member := range list {
		item, ok := member.(httpsfv.Item)
		if _, binary := item.Value.([]byte); binary || !ok {
			return masked
		}
		for _, key := range item.Params.Names() {
			if value := param(item, key); value != true && !slices.Contains(harmless, key) {
				item.Params.Add(key, httpsfv.Token(masked))
				changed = true
			}
		}
	}
	// A key may also hide in a String whose closing quote was misplaced.
	text, err := httpsfv.Marshal(list)
	if err != nil || strings.Count(strings.ToLower(text), "pk=") != strings.Count(text, "pk="+masked) {
		return masked
	}
	if !changed && !secretStart.MatchString(line) {
		return line
	}
	return text
}

// printable returns a bounded copy of s that is safe in a log or on a terminal.
func printable(s string) string {
	b := []byte(s[:min(len(s), maxCopiedBytes)])
	for i, c := range b {
		if c < ' ' || c > '~' {
			b[i] = '?'
		}
	}
	return string(b)
}
