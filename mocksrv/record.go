package mocksrv

import (
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Stats counts a server's requests. Requests is the sum of Accepted, Rejected and Injected.
type Stats struct {
	Requests int
	// Accepted requests were let through by the policies.
	Accepted int
	// Rejected requests were refused by a policy.
	Rejected int
	// Injected requests never reached the policies: a script or a fault settled them,
	// or their body could not be read.
	Injected int
	// Observed requests were accepted although an ObserveOnly policy had no room.
	Observed int
}

// An Outcome is what became of a request.
type Outcome string

// The outcomes. See [Stats].
const (
	Accepted Outcome = "accepted"
	Rejected Outcome = "rejected"
	Injected Outcome = "injected"
)

// recordedBody is how much of a body a record holds.
const recordedBody = 4 << 10

// A Request is the record of one request. It holds credentials as they were sent.
// Records share their Header and Body, which must not be changed.
type Request struct {
	// Time is when the request was counted, without [Config.ClockSkew].
	Time   time.Time
	Method string
	URL    url.URL
	Header http.Header
	// Body is the first 4 KiB. Of a request that went to [Config.Handler], it may be only
	// what the handler had read when it began to answer.
	Body []byte

	Outcome Outcome
	// Status is the answer's, or 0 if none was sent.
	Status int
	// Policy names the policy that had no room, if any.
	Policy string
	// Break is how the connection was made to fail, if it was.
	Break Break
}

// A ring keeps the latest size records.
type ring struct {
	size    int
	oldest  int
	records []Request
}

func (r *ring) add(record *Request) {
	switch {
	case len(r.records) < r.size:
		r.records = append(r.records, *record)
	case r.size > 0:
		r.records[r.oldest] = *record
		r.oldest = (r.oldest + 1) % r.size
	}
}

// Stats returns the counts so far. A request is in them before its client sees the answer.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Requests returns the latest requests, oldest first. See [Config.Record].
func (s *Server) Requests() []Request {
	s.mu.Lock()
	records := slices.Clone(s.ring.records)
	oldest := s.ring.oldest
	s.mu.Unlock()
	records = slices.Concat(records[oldest:], records[:oldest])
	// A handler's answer is recorded when it begins, which can be after a later request's.
	slices.SortStableFunc(records, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return records
}

func (x *exchange) record(status int, body []byte) {
	s := x.server
	if s.cfg.Record < 0 && s.cfg.OnRequest == nil {
		return
	}
	if x.reply.Break == ResetConnection || x.reply.Break == LoseAnswer || x.reply.Break == Stall {
		status = 0
	}
	if cap(body) > recordedBody {
		body = slices.Clone(body[:min(len(body), recordedBody)])
	}
	record := Request{
		Time: x.arrived, Method: x.method, URL: *x.request.URL, Header: x.request.Header.Clone(), Body: body,
		Outcome: x.outcome, Status: status, Break: x.reply.Break,
	}
	record.URL.Host = x.host
	if x.refusal != nil {
		record.Policy = x.refusal.Name
	} else if x.observed != nil {
		record.Policy = x.observed.Name
	}
	s.mu.Lock()
	s.ring.add(&record)
	s.mu.Unlock()
	if s.cfg.OnRequest != nil {
		s.cfg.OnRequest(record)
	}
}
