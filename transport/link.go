package transport

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/parse"
)

// A link is a context that carries one attempt from the retry middleware to a pacer, across
// middleware that is not ours. That middleware may call the pacer twice, from another goroutine, or
// after it has returned, so the two sides never share a Call: state is copied in and out.
type link struct {
	context.Context
	method, path string
	timer        *attemptTimer

	mu     sync.Mutex
	state  call.State
	closed bool
	// busy is set while a pacer has the link, which hides it from requests made beneath that pacer.
	busy   bool
	result *linkResult
}

type linkResult struct {
	resp    *http.Response
	err     error
	outcome call.Outcome
	report  parse.Report
}

type linkKey struct{}

func newLink(ctx context.Context, c *call.Call, req *http.Request, timer *attemptTimer) *link {
	k := &link{Context: ctx, method: req.Method, path: req.URL.Path, timer: timer, state: c.State}
	k.state.WantProof = false // The trace is already in the context.
	return k
}

func (k *link) Value(key any) any {
	if key == (linkKey{}) {
		return k
	}
	return k.Context.Value(key)
}

// claimLink returns the link of the attempt that req is, or nil. A request that only shares the
// attempt's context, such as one for a token, is a call of its own.
func claimLink(req *http.Request) *link {
	k, _ := req.Context().Value(linkKey{}).(*link)
	if k == nil || req.URL == nil || req.Method != k.method || req.URL.Path != k.path {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed || k.busy {
		return nil
	}
	k.busy = true
	if k.timer != nil {
		k.timer.stop() // Time in line is not the attempt's: the pacer starts a timer as it sends.
	}
	return k
}

// follow runs s on the attempt that k carries.
func (l *layer) follow(k *link, s stage, req *http.Request) (resp *http.Response, err error) {
	c := l.newCall(req)
	c.State = k.state // Only the holder of the claim writes it.
	c.Now = l.now()
	l.join(c)
	delivered := false
	defer func() {
		k.release(c, resp, err)
		if delivered {
			l.recycle(c)
		} else {
			abandon(c)
		}
	}()
	resp, err = s.roundTrip(c, req)
	c.CloseUnsent()
	c.Announce(resp)
	delivered = true
	return resp, err
}

func (k *link) release(c *call.Call, resp *http.Response, err error) {
	result := &linkResult{resp, err, c.Outcome, c.Report}
	result.report.Limits = slices.Clone(c.Report.Limits)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.state, k.result, k.busy = c.State, result, false
}

// close ends the link, and copies into c what a pacer made of the attempt. It returns the pacer's
// result, or nil if there is none or the link was closed already.
func (k *link) close(c *call.Call) *linkResult {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil
	}
	result := k.result
	k.closed, k.result = true, nil
	if c.Paced = k.busy; result == nil || k.busy {
		return nil
	}
	now, wantProof := c.Now, c.WantProof
	c.State, c.Outcome, c.Report = k.state, result.outcome, result.report
	c.Now, c.WantProof, c.Paced = now, wantProof, true
	return result
}

// is reports whether r is what came back, which the middleware in between may have replaced.
func (r *linkResult) is(resp *http.Response, err error) bool {
	switch {
	case r == nil:
		return false
	case err != nil:
		return r.err != nil && errors.Is(err, r.err)
	default:
		return resp == r.resp && resp.StatusCode == r.outcome.Status
	}
}
