// Package retry decides whether a request may be repeated, and after how long.
//
// The decisions do no I/O of their own and are safe for concurrent use. A transport takes them in
// this order: [Classify] says what an attempt's outcome means, [Idempotent] whether a request that
// may have run can run again, and [Delay] how long to wait first.
//
// Most programs only pick a [Backoff] here, or write a [Classifier], and pass it to an option of
// package headroom.
package retry
