package health

import "github.com/headroom/headroom/internal/limiter"

// IsQuiet reports that nothing is held or suspected, as is so for nearly every call. Only an outcome can end
// that, so a call needs no draw until then: it is enough to [Watch.Count] it as it leaves.
func (w *Watch) IsQuiet() bool { return w.quiet }

func (t *Trouble) isQuiet(now seconds) bool {
	return t.alert == limiter.Calm && t.failed == 0 && t.adaptive.IsQuiet() && t.Budget.IsIdle(now)
}

// Count notes a call that leaves while w is quiet, and returns its trouble and its serial there.
func (w *Watch) Count(now seconds) (t *Trouble, serial uint64) {
	return w.calm, w.calm.adaptive.Count(now)
}

// Served takes in the success of a call that was only counted, if its watch is quiet.
func (t *Trouble) Served(r *Route, serial uint64, took seconds) {
	r.streak = 0
	t.adaptive.Served(serial, took)
}
