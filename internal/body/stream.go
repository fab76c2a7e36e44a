package body

import "io"

const (
	// copyLimit is the most bytes of a one-shot body that are copied for a replay. It holds an API
	// call's payload, and keeps an upload from being held in memory.
	copyLimit = 1 << 20
	// upfrontLimit is the most bytes that are allocated on the word of a declared length, before any
	// is read. A call that waits in line holds no more than this.
	upfrontLimit = 64 << 10
)

// A stream replays a body that can be read only once, from a copy made as the network asks for it.
// An attempt that was cut short leaves the rest in the source, where the next one carries on.
type stream struct {
	replayBuffer
	limit int

	// These are guarded by the buffer's lock.
	current  *streamReader // nil when no attempt has the body open
	dropped  bool          // the copy was given up, and current reads straight from the source
	finished bool
	closed   bool
}

func newStream(source io.ReadCloser, length int64) *stream {
	s := &stream{source: source, limit: copyLimit}
	switch {
	case length > copyLimit:
		s.limit = -1 // No copy would be whole, but a body that was never read can still be sent.
	case length > 0 && length <= upfrontLimit:
		s.data = make([]byte, 0, length+1) // The last Read, which finds the end, needs room too.
	}
	return s
}

func (s *stream) Open() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = &streamReader{stream: s, detached: make(chan struct{})}
	return s.current, nil
}

func (s *stream) Replayable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replayableLocked()
}

func (s *stream) replayableLocked() bool {
	return !s.dropped && len(s.data) <= copyLimit && (s.err == nil || s.err == io.EOF) //nolint:errorlint // Read returns io.EOF itself at a clean end.
}

func (s *stream) Rewind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.replayableLocked() {
		return false
	}
	s.detachLocked()
	return true
}

func (s *stream) detachLocked() {
	if s.current != nil {
		close(s.current.detached)
		s.current = nil
	}
}

func (s *stream) Finish() {
	s.mu.Lock()
	s.finished = true
	_ = s.unlockAndRelease()
}

// unlockAndRelease closes the source if nothing can read it again.
func (s *stream) unlockAndRelease() error {
	release := s.current == nil && (s.finished || s.dropped) && !s.closed
	s.closed = s.closed || release
	s.mu.Unlock()
	if release {
		return s.closeSource()
	}
	return nil
}

type streamReader struct {
	stream   *stream
	offset   int
	detached chan struct{}
}

func (r *streamReader) Read(p []byte) (int, error) {
	s := r.stream
	s.mu.Lock()
	for s.current == r && !s.dropped && r.offset == len(s.data) && s.err == nil && len(p) > 0 {
		if s.reading == nil && (s.finished || len(s.data) > s.limit) {
			s.dropped, s.data = true, nil
			break
		}
		done := s.recordLocked(len(p))
		s.mu.Unlock()
		select {
		case <-done:
		case <-r.detached:
		}
		s.mu.Lock()
	}
	if s.current == r && s.dropped {
		s.mu.Unlock()
		return s.source.Read(p)
	}
	defer s.mu.Unlock()
	if s.current != r {
		return 0, errGone
	}
	n := copy(p, s.data[r.offset:])
	r.offset += n
	if r.offset < len(s.data) {
		return n, nil
	}
	return n, s.err
}

// Close ends a Read that is waiting for the source, as HTTP/2 relies on it to.
func (r *streamReader) Close() error {
	s := r.stream
	s.mu.Lock()
	if s.current == r {
		s.detachLocked()
	}
	return s.unlockAndRelease()
}
