// Package cache remembers the readings of text that servers repeat.
package cache

import (
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

const (
	// ways is the slots in a set: few enough to search one by one.
	ways = 4
	// maxKey is the longest key that is kept, in bytes. It bounds what a server can make a cache hold.
	maxKey = 1024
)

// A Cache remembers the results of a pure function of a string. It has a fixed size and takes no
// lock: a key may sit in any of the few slots of one set, and evicts at random when they are full.
// A nil Cache remembers nothing.
type Cache[V any] struct {
	seed maphash.Seed
	sets [][ways]atomic.Pointer[entry[V]]
}

type entry[V any] struct {
	key   string
	value V
}

// New returns a cache of so many sets, which must be a power of two. It is safe for concurrent use.
func New[V any](sets int) *Cache[V] {
	return &Cache[V]{seed: maphash.MakeSeed(), sets: make([][ways]atomic.Pointer[entry[V]], sets)}
}

func (c *Cache[V]) set(key string) *[ways]atomic.Pointer[entry[V]] {
	return &c.sets[maphash.String(c.seed, key)&uint64(len(c.sets)-1)]
}

// get returns the shared, read-only value of key, or nil.
func (c *Cache[V]) get(key string) *V {
	if c == nil {
		return nil
	}
	set := c.set(key)
	for i := range set {
		if e := set[i].Load(); e != nil && e.key == key {
			return &e.value
		}
	}
	return nil
}

// put computes the value from a copy of key, so that neither pins the block that key was cut from.
func (c *Cache[V]) put(key string, compute func(string) V) *V {
	e := &entry[V]{key: strings.Clone(key)}
	e.value = compute(e.key)
	if c == nil || len(key) > maxKey {
		return &e.value
	}
	set := c.set(key)
	for i := range set {
		if set[i].CompareAndSwap(nil, e) {
			return &e.value
		}
	}
	set[rand.IntN(ways)].Store(e)
	return &e.value
}

// Load returns the shared, read-only value of key, which it computes unless it has it.
func (c *Cache[V]) Load(key string, compute func(string) V) *V {
	if v := c.get(key); v != nil {
		return v
	}
	return c.put(key, compute)
}
