package overhead

import (
	"net/http"
	"slices"
	"time"

	"github.com/headroom/headroom/mocksrv"
)

// Plenty is a quota that no benchmark exhausts, and whose buckets refill more slowly than one spends.
func Plenty(dialect mocksrv.Dialect) mocksrv.Config {
	cfg := mocksrv.Limit(100_000_000, 24*time.Hour)
	cfg.Dialect = dialect
	return cfg
}

// Send makes one call through rt, and leaves req ready to be sent again.
func Send(rt http.RoundTripper, req *http.Request) error {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return err
	}
	Rewind(req)
	return resp.Body.Close()
}

// Rewind gives req its body anew.
func Rewind(req *http.Request) {
	if req.GetBody != nil {
		req.Body, _ = req.GetBody() // fails for no body that http.NewRequest can rewind
	}
}

// A Stopwatch times several contenders in short turns, so that a busy machine slows them alike.
type Stopwatch struct {
	laps [][]time.Duration
}

// Round times one turn of each contender. Give it the same ones each time.
func (s *Stopwatch) Round(turns ...func() error) error {
	if s.laps == nil {
		s.laps = make([][]time.Duration, len(turns))
	}
	// Each round starts with another contender, since a turn inherits the garbage of the one before.
	first := len(s.laps[0])
	for n := range turns {
		i := (first + n) % len(turns)
		start := time.Now()
		if err := turns[i](); err != nil {
			return err
		}
		s.laps[i] = append(s.laps[i], time.Since(start))
	}
	return nil
}

// Median returns the time of the i'th contender's median turn, which leaves out those that were
// interrupted. It leaves out most garbage collection too, to the advantage of whoever allocates more.
func (s *Stopwatch) Median(i int) time.Duration {
	return slices.Sorted(slices.Values(s.laps[i]))[len(s.laps[i])/2]
}

// Ratio returns the median, over the rounds, of the i'th contender's time divided by the j'th's. It
// varies less than a ratio of medians does on a machine whose speed drifts.
func (s *Stopwatch) Ratio(i, j int) float64 {
	ratios := make([]float64, len(s.laps[i]))
	for n := range ratios {
		ratios[n] = s.laps[i][n].Seconds() / s.laps[j][n].Seconds()
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}
