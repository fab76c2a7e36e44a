package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/bench/internal/limit"
	"github.com/headroom/headroom/bench/internal/trial"
	"github.com/headroom/headroom/bench/overhead"
	"github.com/headroom/headroom/mocksrv"
)

// stagger is the time between the starts of jobs.
const stagger = 70 * time.Millisecond

// A row is a scenario with an outcome for each client.
type row struct {
	scenario
	outcomes []trial.Outcome
}

// runAll plays every scenario through every client, each time against a server of its own.
// Jobs on sockets are cut off after patience.
func runAll(ctx context.Context, t *testing.T, scenarios []scenario, clients []client, patience time.Duration) ([]row, error) {
	rows := make([]row, len(scenarios))
	var onSockets []row
	for i, s := range scenarios {
		rows[i] = row{s, make([]trial.Outcome, len(clients))}
		if !s.virtual {
			onSockets = append(onSockets, rows[i])
			continue
		}
		// These load the machine, so they run before anything is timed by the real clock.
		for j, c := range clients {
			var err error
			rows[i].outcomes[j], err = runVirtual(t, s, c)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.Name, err)
			}
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
	}
	return rows, runOnSockets(ctx, onSockets, clients, patience)
}

// runVirtual plays a job on a fake clock, and cuts it off at twenty times its best time.
func runVirtual(t *testing.T, s scenario, c client) (o trial.Outcome, err error) {
	synctest.Test(t, func(t *testing.T) {
		var server trial.Server
		if server, err = s.Start(t.Context(), s.Limit); err == nil {
			o = s.Play(t.Context(), server, c.setUpFor(s), 20*s.Best())
			err = server.Close()
		}
	})
	return o, err
}

// runOnSockets runs the rows' jobs all at once, and fills in their outcomes.
func runOnSockets(ctx context.Context, rows []row, clients []client, patience time.Duration) (err error) {
	var jobs []func()
	// Servers start in turn, before any job does: starting is what loads the machine.
	for _, r := range rows {
		for j, c := range clients {
			server, startErr := r.Start(ctx, r.Limit)
			if startErr != nil {
				return fmt.Errorf("%s: %w", r.Name, startErr)
			}
			defer func() { err = errors.Join(err, server.Close()) }()
			jobs = append(jobs, func() { r.outcomes[j] = r.Play(ctx, server, c.setUpFor(r.scenario), patience) })
		}
	}
	var group sync.WaitGroup
	for _, job := range jobs {
		group.Go(job)
		// Jobs that began together would burst together, and each would time the others.
		time.Sleep(stagger)
	}
	group.Wait()
	return ctx.Err()
}

// overheads returns the time that each client adds to a call that need not wait and is answered with X-RateLimit-*.
func overheads(clients []client) ([]time.Duration, error) {
	const rounds, calls = 2000, 32
	req, err := http.NewRequest(http.MethodGet, "https://api.example.com/v1/items/4711", nil)
	if err != nil {
		return nil, err
	}
	bare := client{wrap: func(base http.RoundTripper, _ scenario) http.RoundTripper { return base }}
	var turns []func() error
	for _, c := range append([]client{bare}, clients...) {
		replay, err := overhead.Record(overhead.Plenty(mocksrv.XRateLimit), req)
		if err != nil {
			return nil, err
		}
		transport := c.wrap(replay, scenario{documented: limit.None()})
		turns = append(turns, func() (err error) {
			for i := 0; i < calls && err == nil; i++ {
				err = overhead.Send(transport, req)
			}
			return err
		})
	}
	var watch overhead.Stopwatch
	for range rounds {
		if err := watch.Round(turns...); err != nil {
			return nil, err
		}
	}
	added := make([]time.Duration, len(clients))
	for i := range added {
		added[i] = (watch.Median(i+1) - watch.Median(0)) / calls
	}
	return added, nil
}
