package pool

import (
	"maps"

	"github.com/headroom/headroom/internal/moment"
)

// A Progress is what a call remembers of its pool from one attempt to the next. It is read-only, and nil
// until an attempt has gone to a member.
type Progress struct {
	// member had the latest attempt.
	member *member
	// rests holds, for each member that has failed the call, when the call may go to it again.
	rests map[*member]moment.Instant
}

// Member returns the name of the member that had the latest attempt, or "".
func (p *Progress) Member() string {
	if p == nil {
		return ""
	}
	return p.member.name
}

// Rest returns the progress of a call that must stay away from its latest member until a moment.
func (p *Progress) Rest(until moment.Instant) *Progress {
	rests := map[*member]moment.Instant{}
	maps.Copy(rests, p.rests)
	rests[p.member] = until
	return &Progress{member: p.member, rests: rests}
}

// notBefore is zero if m has not failed the call.
func (p *Progress) notBefore(m *member) moment.Instant {
	if p == nil {
		return 0
	}
	return p.rests[m]
}

func (p *Progress) hasTried(m *member) bool {
	return p != nil && (p.member == m || !p.rests[m].IsZero())
}

func (p *Progress) with(m *member) *Progress {
	if p == nil {
		return &m.first
	}
	if p.notBefore(p.member).IsZero() {
		p = p.Rest(moment.Now()) // The call has slept out its delay.
	}
	return &Progress{member: m, rests: p.rests}
}
