package call

// Pace holds what the pacer keeps about a call.
type Pace struct{}

// reset makes p ready for another call. It may keep storage.
func (p *Pace) reset() { *p = Pace{} }

// PaceOverrides holds the pacer's settings for one call.
type PaceOverrides struct{}
