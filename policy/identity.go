package policy

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An address places a request among the pacer's accounts and routes. Its keys are seeded 64-bit
// hashes, so that finding a route allocates nothing and keeps no secret.
type address struct {
	origin, account uint64
	shape           uint64 // the method and the folded path
	limits          uint64 // the declared limits that cover it
	scope           string // the model or resource, once scoped
	scoped          bool
}

// A prefix holds the hashes of the first segments of a folded path.
type prefix struct {
	segments [3]uint32
	depth    uint8
}

func (p *Pacer) prefixOf(path string) (pre prefix) {
	for segment, id := range segments(path) {
		if int(pre.depth) < len(pre.segments) {
			if !id {
				pre.segments[pre.depth] = uint32(p.hash(segment))
			}
			pre.depth++
		}
	}
	return pre
}

// common returns the part that two prefixes share.
func (p prefix) common(o prefix) prefix {
	var c prefix
	for ; c.depth < min(p.depth, o.depth) && p.segments[c.depth] == o.segments[c.depth]; c.depth++ {
		c.segments[c.depth] = p.segments[c.depth]
	}
	return c
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return hi ^ lo
}

func (p *Pacer) hash(s string) uint64 { return maphash.String(p.seed, s) }

func (p *Pacer) hashOrZero(s string) uint64 {
	if s == "" {
		return 0
	}
	return p.hash(s)
}

// fold adds short text to a hash. It runs for every call, and beats maphash on a few bytes.
func fold(h uint64, text string, mask byte) uint64 {
	for i := range len(text) {
		h = (h ^ uint64(text[i]|mask)) * 0x9e3779b97f4a7c15
	}
	return h ^ h>>32
}

func (p *Pacer) locate(a *address, req *http.Request, partition string) {
	const anyCase = 0x20
	a.origin = fold(p.salt+uint64(len(req.URL.Scheme)), withoutDefaultPort(req.URL), anyCase)
	a.limits, a.scope, a.scoped = 0, "", false
	var who uint64
	caller(req, partition, func(name, value string) { who += mix(p.hash(value), uint64(len(name))<<8|uint64(name[0])) })
	a.account = mix(a.origin, who)
	shape := fold(p.salt, methodOf(req), 0)
	for segment, id := range segments(req.URL.Path) {
		if shape = mix(shape, 1); !id {
			shape = fold(shape, segment, 0)
		}
	}
	a.shape = shape
	for i := range p.cfg.Limits {
		if p.cfg.Limits[i].covers(req) {
			a.limits = mix(a.limits, uint64(i))
		}
	}
}

// route is the key of the request's route, before any model or resource splits it.
func (a *address) route() uint64 { return mix(a.account, a.shape+a.limits) }

func (p *Pacer) routeKey(a *address) uint64 {
	key := a.route()
	if a.scope != "" {
		key = mix(key, p.hash(a.scope))
	}
	return key
}

// caller yields the user's partition key, or else the request's credentials.
func caller(req *http.Request, partition string, yield func(name, value string)) {
	if partition != "" {
		yield("partition", partition)
	} else {
		credentials(req, yield)
	}
}

func methodOf(req *http.Request) string {
	if req.Method == "" {
		return http.MethodGet
	}
	return req.Method
}

// defaultPort is the port that u leaves unsaid, with its colon.
func defaultPort(u *url.URL) string {
	switch {
	case u.Port() != "":
		return ":" + u.Port()
	case u.Scheme == "http":
		return ":80"
	}
	return ":443"
}

func withoutDefaultPort(u *url.URL) string {
	if u.Scheme == "http" {
		return strings.TrimSuffix(u.Host, ":80")
	}
	return strings.TrimSuffix(u.Host, ":443")
}

// segments yields the parts of a path, and whether each is an id: a number, date, hash or UUID,
// with or without a file extension. It errs towards names, since two routes taken for one cannot
// be told apart again, while names are learned to share a budget.
func segments(path string) iter.Seq2[string, bool] {
	return func(yield func(segment string, id bool) bool) {
		for end := 0; end < len(path); end++ {
			start, digits, stem := end, 0, 0
			for dotted := false; end < len(path) && path[end] != '/'; end++ {
				if dotted = dotted || path[end] == '.'; !dotted {
					if stem++; path[end]-'0' <= 9 {
						digits++
					}
				}
			}
			if end > start {
				version := path[start] == 'v' && stem <= 3
				if !yield(path[start:end], !version && (2*digits > stem || stem >= 16 && digits >= 3)) {
					return
				}
			}
		}
	}
}

func firstID(path string) string {
	for segment, id := range segments(path) {
		if id {
			return segment
		}
	}
	return ""
}

// A digest names something secret in a way that every process computes alike.
type digest [sha256.Size]byte

// digestOf puts each part's length before it, so that different lists never read the same.
func digestOf(parts ...string) digest {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.BigEndian.AppendUint32(text, uint32(len(part))), part...)
	}
	return sha256.Sum256(text)
}

func originOf(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(withoutDefaultPort(u)) }

func (c *Call) accountDigest() digest {
	var parts []string
	caller(c.Request, c.Partition, func(name, value string) { parts = append(parts, name+"="+value) })
	slices.Sort(parts)
	return digestOf(append(parts, originOf(c.Request.URL))...)
}

// routeName is the method and the folded path. It may hold secrets, so only digests are kept.
func routeName(req *http.Request) string {
	name := []string{methodOf(req)}
	for segment, id := range segments(req.URL.Path) {
		if id {
			segment = "{id}"
		}
		name = append(name, segment)
	}
	return strings.Join(name, "/")
}
