// Package headroom is an HTTP transport for calling rate-limited APIs. It reads each response's
// rate-limit headers, holds requests back just long enough that the server need not reject them,
// and retries what can safely be retried.
//
//	client := headroom.NewClient()
//
// or, to keep a client and transport that are already set up:
//
//	client.Transport = headroom.NewTransport(client.Transport)
//
// Make one and share it, since what it learns about a quota is kept in the transport. The defaults
// suit nearly every API; options are for what the client cannot know, and [ForCall] changes some of
// them for a single call.
//
// When retries run out, the caller gets the last response, unread and with a nil error, just as
// from a plain client. A POST or PATCH that may have run is never repeated without an idempotency key.
//
// Package transport has pacing and retrying as separate middlewares, package hooks reports what
// they do, and package mocksrv is a rate-limited server to test against.
package headroom
