// Package reqkey names the origin, account and route of a request. It is the only package that
// knows how credentials and ids look.
//
// An origin is a scheme, host and port. An account is one caller of an origin: a credential, or a
// partition key. A route is an account's requests that have the same method, and the same path
// apart from its ids.
package reqkey

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Hasher makes keys. Keys are seeded 64-bit hashes, so that making one allocates nothing and
// keeps no secret. Only those of one Hasher can be compared. It is safe for concurrent use.
type Hasher struct {
	seed maphash.Seed
	salt uint64
}

// NewHasher returns a Hasher with a random seed.
func NewHasher() *Hasher { return &Hasher{seed: maphash.MakeSeed(), salt: rand.Uint64()} }

// A Key places a request. Its methods work out the names that only a new route or a failure needs,
// so it refers to the request, and must not be kept once the attempt is over.
type Key struct {
	Origin, Account uint64
	// Endpoint stands for the method and the path without its ids. It is the same for every account.
	Endpoint uint64

	hasher    *Hasher
	req       *http.Request
	partition string
	merged    bool
	via       *Via
}

// A Via is the member of a pool that a request has been changed for.
type Via struct {
	// Member is its name, and ID a digest of what it sets.
	Member, ID string
	// Written is the URL that the caller gave.
	Written *url.URL
}

// Key returns the key of req. A partition that is not empty names the caller in place of the
// request's credentials.
func (h *Hasher) Key(req *http.Request, partition string) (k Key) {
	k.Set(h, req, partition)
	return k
}

// Set is [Hasher.Key] in place.
func (k *Key) Set(h *Hasher, req *http.Request, partition string) {
	k.hasher, k.req, k.partition = h, req, partition
	k.merged, k.via = false, nil
	k.Origin = h.Origin(req.URL)

	var caller uint64 // a sum, because headers come in no fixed order
	k.eachCredential(func(name, value string) {
		caller += Mix(h.Text(value), uint64(len(name))<<8|uint64(name[0]))
	})
	k.Account = Mix(k.Origin, caller)

	endpoint := h.salt
	if method := k.Method(); method != http.MethodGet {
		endpoint = addText(endpoint, method, 0)
	}
	for s := range segments(req.URL.Path, h.salt) {
		endpoint = Mix(endpoint, s.hash)
	}
	k.Endpoint = endpoint
}

// Text returns the hash of s, which is zero if s is empty.
func (h *Hasher) Text(s string) uint64 {
	if s == "" {
		return 0
	}
	return maphash.String(h.seed, s)
}

// Mix combines two hashes.
func Mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return hi ^ lo
}

// addText adds short text to a hash, with the bits of mask set in each word. It runs for every
// call, and beats maphash on a few bytes.
func addText(hash uint64, text string, mask uint64) uint64 {
	const wordSize = 8
	length := uint64(len(text))
	for ; len(text) >= wordSize; text = text[wordSize:] {
		word := binary.LittleEndian.Uint64([]byte(text[:wordSize]))
		hash = Mix(hash^(word|mask), length)
	}
	var word uint64
	for i := range len(text) {
		word = word<<8 | uint64(text[i])
	}
	return Mix(hash^(word|mask), length)
}

// Route returns the key of the request's route.
func (k *Key) Route() uint64 { return Mix(k.Account, k.Endpoint) }

// URL returns a key for the method, path and query exactly as they are written.
func (k *Key) URL() uint64 {
	path, query := k.hasher.Text(k.req.URL.Path), k.hasher.Text(k.req.URL.RawQuery)
	return Mix(Mix(k.Endpoint, path), query)
}

// Partitioned reports whether the user named the caller.
func (k *Key) Partitioned() bool { return k.partition != "" }

// Partition returns that name, or "".
func (k *Key) Partition() string { return k.partition }

// Through makes the key that of a pool's member. Each member is an account of its own, even if no
// credential that is known by name tells it from the others.
func (k *Key) Through(via *Via) { k.Account, k.via = Mix(k.Account, k.hasher.Text(via.ID)), via }

// Member returns the name of the key's member of a pool, or "".
func (k *Key) Member() string {
	if k.via == nil {
		return ""
	}
	return k.via.Member
}

// Distinct reports a caller that the user has told apart from the others, by a partition or as a member.
func (k *Key) Distinct() bool { return k.Partitioned() || k.via != nil }

// Merge makes the key that of the origin's one account for callers who cannot be told apart.
func (k *Key) Merge() { k.Account, k.merged = Mix(k.Origin, k.Origin), true }

// Merged reports whether Merge has been called.
func (k *Key) Merged() bool { return k.merged }

// Method returns the request's method, which is GET if it was left empty.
func (k *Key) Method() string {
	if k.req.Method == "" {
		return http.MethodGet
	}
	return k.req.Method
}

// Host returns a copy of the request's host. The original is a slice of the whole URL, and keeping
// it would keep the URL's secrets in memory.
func (k *Key) Host() string { return strings.Clone(k.req.URL.Host) }

// OriginName returns the origin in the one spelling that every process gives it.
func (k *Key) OriginName() string {
	return k.req.URL.Scheme + "://" + strings.ToLower(shortHost(k.req.URL))
}

// AccountDigest names the account in a way that every process computes alike.
func (k *Key) AccountDigest() Digest {
	var parts []string
	k.eachCredential(func(name, value string) { parts = append(parts, name+"="+value) })
	if k.via != nil {
		parts = append(parts, "member="+k.via.ID)
	}
	slices.Sort(parts)
	return DigestOf(append(parts, k.OriginName())...)
}

// eachCredential yields the user's partition key, or else the request's credentials.
func (k *Key) eachCredential(yield func(name, value string)) {
	switch {
	case k.Partitioned():
		yield("partition", k.partition)
	case k.merged:
		yield("merged", "")
	case !credentials(k.req, yield):
		if secret := pathCredential(k.req.URL.Path); secret != "" {
			yield("path", secret)
		}
	}
}

// Read returns what read makes of the key's request, such as the model that its body names.
func Read[T any](k *Key, read func(*http.Request) T) T { return read(k.req) }

// URLDigest is [Key.URL] within the account, in a way that every process computes alike.
func (k *Key) URLDigest(account Digest) Digest {
	return account.Child("url", k.Method(), k.req.URL.Path, k.req.URL.RawQuery)
}
