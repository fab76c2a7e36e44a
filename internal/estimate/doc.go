// Package estimate works out how much of a reported quota can be spent, from the counts and resets
// that a server sends. It is pure: time is an argument, and it has no locks.
//
// A [Quota] keeps a credit, which is a lower bound on what the server would accept now:
//
//	credit = the lowest recent count − what is in flight + the refill that has been proved
//
// No header says how a quota comes back, so each count is checked against six refill models, and the
// least doubted one is followed. Each has a file, with the evidence against it and what it credits:
// window.go, log.go, counter.go, drip.go, bucket.go and gcra.go.
//
// A response takes this path:
//
//	observation.go  places it on our clock and in our ledger, as a count, unless repeat.go
//	                finds that it says only how much is left
//	price.go        learns what our calls cost in the server's units, and what other callers spend
//	reset.go        follows the reset; rounding.go learns how it is rounded, and period.go
//	                infers one that the server does not name
//	learn.go        measures what came back since an earlier count, and picks the model
//	credit.go       works out the credit
//
// Then schedule.go says when the next call may go, margin.go what it must leave unspent, and guess.go
// which holds are only guesses. match.go tells whether another route's count is of the same counter.
//
// The measurements that all this rests on, most of them known only as bounds, are the types of package
// measure. Costs and the ledger are in our units; counts, credit and rates are in the server's.
package estimate
