package transport

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/retry"
)

var errNoBody = errors.New("headroom: GetBody returned no body")

// A request makes the request for each attempt of a call. None is changed once made, since a
// transport may still be reading it. Copies are shallow, so that trailers still reach the server.
type request struct {
	template   *http.Request
	idempotent bool
	// replay is nil unless the body came without GetBody.
	replay body.Replay
}

// prepare returns the first attempt's request, which is req itself whenever that will do.
func (r *request) prepare(req *http.Request, cfg *config.Config, mayRepeat bool) *http.Request {
	r.idempotent = retry.Idempotent(req)
	if !r.idempotent && wantsKey(req, cfg.KeyedHosts) {
		req, r.idempotent = withKey(req), true
	}
	if mayRepeat && req.GetBody == nil && !body.Empty(req.Body) && len(req.Trailer) == 0 {
		first := *req
		r.replay, first.GetBody = body.NewReplay(req)
		first.Body, _ = r.replay.Open() // Only a later Open can fail.
		req = &first
	}
	r.template = req
	return req
}

func (r *request) replayable() bool {
	switch {
	case len(r.template.Trailer) > 0:
		return false // Every attempt would share the map that the body fills in as it ends.
	case r.replay != nil:
		return r.replay.Replayable()
	default:
		return true
	}
}

// again returns the request for a retry.
func (r *request) again() (*http.Request, error) {
	if body.Empty(r.template.Body) {
		return r.template, nil
	}
	var fresh io.ReadCloser
	var err error
	if r.replay != nil {
		fresh, err = r.replay.Open()
	} else {
		fresh, err = r.template.GetBody()
	}
	if err != nil {
		return nil, err
	}
	if fresh == nil {
		return nil, errNoBody
	}
	next := *r.template
	next.Body = fresh
	return &next, nil
}

// isRead reports whether a request with this method changes nothing on the server.
func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// isRedirect reports whether [http.Client] made req to follow a redirect. Its caller's own request
// has then reached a server, whatever becomes of this one.
func isRedirect(req *http.Request) bool { return req.Response != nil }

func wantsKey(req *http.Request, hosts map[string]bool) bool {
	return len(hosts) > 0 && (req.Method == http.MethodPost || req.Method == http.MethodPatch) &&
		(hosts[strings.ToLower(req.URL.Host)] || hosts[strings.ToLower(req.URL.Hostname())])
}

// withKey returns a copy of req with a new idempotency key, a random UUID as most APIs suggest.
func withKey(req *http.Request) *http.Request {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	keyed := *req
	keyed.Header = ownHeader(req)
	keyed.Header.Set("Idempotency-Key", fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	return &keyed
}

// ownHeader returns a copy of req's header that can be added to.
func ownHeader(req *http.Request) http.Header {
	if req.Header == nil {
		return http.Header{}
	}
	return req.Header.Clone()
}
