// Package plain makes outside text safe to put in a log record or an attribute.
package plain

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxBytes leaves room for the longest host name and its port.
const maxBytes = 260

// Text returns s cut to a bounded length, as valid UTF-8 with all that does not print written as Go
// escapes. A log handler need not escape anything, and one invalid byte fails a whole metrics export.
func Text(s string) string {
	if len(s) > maxBytes {
		end := maxBytes
		for end > maxBytes-utf8.UTFMax && !utf8.RuneStart(s[end]) {
			end--
		}
		s = s[:end] + "…"
	}
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return s
	}
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}
