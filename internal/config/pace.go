package config

import (
	"net/http"

	"github.com/headroom/headroom/policy"
)

// Pace holds the pacer's settings.
type Pace struct {
	Policy policy.Config
	// Partition and Cost are nil unless the user gave them.
	Partition func(*http.Request) string
	Cost      func(*http.Request) policy.Costs
}

// defaultPace returns the settings that options start from.
func defaultPace() Pace { return Pace{} }
