package transport

import (
	"context"
	"math"
	"net/http"
	"runtime"
	"time"

	"github.com/headroom/headroom/internal/body"
	"github.com/headroom/headroom/internal/call"
	"github.com/headroom/headroom/internal/hedge"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/retry"
)

// loserGrace is how long the winner waits for the cancelled loser, so that its hooks have run and its
// slot is free when the call returns. net/http returns within microseconds of a cancellation. A
// transport that ignores one is left to finish by itself.
const loserGrace = 10 * time.Millisecond

// hedgeNumber is the number of a hedge among its call's attempts, since only the first is hedged.
const hedgeNumber = 2

// A race runs a call's first attempt, and a hedge beside it if it is still in flight after delay.
// Each runs on a goroutine of its own. The race itself belongs to the call's.
type race struct {
	layer   *layer
	request request
	route   *hedge.Route
	delay   time.Duration

	// hedge is nil unless one is in flight or was sent.
	first, hedge *racer
	// finish hands a racer that has ended to the race, and over is closed once no more are taken.
	finish chan *racer
	over   chan struct{}
}

// A racer is one attempt of a race.
type racer struct {
	cancel context.CancelFunc
	// ended is set once the race has taken the racer from finish. Until then the fields below
	// belong to the racer's goroutine.
	ended bool

	attempt *call.Attempt
	resp    *http.Response
	err     error
	// aborted reports a panic, whose value is panicked, or else a [runtime.Goexit].
	aborted  bool
	panicked any
}

// run makes the attempt a, and gives it the winner's result and the tally of both.
func (r *race) run(a *call.Attempt) (*http.Response, error) {
	r.finish = make(chan *racer)
	r.over = make(chan struct{})
	defer r.discardAll()

	// Time in line does not make an attempt slow, so the timer starts as the attempt is sent.
	slow := time.NewTimer(math.MaxInt64)
	defer slow.Stop()
	delay := r.delay
	first := a.Fork(r.request.template)
	first.OnSend = func() { slow.Reset(delay) }
	a.Unsent = nil
	r.first = r.start(first, r.request.template)

	for r.winner() == nil {
		select {
		case <-slow.C:
			r.startHedge(&a.Plan)
		case ended := <-r.finish:
			r.take(ended)
		}
	}
	return r.award(a, r.winner())
}

// start sends req as the attempt a, on a new goroutine.
func (r *race) start(a *call.Attempt, req *http.Request) *racer {
	ctx, cancel := context.WithCancel(req.Context())
	x := &racer{cancel: cancel, attempt: a, aborted: true}
	l, finish, over := r.layer, r.finish, r.over
	go func() {
		defer func() {
			if x.aborted {
				x.panicked = recover()
				a.Abandon()
			}
			select {
			case finish <- x:
			case <-over:
				body.Close(x.resp)
			}
		}()
		own := req.WithContext(ctx)
		x.resp, x.err = l.sendAndEnd(a, own)
		restoreRequest(x.resp, own, req)
		x.aborted = false
	}()
	return x
}

// startHedge starts the call's one hedge, if the route can afford it.
func (r *race) startHedge(plan *call.Plan) {
	if r.hedge != nil || !r.route.Take() {
		return
	}
	req, err := r.request.again()
	if err != nil {
		r.route.Refund()
		return
	}
	// Some transports add to the header of the request that they are given, and two must not share one.
	req = req.Clone(req.Context())
	a := plan.Fork(req)
	a.Number = hedgeNumber
	a.Hedge = true
	r.hedge = r.start(a, req)
}

// take receives a racer that has ended. If it panicked, the panic goes on from here, where the
// caller can recover it.
func (r *race) take(x *racer) {
	x.ended = true
	switch {
	case x.aborted && x.panicked == nil:
		runtime.Goexit()
	case x.aborted:
		panic(x.panicked)
	case x == r.hedge && x.attempt.Sent == 0:
		r.route.Refund() // The pacer had no room to spare.
		x.discard()
		r.hedge = nil
	}
}

// winner returns the racer whose result is the call's, or nil if that is still open. A hedge wins
// only by succeeding, since the first attempt may be the cause of its failure: the same idempotency
// key in use, or the thing to delete gone. For that reason the first attempt's own failure waits
// for the hedge, unless it is the final answer to a request that changes nothing.
func (r *race) winner() *racer {
	switch {
	case r.hedge != nil && r.hedge.succeeded():
		return r.hedge
	case !r.first.ended:
		return nil
	case r.first.succeeded(), r.hedge == nil, r.hedge.ended:
		return r.first
	case isRead(r.first.attempt.Method) && !r.first.attempt.Retryable():
		return r.first
	default:
		return nil
	}
}

func (x *racer) succeeded() bool {
	return x.ended && x.resp != nil && x.attempt.Class == retry.Answered && x.resp.StatusCode < http.StatusBadRequest
}

// award ends the race, and gives a the winner's result.
func (r *race) award(a *call.Attempt, winner *racer) (*http.Response, error) {
	won := winner.attempt
	loser := r.hedge
	if winner == r.hedge {
		loser = r.first
		r.route.Answered(r.delay + won.Now.Sub(won.SentAt))
	} else {
		observe(r.route, won)
	}
	a.Adopt(won)
	a.OnSend, a.Hedge = nil, false
	if loser != nil {
		a.Tally = a.Plus(r.stop(loser))
	}
	if r.hedge != nil {
		a.Number = hedgeNumber // The hedge uses up an attempt, whichever won.
	}
	a.Now = moment.Now()

	// From here the winner's response is the call's, and its context lasts as long as its body.
	r.first, r.hedge = nil, loser
	a.Held = winner.resp
	body.CancelAtEnd(winner.resp, winner.cancel)
	return winner.resp, winner.err
}

// stop cancels the loser, and returns its tally.
func (r *race) stop(loser *racer) call.Tally {
	if !loser.ended {
		loser.cancel()
		select {
		case ended := <-r.finish:
			r.take(ended)
		case <-time.After(loserGrace):
			return call.Tally{Sent: 1}
		}
	}
	return loser.attempt.Tally
}

// discardAll frees every racer whose response the call has not taken.
func (r *race) discardAll() {
	close(r.over)
	for _, x := range []*racer{r.first, r.hedge} {
		if x != nil {
			x.discard()
		}
	}
}

// discard cancels x. One that has not ended closes its own response when it does.
func (x *racer) discard() {
	x.cancel()
	if x.ended {
		body.Close(x.resp)
	}
}
