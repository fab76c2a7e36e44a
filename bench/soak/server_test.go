package soak

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom/mocksrv"
)

// scarce accounts have so little quota that their calls wait in line. Half of them learn it only from 429s.
var scarce = []mocksrv.Account{
	{Name: "a", Tier: "reported", Keys: []string{"scarce-a"}},
	{Name: "b", Tier: "reported", Keys: []string{"scarce-b"}},
	{Name: "c", Tier: "hidden", Keys: []string{"scarce-c"}},
	{Name: "d", Tier: "hidden", Keys: []string{"scarce-d"}},
}

// A witness is the server's account of the calls that it ran.
type witness struct {
	// Each has an entry for each call: whether it has had its 429, and has run as a POST with no key.
	throttled, ran      []atomic.Bool
	repeated, misshapen atomic.Int64
}

// startServer starts a server that remembers only so many keys, since it shares the heap being measured.
func startServer(t *testing.T, w *witness, keys int) *mocksrv.Server {
	fault := func(rate float64, reply mocksrv.Reply) mocksrv.Fault { return mocksrv.Fault{Rate: rate, Reply: reply} }
	return mocksrv.Start(t, mocksrv.Config{
		Policies: []mocksrv.Policy{
			{Quota: 100_000, Window: time.Second, Key: mocksrv.ByAccount, Tiers: map[string]int{"reported": 5}},
			{Quota: 100_000, Window: time.Second, Key: mocksrv.ByAccount, Tiers: map[string]int{"hidden": 5}, Hidden: true},
		},
		Accounts: scarce,
		Faults: []mocksrv.Fault{
			fault(0.004, mocksrv.Reply{Status: http.StatusInternalServerError}),
			fault(0.004, mocksrv.Reply{Status: http.StatusServiceUnavailable}),
			fault(0.002, mocksrv.Reply{Break: mocksrv.ResetConnection}),
			fault(0.002, mocksrv.Reply{Break: mocksrv.LoseAnswer}),
			fault(0.002, mocksrv.Reply{Break: mocksrv.CutBody}),
			fault(0.0004, mocksrv.Reply{Break: mocksrv.Stall}),
			fault(0.0004, mocksrv.Reply{Break: mocksrv.StallBody}),
			fault(0.0004, mocksrv.Reply{Status: http.StatusBadGateway, Break: mocksrv.StallBody}),
		},
		Seed:    1,
		Handler: w,
		Record:  -1,
		MaxKeys: keys,
	})
}

func (w *witness) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	size, err := io.Copy(io.Discard, r.Body)
	if err != nil {
		return // the caller went away
	}
	i, err := strconv.Atoi(r.Header.Get(callHeader))
	switch p := planOf(i); {
	case err != nil || size != int64(len(p.body)):
		w.misshapen.Add(1)
	case p.throttled && !w.throttled[i].Swap(true):
		rw.Header().Set("Retry-After", strconv.Itoa(i%2)) // zero counts as none
		rw.WriteHeader(http.StatusTooManyRequests)
	case p.method == http.MethodPost && !p.keyed && w.ran[i].Swap(true):
		w.repeated.Add(1)
	}
	_, _ = io.WriteString(rw, answer)
}
