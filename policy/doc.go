// Package policy decides when a call may be sent. It keeps a budget for each quota that a server
// counts, predicts which budgets a request draws on, and holds requests in a fair line until all
// of those can pay.
//
// Most programs need only [Limit], [Priority] and [WaitError] from here, through the options of
// package headroom. A [Pacer] is what the pacing middleware drives. The package does no I/O of its
// own: time is an argument, apart from the timers that move the line and the methods that say
// they read the clock.
//
// docs/pacing.md explains the model.
package policy
