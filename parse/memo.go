package parse

import (
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

const (
	memoWays   = 4
	maxMemoKey = 1024
)

// A memo remembers the results of a pure function of a string. It has a fixed size and takes no
// lock: a key may sit in any of the few slots of one set, and evicts at random when they are full.
// A nil memo remembers nothing.
type memo[V any] struct {
	seed maphash.Seed
	sets [][memoWays]atomic.Pointer[memoEntry[V]]
}

type memoEntry[V any] struct {
	key   string
	value V
}

// newMemo needs a number of sets that is a power of two.
func newMemo[V any](sets int) *memo[V] {
	return &memo[V]{seed: maphash.MakeSeed(), sets: make([][memoWays]atomic.Pointer[memoEntry[V]], sets)}
}

func (m *memo[V]) set(key string) *[memoWays]atomic.Pointer[memoEntry[V]] {
	return &m.sets[maphash.String(m.seed, key)&uint64(len(m.sets)-1)]
}

// get returns the shared, read-only value of key, or nil.
func (m *memo[V]) get(key string) *V {
	if m == nil {
		return nil
	}
	set := m.set(key)
	for i := range set {
		if e := set[i].Load(); e != nil && e.key == key {
			return &e.value
		}
	}
	return nil
}

// put computes the value from a copy of key, so that neither pins the block that key was cut from.
func (m *memo[V]) put(key string, compute func(string) V) *V {
	e := &memoEntry[V]{key: strings.Clone(key)}
	e.value = compute(e.key)
	if m == nil || len(key) > maxMemoKey {
		return &e.value
	}
	set := m.set(key)
	for i := range set {
		if set[i].CompareAndSwap(nil, e) {
			return &e.value
		}
	}
	set[rand.IntN(memoWays)].Store(e)
	return &e.value
}

func (m *memo[V]) load(key string, compute func(string) V) *V {
	if v := m.get(key); v != nil {
		return v
	}
	return m.put(key, compute)
}
