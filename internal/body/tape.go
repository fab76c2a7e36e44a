// Package body lets a request body be sent again, and a response body be looked at, without losing
// a byte of either.
package body

import (
	"io"
	"slices"
	"sync"
	"time"
)

// A tape records what is read from a source. It reads on another goroutine, because the only way
// to interrupt a Read is to close the source, and whoever stops waiting may still need the rest.
// That goroutine ends with its one Read, at the latest when the source is closed.
type tape struct {
	source io.ReadCloser

	mu      sync.Mutex
	data    []byte
	err     error
	reading chan struct{} // non-nil while a Read is under way, and closed at its end
}

const (
	// leastRoom is the smallest step by which a tape grows.
	leastRoom = 1 << 10
	// patience bounds each wait for a body that the caller did not ask to have read.
	patience = 250 * time.Millisecond
)

// recordLocked starts a Read of at most n bytes unless one is under way, and returns a channel that
// is closed at its end.
func (t *tape) recordLocked(n int) <-chan struct{} {
	if t.reading != nil {
		return t.reading
	}
	end := len(t.data)
	if end == cap(t.data) {
		t.data = slices.Grow(t.data, max(end, leastRoom))
	}
	room, done := t.data[end:min(end+n, cap(t.data))], make(chan struct{})
	t.reading = done
	go func() {
		defer close(done)
		n, err := t.source.Read(room)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.data, t.err, t.reading = t.data[:end+n], err, nil
	}()
	return done
}

// closeSource closes the source without hanging on a Read of our own. Most bodies end a Read when
// they are closed, but some make Close wait for it instead.
func (t *tape) closeSource() error {
	t.mu.Lock()
	stalled := t.reading != nil
	t.mu.Unlock()
	if !stalled {
		return t.source.Close()
	}
	done := make(chan error, 1)
	go func() { done <- t.source.Close() }()
	select {
	case err := <-done:
		return err
	case <-time.After(patience):
		return nil
	}
}
