// Package transport holds the two middlewares that a Headroom transport is made of, for programs
// that want only one of them or a chain of their own.
//
// [Retry] goes outside [Pace], so that every attempt is paced. Whatever sets credentials goes
// outside both, so that the pacer can tell accounts apart, and whatever must run afresh for each
// attempt, such as a signer, goes inside both:
//
//	transport.Chain(base, authenticate, transport.Retry(opts...), transport.Pace(opts...), sign)
//
// Both take the options of package headroom and ignore those that do not concern them. They work as
// one on a call even with other middleware between them, as long as that keeps the request's
// context, method and path: each response is read once, and each hook runs once for each event.
// Where both are given a classifier, dialects or the same callback, the outer one's is used.
package transport
