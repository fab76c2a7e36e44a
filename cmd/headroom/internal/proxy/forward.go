package proxy

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/headroom/headroom/cmd/headroom/internal/proxyconf"
)

// flushInterval is the longest that the bytes of a response of known length are held back, so that a
// small one goes in a single write. ReverseProxy flushes every other response at once.
const flushInterval = 50 * time.Millisecond

func (s *Server) newForwarder() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport:      s.transport,
		Rewrite:        rewriteRequest,
		ModifyResponse: rewriteResponse,
		FlushInterval:  flushInterval,
		BufferPool:     new(bufferPool),
		ErrorLog:       s.errorLog(),
		ErrorHandler: func(w http.ResponseWriter, out *http.Request, err error) {
			c := callOf(out.Context())
			c.body.rest.closeIfUnfinished(w.Header())
			s.answer(w, c.explain(out.Context(), err))
		},
	}
}

// serveCall forwards a caller's request, or answers it with a problem.
func (s *Server) serveCall(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	c := &call{cancel: cancel, stopping: s.stopping, body: requestBody{room: s.bodyRoom}}

	var source *upload
	if r.ContentLength != 0 {
		source = &upload{source: r.Body, controller: http.NewResponseController(w), patience: s.bounds.stall, fail: cancel}
		source.renewDeadline()
		defer source.abandon()
	}
	defer c.body.release()
	if p := s.admit(c, r, source); p != nil {
		source.closeIfUnfinished(w.Header())
		s.answer(w, p)
		return
	}
	w.Header()["Content-Type"] = nil // net/http would guess one for a response that has none.
	forwarded := r.WithContext(context.WithValue(ctx, callKey{}, c))
	// The call has the body now. ReverseProxy would close it before abandon has run, and so hold the
	// response for as long as a read of it is waiting for the caller.
	forwarded.Body = http.NoBody
	s.forwarder.ServeHTTP(w, forwarded)
}

// admit fills in c from its request, whose body is source or nil, unless there is a reason to refuse it.
func (s *Server) admit(c *call, r *http.Request, source *upload) *problem {
	if p := checkTarget(r); p != nil {
		return p
	}
	if p := checkCaller(r, s.cfg.Token, r.Header.Get(tokenHeader)); p != nil {
		return p
	}
	c.upstream = s.route(r.URL)
	if c.upstream == nil {
		return s.noRoute()
	}
	c.base = ownOrigin(r) + c.upstream.Path
	c.maxWait = s.cfg.MaxWait
	if p := c.read(r.Header); p != nil {
		return p
	}
	if source == nil {
		return nil
	}
	if err := c.body.receive(r, source, s.bounds.body); err != nil {
		return unreadableBody(err)
	}
	return nil
}

// route returns the upstream that is served at u, or nil.
func (s *Server) route(u *url.URL) *proxyconf.Upstream {
	path := u.EscapedPath()
	for i := range s.cfg.Upstreams {
		if _, inside := proxyconf.CutPath(path, s.cfg.Upstreams[i].Path); inside {
			return &s.cfg.Upstreams[i]
		}
	}
	return nil
}

func (s *Server) noRoute() *problem {
	var paths []string
	for _, u := range s.cfg.Upstreams {
		paths = append(paths, u.Path)
	}
	return newProblem(http.StatusNotFound, "no-upstream", "The path must begin with one of "+strings.Join(paths, ", ")+".")
}

// rewriteRequest addresses a request to its upstream. The caller chooses only the end of the path,
// and the query, both of which go as they were written.
func rewriteRequest(r *httputil.ProxyRequest) {
	c := callOf(r.In.Context())
	rest := *r.In.URL
	rest.Path = strings.TrimPrefix(r.In.URL.Path, c.upstream.Path)
	rest.RawPath = strings.TrimPrefix(r.In.URL.EscapedPath(), c.upstream.Path)

	r.Out = r.Out.WithContext(c.transportContext(r.Out.Context()))
	r.Out.URL, r.Out.Host = below(c.upstream.URL, &rest), ""
	r.Out.Trailer = r.In.Trailer // net/http fills in the caller's map as the body ends, and not a copy.
	removeOwnHeaders(r.Out.Header)
	keepReadableCodings(r.Out.Header)
	c.body.attach(r.Out)
}

func rewriteResponse(resp *http.Response) error {
	c := callOf(resp.Request.Context())
	newRelinker(c, resp).rewriteHeader(resp.Header)
	c.body.rest.closeIfUnfinished(resp.Header)
	return nil
}

// A copyBuffer has the size that ReverseProxy would allocate for each response.
type copyBuffer [32 << 10]byte

// A bufferPool implements [httputil.BufferPool].
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*copyBuffer)(buffer)) }
