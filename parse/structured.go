package parse

import (
	"regexp"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

const notStructured = "it is not a valid Structured Field"

var (
	// Hugging Face puts the name of its algorithm before the policy's: "fixed window";"api";q=1000.
	algorithmPrefix = regexp.MustCompile(`(^|,)\s*"[^"]*"; *"`)
	// RFC 9651 asks parsers to accept a byte sequence without its padding, and httpsfv does not.
	unpaddedKey = regexp.MustCompile(`pk=:[A-Za-z0-9+/]+:`)
)

// readList parses a List. If that fails, it mends the known slips of real servers and tries again.
func readList(text string) (httpsfv.List, bool) {
	list, err := httpsfv.UnmarshalList([]string{text})
	if err == nil {
		return list, true
	}
	mended := unpaddedKey.ReplaceAllStringFunc(algorithmPrefix.ReplaceAllString(text, `$1"`), func(key string) string {
		missing := -(len(key) - len("pk=::")) & 3
		return key[:len(key)-1] + strings.Repeat("=", missing) + ":"
	})
	list, err = httpsfv.UnmarshalList([]string{mended})
	return list, err == nil
}

// The functions below take what httpsfv gives for a bare item, which has no narrower type.

// bareCount returns a number that is not negative, or Unknown.
func bareCount(value any) float64 {
	switch n := value.(type) {
	case int64:
		return max(float64(n), Unknown)
	case float64:
		if n >= 0 {
			return n
		}
	}
	return Unknown
}

// bareText returns the content of a String, Token or Byte Sequence.
func bareText(value any) (string, bool) {
	switch s := value.(type) {
	case string:
		return s, true
	case httpsfv.Token:
		return string(s), true
	case []byte:
		return string(s), true
	}
	return "", false
}

// bareMoment reads a number as a reset header's would be read.
func bareMoment(value any, now time.Time) (moment, bool) {
	n := bareCount(value)
	if n < 0 {
		return moment{}, false
	}
	_, hasPoint := value.(float64)
	d := decimal{whole: int64(n), hasPoint: hasPoint}
	d.billionths = int64((n-float64(d.whole))*1000+0.5) * 1e6 // A Decimal has at most three places.
	return d.moment(time.Second, now)
}

// param returns the value of the first of the keys that the item has, or nil.
func param(item httpsfv.Item, keys ...string) any {
	for _, key := range keys {
		if value, ok := item.Params.Get(key); ok {
			return value
		}
	}
	return nil
}

// itemName returns the policy that an item names, in lower case since names match in any case.
func itemName(item httpsfv.Item) (string, bool) {
	if _, binary := item.Value.([]byte); binary {
		return "", false
	}
	name, ok := bareText(item.Value)
	return strings.ToLower(name), ok
}
