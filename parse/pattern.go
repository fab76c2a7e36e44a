package parse

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// A pattern is a header name in lower case, split around its placeholder if it has one.
type pattern struct {
	prefix, placeholder, suffix string
	use                         use
}

func newPattern(name string, u use) (pattern, error) {
	p := pattern{prefix: strings.ToLower(name), use: u}
	for _, placeholder := range []string{"{name}", "{unit}", "{window}"} {
		if prefix, suffix, found := strings.Cut(p.prefix, placeholder); found {
			p.prefix, p.placeholder, p.suffix = prefix, placeholder, suffix
			break
		}
	}
	if p.placeholder != "" && len(p.prefix) < openingLength {
		return p, fmt.Errorf("header %q needs %d characters before its placeholder", name, openingLength)
	}
	if !isToken(p.prefix + p.suffix) {
		return p, fmt.Errorf("%q is not a header name with at most one of {name}, {unit} and {window}", name)
	}
	return p, nil
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}

// match returns the use of a name in lower case that fits a pattern with a placeholder.
func (p *pattern) match(name string) (use, bool) {
	text, hasPrefix := strings.CutPrefix(name, p.prefix)
	text, hasSuffix := strings.CutSuffix(text, p.suffix)
	if !hasPrefix || !hasSuffix || text == "" {
		return use{}, false
	}
	u := p.use
	u.bucket = text
	switch p.placeholder {
	case "{window}":
		u.window = namedWindow(text)
		return u, u.window > 0
	case "{unit}":
		u.unit, u.window = namedUnit(text)
		return u, u.unit != ""
	}
	return u, true
}

var unitWords = map[string]Unit{
	"requests": Requests, "req": Requests, "tokens": Tokens, "project-tokens": Tokens,
	"input-tokens": InputTokens, "output-tokens": OutputTokens,
}

// namedUnit reads "tokens" or "tokens-minute", and returns no unit for anything else.
func namedUnit(text string) (Unit, time.Duration) {
	for word, unit := range unitWords {
		if text == word {
			return unit, 0
		}
		if rest, found := strings.CutPrefix(text, word+"-"); found && namedWindow(rest) > 0 {
			return unit, namedWindow(rest)
		}
	}
	return "", 0
}

var windowWords = map[string]time.Duration{
	"second": time.Second, "minute": time.Minute, "hour": time.Hour,
	"day": day, "week": 7 * day, "month": 30 * day, "year": 365 * day,
}

// namedWindow reads "minute" or "10-second", and returns zero for anything else.
func namedWindow(text string) time.Duration {
	multiple, word, found := strings.Cut(text, "-")
	if !found {
		return windowWords[text]
	}
	n, err := strconv.ParseUint(multiple, 10, 8) // 255 years still fit in a Duration.
	if err != nil {
		return 0
	}
	return time.Duration(n) * windowWords[word]
}
