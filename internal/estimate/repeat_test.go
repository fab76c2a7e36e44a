package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/measure"
)

func TestWhichCountsAreWeighed(t *testing.T) {
	t.Parallel()
	const size, soon = 10_000, 1.0005
	for name, tc := range map[string]struct {
		source      measure.Source
		first, next step
		weighed     bool
	}{
		"a repeat":            {measure.Exact, step{left: 5000, reset: 60}, step{at: soon, left: 4990, reset: 60}, false},
		"a later one":         {measure.Exact, step{left: 5000, reset: 60}, step{at: 1.002, left: 4990, reset: 60}, true},
		"a steep fall":        {measure.Exact, step{left: 5000, reset: 60}, step{at: soon, left: 4950, reset: 60}, true},
		"a rise":              {measure.Exact, step{left: 5000, reset: 60}, step{at: soon, left: 5001, reset: 60}, true},
		"another reset":       {measure.Exact, step{left: 5000, reset: 60}, step{at: soon, left: 4999, reset: 59}, true},
		"of unknown weight":   {measure.Counted, step{left: 5000, reset: 60}, step{at: soon, left: 4995, reset: 60}, true},
		"with little left":    {measure.Exact, step{left: 100, reset: 60}, step{at: soon, left: 99, reset: 60}, true},
		"in a brief window":   {measure.Exact, step{left: 5000, reset: 1}, step{at: soon, left: 4999, reset: 1}, true},
		"of an estimate":      {measure.Estimated, step{left: 5000, reset: 60}, step{at: soon, left: 4999, reset: 60}, true},
		"that refuses a call": {measure.Exact, step{left: 5000, reset: 60}, step{at: soon, left: 4999, reset: 60, cost: 6000, rejected: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(measure.Observation{Size: size, Source: tc.source})
			tc.first.at = 1
			s.play(tc.first, tc.next)
			assert.Equal(t, tc.weighed, s.newest.Remaining == tc.next.left)
		})
	}
}

func TestRepeatStillLowersTheCredit(t *testing.T) {
	t.Parallel()
	s := newScript(measure.Observation{Size: 10_000, Source: measure.Exact})
	s.play(step{at: 1, left: 5000, reset: 60}, step{at: 1.0005, left: 4990, reset: 60})
	assert.Equal(t, 4990.0, s.credit(s.now))
}
