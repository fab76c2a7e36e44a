package queue

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// A rig is a queue on a fake clock, with callers that need no goroutines. Its times are seconds from its start.
type rig struct {
	*testing.T
	q     Queue
	start seconds
	// gone lists the calls that have departed, in order.
	gone []*caller
}

func inRig(t *testing.T, name string, test func(*rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t}
			r.locked(func(now seconds) { r.start = now })
			test(r)
		})
	})
}

func (r *rig) locked(do func(now seconds)) {
	now := r.q.Lock()
	defer r.q.Unlock(now)
	do(now)
}

// sleep takes the lock before and after, which orders what the test touches with what the alarms do.
func (r *rig) sleep(s seconds) {
	r.locked(func(seconds) {})
	synctest.Sleep(moment.Duration(s))
	r.locked(func(seconds) {})
}

func (r *rig) pause(b *Budget, length seconds) {
	r.locked(func(now seconds) { r.q.Pause(b, now, now, now+length) })
}

// A path is the budgets that some calls draw on, and their lane.
type path struct {
	budgets []*Budget
	lane    Lane
	history limiter.History
}

func via(budgets ...*Budget) *path { return &path{budgets: budgets} }

// A caller is the owner of one ticket.
type caller struct {
	Ticket
	rig  *rig
	path *path
	// adjust, unless it is nil, changes each of its draws.
	adjust func(*Draw)

	hold                *Hold
	offerErr            error
	departed, dismissed int
	endedAt             seconds
}

func (c *caller) Predict(seconds) {
	c.Draws, c.Lane, c.History = c.Draws[:0], &c.path.lane, &c.path.history
	for _, b := range c.path.budgets {
		d := c.AddDraw(b)
		if c.adjust != nil {
			c.adjust(d)
		}
	}
}

func (c *caller) Departed(now seconds) {
	c.departed++
	c.endedAt = now - c.rig.start
	c.rig.gone = append(c.rig.gone, c)
}

func (c *caller) Dismissed() {
	c.dismissed++
	c.endedAt = c.rig.q.latest - c.rig.start
}

type option func(*caller)

func within(s seconds) option {
	return func(c *caller) { c.Deadline = time.Now().Add(moment.Duration(s)) }
}

func maxWait(s seconds) option          { return func(c *caller) { c.MaxWait = moment.Duration(s) } }
func priority(p policy.Priority) option { return func(c *caller) { c.Priority = p } }
func drawing(adjust func(*Draw)) option { return func(c *caller) { c.adjust = adjust } }
func costing(cost float64) option       { return drawing(func(d *Draw) { d.Cost = cost }) }
func noWait(c *caller)                  { c.NoWait = true }
func spare(c *caller)                   { c.Spare = true }

func (r *rig) newCaller(p *path, opts ...option) *caller {
	c := &caller{rig: r, path: p}
	c.Owner, c.MaxWait = c, 24*time.Hour
	for _, opt := range opts {
		opt(c)
	}
	return c
}

func (r *rig) offer(p *path, opts ...option) *caller {
	c := r.newCaller(p, opts...)
	r.locked(func(now seconds) { c.hold, c.offerErr = r.q.Offer(&c.Ticket, now) })
	return c
}

func (r *rig) offerMany(n int, p *path, opts ...option) []*caller {
	calls := make([]*caller, n)
	for i := range calls {
		calls[i] = r.offer(p, opts...)
	}
	return calls
}

func (c *caller) settle(result limiter.Result) {
	c.rig.locked(func(now seconds) {
		for i := range c.Draws {
			c.rig.q.Settle(&c.Draws[i], &limiter.Outcome{Result: result, Sent: c.rig.start + c.endedAt}, now)
		}
	})
}

func (c *caller) withdraw() (departed bool) {
	c.rig.locked(func(now seconds) { _, departed = c.rig.q.Withdraw(&c.Ticket, now) })
	return departed
}

// cause is why the call was refused, or "".
func (c *caller) cause() hooks.Reason {
	err := c.offerErr
	if c.waiter != nil {
		err = c.waiter.err
	}
	if refusal, ok := errors.AsType[*policy.WaitError](err); ok {
		return refusal.Cause
	}
	return ""
}

// slack allows for alarms, each of which rings a moment late.
const slack = 0.001

func (r *rig) assertWent(c *caller, at seconds, note ...any) {
	r.Helper()
	if assert.Equal(r, 1, c.departed, note...) {
		assert.InDelta(r, at, c.endedAt, slack, note...)
	}
}

func (r *rig) assertRefused(c *caller, cause hooks.Reason, at seconds) {
	r.Helper()
	assert.Equal(r, cause, c.cause())
	assert.Equal(r, 1, c.dismissed)
	assert.InDelta(r, at, c.endedAt, slack)
}

// bucket returns a declared rate, whose bucket is full.
func bucket(perSecond, burst float64) *Budget {
	return &Budget{Limiter: limiter.NewTokenBucket(perSecond, burst, burst), Role: Declared, Unit: parse.Requests}
}

func slots(n float64) *Budget {
	return &Budget{Limiter: limiter.NewSlots(n), Role: Declared, Unit: parse.ConcurrentRequests}
}

func open() *Budget { return &Budget{Limiter: limiter.Open{}} }

// A stub is a limiter that holds every call as it is told to.
type stub struct {
	limiter.Open
	hold limiter.Hold
	// each is the time that it forecasts for each call ahead.
	each  seconds
	alert limiter.Alert
	// checks counts the times that it was asked.
	checks int
}

func (s *stub) Check(seconds, *limiter.Demand) limiter.Hold {
	s.checks++
	return s.hold
}

func (s *stub) Forecast(now seconds, _ *limiter.Demand, ahead float64) seconds {
	if s.hold.Until < moment.Never {
		now = max(now, s.hold.Until)
	}
	return now + ahead*s.each
}

func (s *stub) State(seconds) limiter.State { return limiter.State{Alert: s.alert} }

// holding returns a budget that holds as h says, in which Until and GiveUpAt count from the rig's start.
func (r *rig) holding(h limiter.Hold) (*Budget, *stub) {
	h.Until += r.start
	if h.GiveUpAt > 0 {
		h.GiveUpAt += r.start
	}
	s := &stub{hold: h}
	return &Budget{Limiter: s, Role: Learned}, s
}
