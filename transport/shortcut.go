package transport

import (
	"net/http"

	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/retry"
)

// A shortcut holds what a routine call needs, side by side. It is zero where there is none.
type shortcut struct {
	budgets *policy.Pacer
	base    http.RoundTripper
	parser  *parse.Parser
}

// RoundTrip sends a plain call before it begins a [call.Call], and begins none if the answer is
// routine. Between system calls the processor's caches are cold, so on a socket a call pays for
// each line of code that it touches, and this way touches a quarter as many. It makes no decision
// of its own: whatever is not a routine success goes the long way from where it stands.
func (r *retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	s := &r.shortcut
	if s.budgets == nil || req.URL == nil || !body.Empty(req.Body) || !retry.Idempotent(req) || !call.Plain(req.Context()) {
		return r.lead(r, req)
	}
	pass, ok := s.budgets.EnterRoutine(req)
	if !ok {
		return r.lead(r, req)
	}
	returned := false
	defer func() {
		if !returned {
			r.lose(pass, req)
		}
	}()
	resp, err := s.base.RoundTrip(req)
	if returned = true; err == nil && resp != nil {
		if report, remaining := s.parser.Glance(resp.StatusCode, resp.Header); report != nil && s.budgets.SettleRoutine(pass, report, remaining) {
			if r.reserve.Drawn() {
				r.reserve.Deposit(req.URL, r.now())
			}
			return resp, nil
		}
	}
	return r.lead(&resumed{r, call.Ahead{Pass: pass, Response: resp, Err: err}}, req)
}

// findShortcut returns none if a pacer is not directly beneath r, or if a call that succeeds at once
// would still need a timer or any of the user's functions.
func (r *retrier) findShortcut() shortcut {
	c := &call.Call{State: call.State{Overrides: new(call.Overrides)}}
	r.join(c)
	p, ok := r.inner.(*Pacer)
	if !ok || c.Hooks != nil || c.Classifier != nil || c.AttemptTimeout > 0 || p.cfg.Partition != nil || p.cfg.Cost != nil {
		return shortcut{}
	}
	return shortcut{p.budgets, p.next, c.Parser}
}

// lose settles a call whose inner transport panicked.
func (r *retrier) lose(pass policy.Pass, req *http.Request) {
	t := &policy.Ticket{Call: policy.Call{Request: req}}
	r.shortcut.budgets.Adopt(t, pass, r.now())
	r.shortcut.budgets.Settle(t, policy.Outcome{}, r.now())
}

// resumed is the retry middleware for a call whose first attempt went ahead.
type resumed struct {
	*retrier
	ahead call.Ahead
}

func (r *resumed) roundTrip(c *call.Call, req *http.Request) (*http.Response, error) {
	c.Ahead = &r.ahead
	return r.retrier.roundTrip(c, req)
}
