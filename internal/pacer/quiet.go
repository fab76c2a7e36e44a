package pacer

import "github.com/headroom/headroom/internal/health"

// Nearly every call goes to a server with no trouble, whose adaptive limiters hold nothing. Such a call
// is only counted by them. It gets its draws on them when there is something to learn from its outcome.

// drawOnTroubles draws on the troubles that a call goes through.
func (t *Ticket) drawOnTroubles(now seconds) {
	r, a := t.route, t.route.account
	t.throttles, t.failures = a.throttles.TroubleFor(&r.throttles, &t.Key, now), a.origin.failures.TroubleFor(&r.failures, &t.Key, now)
	t.AddDraw(&t.throttles.Budget)
	t.AddDraw(&t.failures.Budget)
}

func (a *account) isQuiet() bool { return a.throttles.IsQuiet() && a.origin.failures.IsQuiet() }

// drawLate gives a quiet call the draws that it left without.
func (t *Ticket) drawLate() {
	for i, trouble := range [...]*health.Trouble{t.throttles, t.failures} {
		d := t.AddDraw(&trouble.Budget)
		d.Taken, d.Serial = true, t.serials[i]
	}
}
