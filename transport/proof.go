package transport

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
)

// A sendProof can show that an attempt never reached the server. The error cannot: net/http resends
// some requests by itself, so a failed dial may follow a send that got through.
type sendProof struct {
	trace       httptrace.ClientTrace
	sought, got atomic.Bool
}

func traceSending(ctx context.Context) (context.Context, *sendProof) {
	p := new(sendProof)
	p.trace.GetConn = func(string) { p.sought.Store(true) }
	p.trace.GotConn = func(httptrace.GotConnInfo) { p.got.Store(true) }
	return httptrace.WithClientTrace(ctx, &p.trace), p
}

// neverSent is false for a transport that reports nothing to the trace.
func (p *sendProof) neverSent() bool { return p.sought.Load() && !p.got.Load() }
