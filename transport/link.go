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
	c.Join(l.cfg)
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

// collect copies into c what a pacer made of the attempt. It reports whether that describes the
// given result, which the middleware in between may have replaced or made up.
func (k *link) collect(c *call.Call, resp *http.Response, err error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	if k.result == nil || k.busy {
		c.Paced = k.busy
		return false
	}
	now, wantProof := c.Now, c.WantProof
	c.State, c.Outcome, c.Report = k.state, k.result.outcome, k.result.report
	c.Now, c.WantProof, c.Paced = now, wantProof, true
	if err != nil {
		return k.result.err != nil && errors.Is(err, k.result.err)
	}
	return resp == k.result.resp && resp.StatusCode == c.Status
}

func (k *link) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed, k.result = true, nil
}
