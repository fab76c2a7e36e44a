package config

// Pace holds the pacer's settings.
type Pace struct{}

// defaultPace returns the settings that options start from.
func defaultPace() Pace { return Pace{} }
