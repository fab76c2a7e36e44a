package pacer

import (
	"github.com/headroom/headroom/internal/health"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/prompt"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/policy"
)

// A Call is what an attempt is for and what it costs.
type Call struct {
	// Key must come from [Pacer.Keys].
	Key reqkey.Key
	// Costs may be nil.
	Costs policy.Costs
	// Length is that of the request's body, or zero if it is not known.
	Length int64
	// Points is what its GraphQL query is known to need, or zero.
	Points float64
	// Free reports a request that the server does not count.
	Free bool
	// Watch asks for [Result.Updates].
	Watch bool
	// Label is the user's name for the caller, or empty.
	Label string

	scoping
}

// ForgetScope readies c to describe another request, once its exported fields are set.
func (c *Call) ForgetScope() { c.scoping = scoping{} }

// A scoping is what picks a call's quota, beyond its route.
type scoping struct {
	// scope is the model or resource, once scoped is set.
	scope  string
	scoped bool
	// prompt is read once the server has shown that it keeps a quota for each model.
	prompt prompt.Prompt
}

// A Ticket follows one attempt through a [Pacer]. Fill in its Call and its Terms. It belongs to one
// goroutine, must not be copied, and can serve another attempt once this one is over.
type Ticket struct {
	Call
	queue.Ticket
	// Kin is empty unless the call's quotas are shared with other accounts, whose calls have the same.
	// Settling sets Misfit if the counts show that they are not. Only a pool sets or clears either.
	Kin    string
	Misfit bool

	pacer *Pacer
	// limits is the version of the declared limits under which its route was found.
	limits int

	route *route
	// remote is a quota that the call draws on although none of its routes is a neighbour, or nil.
	remote *quota
	// throttles and failures are the troubles that the call goes through.
	throttles, failures *health.Trouble
	// quiet reports that the call has no draws on them, and serials are the numbers that they gave it.
	quiet   bool
	serials [2]uint64
	sent    seconds
	// flight is its index among the account's calls in flight.
	flight int

	// Storage that Settle reuses.
	outcome limiter.Outcome
	count   limiter.Count
	updates []Update
}

// Reset lets go of the request that t was for.
func (t *Ticket) Reset() { t.Call = Call{} }

// owner is a ticket as the queue calls back to it.
type owner Ticket

func (o *owner) Predict(now seconds) { o.pacer.predict((*Ticket)(o), now) }
func (o *owner) Dismissed()          { o.pacer.release(o.route) }

func (o *owner) Departed(now seconds) {
	r, a := o.route, o.route.account
	o.sent = now
	if o.quiet {
		o.throttles, o.serials[0] = a.throttles.Count(now)
		o.failures, o.serials[1] = a.origin.failures.Count(now)
	}
	r.inFlight++
	o.flight, a.inFlight = len(a.inFlight), append(a.inFlight, (*Ticket)(o))
}
