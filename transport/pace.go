package transport

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/internal/graphql"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/pacer"
	"github.com/headroom/headroom/internal/pool"
	"github.com/headroom/headroom/internal/prompt"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/policy"
)

// Pace returns the middleware of [NewPacer]. It panics if an option is invalid.
func Pace(opts ...Option) Middleware {
	cfg := config.New(opts...)
	return func(next http.RoundTripper) http.RoundTripper { return NewPacer(next, cfg.Option()) }
}

// A Pacer holds each request until the server's quota has room for it. It never repeats one. It is
// safe for concurrent use.
type Pacer struct {
	layer
	budgets *pacer.Pacer
	pools   pool.Set
	queries graphql.Costs
}

// NewPacer returns a pacer that sends through next, or [http.DefaultTransport] if that is nil. It
// panics if an option is invalid.
func NewPacer(next http.RoundTripper, opts ...Option) *Pacer {
	p := new(Pacer)
	p.init(next, opts)
	p.joinRetrier()
	cfg := p.cfg.Pacer
	cfg.Prompts = new(prompt.Reader)
	p.budgets = pacer.New(cfg)
	p.pools = pool.NewSet(p.cfg.Pools, p.budgets)
	return p
}

// RoundTrip implements [http.RoundTripper].
func (p *Pacer) RoundTrip(req *http.Request) (*http.Response, error) { return p.serve(req) }

// Budgets returns a snapshot of every budget. It holds no path, query, credential or pk.
func (p *Pacer) Budgets() []hooks.Budget { return p.budgets.Budgets(p.pools.Gates()) }

// SetLimits is as for headroom.Transport.
func (p *Pacer) SetLimits(limits ...policy.Limit) error {
	for i, limit := range limits {
		if err := limit.Validate(); err != nil {
			return fmt.Errorf("headroom: SetLimits: limit number %d: %w", i+1, err)
		}
	}
	p.budgets.SetLimits(limits)
	return nil
}

// Forecast is as for headroom.Transport.
func (p *Pacer) Forecast(req *http.Request, calls int) (d time.Duration, known bool) {
	if req == nil || req.URL == nil || calls < 0 {
		return 0, false
	}
	a := new(call.Attempt)
	a.Begin(req, p.chain, moment.Now())
	p.describe(&a.Ticket, a, req)
	if trip, _ := p.beginTrip(a, req); trip != nil {
		defer trip.End()
		return trip.Forecast(&a.Ticket, calls)
	}
	return p.budgets.Forecast([]*pacer.Ticket{&a.Ticket}, calls)
}

// roundTrip paces one attempt. Its caller closes the request body if it is not sent, closes the
// response after a panic, and runs OnAttempt, OnThrottled and OnDone.
func (p *Pacer) roundTrip(c *call.Attempt, req *http.Request) (resp *http.Response, err error) {
	t := &c.Ticket
	p.describe(t, c, req)
	var trip *pool.Trip
	var detour *pool.Detour
	if p.pools != nil {
		trip, detour = p.beginTrip(c, req)
	}
	var hold *queue.Hold
	if trip == nil {
		hold, err = p.budgets.Enter(t, c.Now)
	} else {
		hold, err = trip.Enter(t, c.Now)
	}
	if err == nil && hold != nil && !hold.Observed {
		err = p.wait(c, req, hold, trip)
	}
	if err != nil {
		c.Refuse(err)
		return nil, err
	}
	if trip != nil {
		t, detour, c.Pooled = trip.Taken()
	}

	settled := false
	defer func() {
		if !settled {
			p.budgets.Settle(t, &pacer.Outcome{Result: limiter.Inconclusive, NeverSent: c.SentAt.IsZero()}, new(pacer.Result), moment.Now())
		}
	}()
	if hold != nil {
		c.AnnounceHold(hold)
	}
	c.Detour = detour
	resp, err = p.send(c, req)
	c.Detour = nil
	if c.Report.Throttled {
		p.queries.Learn(req, &c.Report)
	}
	var outcome pacer.Outcome
	describeOutcome(&outcome, c, resp != nil)
	var result pacer.Result
	if trip == nil {
		p.budgets.Settle(t, &outcome, &result, c.Now)
	} else {
		result = settleTrip(trip, c, outcome)
	}
	settled = true
	c.Place = t.Place
	c.Advice = result.Advice
	if result.Release != nil {
		releaseAtEnd(req, resp, result.Release)
	}
	if result.HasNews() {
		c.AnnounceResult(&result)
	}
	if trip != nil {
		trip.End()
	}
	return resp, err
}

// releaseAtEnd frees a call's slots when its body ends. A cancelled call's is over too, even if its caller
// never closes it.
func releaseAtEnd(req *http.Request, resp *http.Response, release func()) {
	stop := context.AfterFunc(req.Context(), release)
	body.AtEnd(resp, func() { stop(); release() })
}

// wait stands in line, that of a pool if trip is not nil. On success hold becomes the last thing that held the call.
func (p *Pacer) wait(c *call.Attempt, req *http.Request, hold *queue.Hold, trip *pool.Trip) (err error) {
	awaited := false
	defer func() {
		switch {
		case awaited:
		case trip == nil:
			p.budgets.Abandon(&c.Ticket)
		default:
			trip.Abandon()
		}
	}()
	if on := c.Hooks.OnWait; on != nil {
		on(c.Context, hooks.Wait{Call: c.Event(), Budget: hold.Budget, Reason: hold.Reason, Expected: hold.Expected})
	}
	awaited = true
	if trip == nil {
		*hold, err = p.budgets.Await(req.Context(), &c.Ticket, legacyCancel(req), c.LogLongHold)
	} else {
		*hold, err = trip.Await(req.Context(), legacyCancel(req), c.LogLongHold)
	}
	began := c.Now
	c.Now = moment.Now()
	hold.Expected = c.Now.Sub(began)
	c.Waited += hold.Expected
	if err != nil {
		c.AnnounceHold(hold)
	}
	return err
}
