package reqkey

import (
	"iter"
	"strings"
)

// A segment is one part of a path.
type segment struct {
	text string
	isID bool
	// hash is that of text, or zero for an id.
	hash uint64
}

// segments yields the parts of a path, hashed from a seed. It runs for every call, so it reads a name only once.
func segments(path string, seed uint64) iter.Seq[segment] {
	const fnvPrime, smallLetterBits = 0x100000001b3, 0x60
	return func(yield func(segment) bool) {
		previous := ""
		for start := 0; start < len(path); start++ {
			if path[start] == '/' {
				continue
			}
			text, hash, common := path[start:], seed, byte(smallLetterBits)
			for i, c := range []byte(text) {
				if c == '/' {
					text = text[:i]
					break
				}
				hash, common = (hash^uint64(c))*fnvPrime, common&c
			}
			start += len(text)
			// Every id has a digit or a capital, and each of those lacks one of the bits.
			id := common != smallLetterBits && isID(text) && !isModel(previous, text)
			if id {
				hash = 0
			}
			if !yield(segment{text, id, hash}) {
				return
			}
			previous = text
		}
	}
}

// Lengths, in bytes, from which a mixture of letters and digits is taken for an id, and for a secret.
const (
	shortestToken  = 16
	shortestSecret = 24
)

// A long segment is a token if it has tokenDigits digits, which is more than a name such as oauth2-ipv4 has,
// or if one character in tokenRarity is a digit or a capital, which is twice as many as in camel case.
const (
	tokenDigits = 3
	tokenRarity = 3
)

// isID reports whether a segment is a number, date, hash, UUID or random token, with or without a file
// extension. It errs towards names, since two routes taken for one cannot be told apart again, while
// names are learned to share a budget.
func isID(segment string) bool {
	var length, digits, capitals int
	for ; length < len(segment) && segment[length] != '.'; length++ {
		switch c := segment[length]; {
		case '0' <= c && c <= '9':
			digits++
		case 'A' <= c && c <= 'Z':
			capitals++
		}
	}
	if length < shortestToken {
		return 2*digits > length && !isVersion(segment)
	}
	return digits >= tokenDigits || tokenRarity*(capitals+digits) > length && strings.ToUpper(segment) != segment
}

// isVersion reports a segment such as v2 or v10.
func isVersion(segment string) bool {
	number, ok := strings.CutPrefix(segment, "v")
	if !ok {
		return false
	}
	major := 0 // its length
	for major < len(number) && '0' <= number[major] && number[major] <= '9' {
		major++
	}
	return major <= 2 && (major == len(number) || number[major] == '.')
}

// isModel reports a segment that names a model. Names such as claude-3-5-sonnet-20241022 look like ids,
// but each model has a quota of its own.
func isModel(previous, segment string) bool {
	switch previous {
	case "models", "model", "deployments", "engines":
		isHex := strings.Trim(segment, "0123456789abcdef-") == ""
		return !isHex && strings.ContainsAny(segment, "-.:")
	default:
		return false
	}
}

// pathCredential returns the secret of an API that takes it in the path, or "". That is a long token which
// comes before the name of any collection, as in /bot123:secret/sendMessage or /v3/secret.
func pathCredential(path string) string {
	for s := range segments(path, 0) {
		switch {
		case s.isID && len(s.text) >= shortestSecret:
			return s.text
		case s.text != "api" && !isVersion(s.text):
			return ""
		}
	}
	return ""
}

// FirstID returns the first id in the path, or "".
func (k *Key) FirstID() string {
	for s := range segments(k.req.URL.Path, 0) {
		if s.isID {
			return s.text
		}
	}
	return ""
}

// EndpointName returns the method and the path without its ids. It may hold secrets, so keep only
// a digest of it.
func (k *Key) EndpointName() string {
	name := []string{k.Method()}
	for s := range segments(k.req.URL.Path, 0) {
		if s.isID {
			s.text = "{id}"
		}
		name = append(name, s.text)
	}
	return strings.Join(name, "/")
}

// prefixDepth is the number of segments that a prefix keeps. Few APIs have deeper paths.
const prefixDepth = 8

// A Prefix holds the hashes of the first segments of a path. It shows which routes are neighbours.
type Prefix struct {
	segments [prefixDepth]uint32
	depth    uint8
}

// Prefix returns the prefix of the request's path.
func (k *Key) Prefix() (p Prefix) {
	for s := range segments(k.req.URL.Path, k.hasher.salt) {
		if p.Depth() == prefixDepth {
			break
		}
		p.segments[p.depth] = uint32(s.hash)
		p.depth++
	}
	return p
}

// Depth returns the number of segments in p.
func (p Prefix) Depth() int { return int(p.depth) }

// Common returns the part that two prefixes share.
func (p Prefix) Common(other Prefix) (c Prefix) {
	for c.depth < min(p.depth, other.depth) && p.segments[c.depth] == other.segments[c.depth] {
		c.segments[c.depth] = p.segments[c.depth]
		c.depth++
	}
	return c
}

// Contains reports whether other is p or lies below it.
func (p Prefix) Contains(other Prefix) bool { return p.Common(other) == p }

// BranchFrom returns p up to and including the first segment in which it differs from other.
func (p Prefix) BranchFrom(other Prefix) Prefix {
	p.depth = min(p.Common(other).depth+1, p.depth)
	clear(p.segments[p.depth:])
	return p
}
