package body

import (
	"errors"
	"io"
	"net/http"
	"os"
)

// A Replay hands a request's body to one attempt after another. Each attempt gets a reader of its
// own, since a transport may go on reading after RoundTrip has returned.
type Replay interface {
	// Open returns the body from its start, for the first attempt or after Rewind.
	Open() (io.ReadCloser, error)
	// Replayable reports whether the body could be sent again as things stand.
	Replayable() bool
	// Rewind is Replayable with a promise that the answer will hold. It may fail the reads of the
	// attempt before.
	Rewind() bool
	// Finish says that no attempt follows. The caller's body is closed once no attempt has it open.
	Finish()
}

var errGone = errors.New("headroom: the request body is closed")

// NewReplay takes over the body of req, which has one and no GetBody. It returns a GetBody for the
// attempts if one can be had without reading ahead of the network.
func NewReplay(req *http.Request) (Replay, func() (io.ReadCloser, error)) {
	// Only the type itself will do: one that embeds a file may change what Read returns.
	if f, ok := req.Body.(*os.File); ok {
		if replay := newFile(f); replay != nil {
			return replay, replay.Open
		}
	}
	return newStream(req.Body, req.ContentLength), nil
}
