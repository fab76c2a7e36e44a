// Package hashicorp moves a program from go-retryablehttp to Headroom, in steps of one line each.
// Given a *retryablehttp.Client c that is already set up:
//
//	hashicorp.Pace(c)                            // c paces its requests, and retries as before
//	c.CheckRetry, c.Backoff = hashicorp.Policy() // c retries by Headroom's rules
//	client := hashicorp.NewClient(c)             // a Headroom client with c's settings takes over
//
// The first two work alone or together, in either order. [Options] is the part of the third that
// suits a transport of your own.
//
// Do not put a Headroom transport around c.StandardClient(): each would repeat the other's retries,
// and c's would not be paced.
//
// docs/migration.md lists the behaviours that differ.
package hashicorp
