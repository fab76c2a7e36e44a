package pacer

import (
	"github.com/headroom/headroom/internal/callers"
	"github.com/headroom/headroom/internal/declared"
	"github.com/headroom/headroom/internal/health"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/parse"
)

// An origin is one server.
type origin struct {
	key      uint64
	accounts int
	// firstCall is when the first call that failed had left.
	firstCall seconds
	history   limiter.History
	// failures watches for 5xx responses, network errors and timeouts, whoever the caller is.
	failures health.Watch
	callers  callers.Evidence
}

// An account is one caller of one origin: a credential, or a partition key.
type account struct {
	key    uint64
	origin *origin
	label  queue.Label
	caller queue.Caller
	routes int
	// distinct reports that the user told it apart from the others, so that it is never merged with them.
	distinct bool
	// partitioned reports that the user named it, and so said that its routes belong together.
	partitioned bool
	// merged reports that it stands for the credentials that cannot be told apart.
	merged bool
	// settled is set once the first attempt of one of its calls has ended, and returned once that of another has.
	settled, returned bool

	// inFlight is in no order. Each ticket knows its index.
	inFlight []*Ticket
	// latency is that of every response.
	latency measure.Latency
	clock   measure.Clock
	// reports is set once a response has carried counts.
	reports bool

	slowStart *queue.Budget
	// throttles watches for the throttles that no count explains.
	throttles health.Watch
	// pause holds all its routes. It is nil until one is called for.
	pause *queue.Budget
	// shared lists the reported budgets that several routes have proved to draw on.
	shared []*quota
}

// land takes a call that has ended out of those in flight.
func (a *account) land(t *Ticket) {
	last := len(a.inFlight) - 1
	if t.flight < last {
		a.inFlight[t.flight], a.inFlight[last].flight = a.inFlight[last], t.flight
	}
	a.inFlight[last], a.inFlight = nil, a.inFlight[:last]
}

// A route is the calls of one account that are expected to draw on the same budgets.
type route struct {
	key      uint64
	account  *account
	endpoint uint64
	scope    uint64
	pattern  reqkey.Pattern
	// split says that its calls go on to a route for each model or resource.
	split parse.Scope

	history limiter.History
	// seen is set once a response has shown which budgets it draws on, and uncounted if the last
	// ordinary response had no counts.
	seen, uncounted bool
	// timedOut is set once a call has timed out.
	timedOut bool

	links    []link
	declared declared.Cover
	// The route's standing with its account's watch for throttles, and its origin's for failures.
	throttles, failures health.Route
	hotURLs             health.HotURLs
	routePauses

	// inFlight counts the calls that have left and not been answered.
	inFlight int
	lane     queue.Lane
	residence
}

// nearestHistory is the route's own, or its origin's if it has never been answered.
func (r *route) nearestHistory() *limiter.History {
	if r.history.Answered() {
		return &r.history
	}
	return &r.account.origin.history
}
