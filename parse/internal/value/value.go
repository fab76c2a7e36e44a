// Package value reads the counts, times and lists that rate-limit headers are made of.
package value

import (
	"strconv"
	"strings"
	"time"
)

const (
	// Unknown stands for a count or a length of time that could not be read.
	Unknown = -1
	// Day is 24 hours.
	Day = 24 * time.Hour
	// maxCount is the bound on an Integer in Structured Fields. A float64 holds any such exactly.
	maxCount = 1e15
	// MaxSpan leaves room to add to a Duration without overflow.
	MaxSpan = 290 * 365 * Day
)

// A Decimal is a plain number with no sign. strconv would also take NaN, Inf, exponents and hex.
type Decimal struct {
	Whole      int64
	Billionths int64
	HasPoint   bool
}

// ReadDecimal reads at most 18 digits, and any fraction to nine places.
func ReadDecimal(s string) (d Decimal, ok bool) {
	const maxDigits = 18
	i, whole := 0, int64(0) // A local stays in a register, where the result's field would not.
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		whole = whole*10 + int64(s[i]-'0')
	}
	d.Whole = whole
	if i == 0 || i > maxDigits {
		return d, false
	}
	if i == len(s) {
		return d, true
	}
	if s[i] != '.' || i+1 == len(s) {
		return d, false
	}
	d.HasPoint = true
	for place := int64(1e8); i+1 < len(s); i, place = i+1, place/10 {
		digit := s[i+1] - '0'
		if digit > 9 {
			return d, false
		}
		d.Billionths += int64(digit) * place
	}
	return d, true
}

// Count reads a count, which may have a fraction.
func Count(s string) (float64, bool) {
	d, ok := ReadDecimal(s)
	if !ok || d.Whole >= maxCount {
		return Unknown, false
	}
	if !d.HasPoint {
		return float64(d.Whole), true
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil
}

// IsNegative reports a well-formed count below zero, which servers use as a sentinel.
func IsNegative(s string) bool {
	digits, signed := strings.CutPrefix(s, "-")
	if !signed {
		return false
	}
	_, ok := Count(digits)
	return ok
}
