package call

import (
	"net/http"

	"github.com/headroom/headroom/policy"
)

// Pace holds what the pacer keeps about a call.
type Pace struct {
	Ticket policy.Ticket
	// Ahead is nil unless the first attempt has been made and is still to be read.
	Ahead *Ahead
}

// Ahead is an attempt that was sent before its Call began, and what the inner transport returned.
type Ahead struct {
	Pass     policy.Pass
	Response *http.Response
	Err      error
}

// reset makes p ready for another call. It keeps the ticket's storage.
func (p *Pace) reset() { p.Ticket.Reset() }

// PaceOverrides holds the pacer's settings for one call.
type PaceOverrides struct {
	Partition string
	Priority  policy.Priority
	Costs     policy.Costs
}
