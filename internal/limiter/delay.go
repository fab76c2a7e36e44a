package limiter

import (
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/moment"
)

// Delay is the limiter of the jittered start. It holds every call until some time after the first.
type Delay struct {
	Open
	length seconds
	until  seconds // zero until the first call
}

// NewDelay returns a delay of the given length.
func NewDelay(length seconds) *Delay { return &Delay{Kind: "start", length: length} }

// Check implements [Limiter].
func (d *Delay) Check(now seconds, _ *Demand) Hold {
	if d.until == 0 {
		d.until = now + d.length
	}
	return Hold{Until: d.until, Reason: hooks.WaitStart}
}

// Forecast implements [Limiter].
func (d *Delay) Forecast(now seconds, _ *Demand, _ float64) moment.Seconds {
	return max(now, d.Check(now, nil).Until)
}
