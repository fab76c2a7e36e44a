package pacer

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/parse"
)

// A rig is a pacer on a fake clock, whose calls the test answers one by one.
type rig struct {
	*testing.T
	*Pacer
}

func inRig(t *testing.T, name string, cfg Config, test func(rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(rig{t, New(cfg)}) })
	})
}

// ticket returns a ticket for a URL, or for a path and query. A credential is written as ?key=.
func (r rig) ticket(target string) *Ticket {
	if strings.HasPrefix(target, "/") {
		target = "https://api.test" + target
	}
	req, err := http.NewRequest(http.MethodGet, target, nil)
	require.NoError(r, err)
	t := &Ticket{Key: r.Keys().Key(req, ""), Watch: true}
	t.MaxWait = time.Hour
	return t
}

// send returns t once it has departed, however long that takes.
func (r rig) send(t *Ticket) *Ticket {
	r.Helper()
	hold, err := r.Enter(t, moment.Now())
	if hold != nil {
		_, err = r.Await(r.Context(), t, nil, func(queue.Hold) {})
	}
	require.NoError(r, err)
	return t
}

// finish gives a call its outcome a millisecond from now.
func (r rig) finish(t *Ticket, o *Outcome) Result {
	time.Sleep(time.Millisecond)
	var res Result
	r.Settle(t, o, &res, moment.Now())
	return res
}

func (r rig) call(target string, o *Outcome) Result {
	r.Helper()
	return r.finish(r.send(r.ticket(target)), o)
}

// probe makes a call that cannot wait, and so goes in spite of a guess.
func (r rig) probe(target string, o *Outcome) {
	r.Helper()
	t := r.ticket(target)
	t.Deadline = time.Now().Add(100 * time.Millisecond)
	r.finish(r.send(t), o)
}

// peek returns the ticket of a call that is not sent, and whether anything held it.
func (r rig) peek(target string) (t *Ticket, held bool) {
	t = r.ticket(target)
	t.NoWait = true
	_, err := r.Enter(t, moment.Now())
	if err == nil {
		r.Settle(t, &Outcome{Result: limiter.Withdrawn}, new(Result), moment.Now())
	}
	return t, err != nil
}

func (r rig) isHeld(target string) bool {
	_, held := r.peek(target)
	return held
}

// quotasOf returns the reported budgets that would hold a call if they were spent.
func (r rig) quotasOf(target string) (budgets []*queue.Budget) {
	t, _ := r.peek(target)
	for _, d := range t.Draws {
		if d.Budget.Role == queue.Reported && !d.Free {
			budgets = append(budgets, d.Budget)
		}
	}
	return budgets
}

// count is what is left of a quota of requests that resets in ten minutes.
func count(name string, remaining, quota int) parse.Limit {
	return parse.Limit{
		Name: name, Unit: parse.Requests, Quota: float64(quota), Remaining: float64(remaining),
		Cost: parse.Unknown, Window: parse.Unknown, Reset: 10 * time.Minute, Precision: time.Second,
	}
}

func ok(limits ...parse.Limit) *Outcome {
	return &Outcome{Result: limiter.Answered, Success: true, Report: &parse.Report{Limits: limits}}
}

func throttled(wait time.Duration, limits ...parse.Limit) *Outcome {
	return &Outcome{Result: limiter.Throttled, Wait: wait, Report: &parse.Report{Limits: limits, Throttled: true}}
}
