package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/bench/overhead"
	"github.com/headroom/headroom/mocksrv"
)

// stagger is the time between the starts of jobs.
const stagger = 70 * time.Millisecond

// An outcome is what one client made of one scenario.
type outcome struct {
	// rejected counts the server's refusals, and failed the errors that reached the caller.
	rejected, failed int
	// pace is the best possible time over the time taken, or 0 if the job was cut off.
	pace float64
}

// A row is a scenario with an outcome for each client.
type row struct {
	scenario
	outcomes []outcome
}

// runAll runs every job at once, each against a server of its own, and cuts off those that outlast patience.
func runAll(ctx context.Context, scenarios []scenario, clients []client, patience time.Duration) ([]row, error) {
	rows := make([]row, len(scenarios))
	var jobs []func(context.Context)
	// Servers start in turn, before any job does: starting is what loads the machine.
	for i, s := range scenarios {
		rows[i] = row{s, make([]outcome, len(clients))}
		for j, c := range clients {
			url, stop, err := s.start(ctx, s.actual)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			defer stop()
			jobs = append(jobs, func(ctx context.Context) { rows[i].outcomes[j] = run(ctx, s, c, url) })
		}
	}

	// A deadline would change what the clients do, so a job that drags on is cancelled instead.
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	var group sync.WaitGroup
	for _, start := range jobs {
		group.Go(func() { start(running) })
		// Jobs that began together would burst together, and each would time the others.
		time.Sleep(stagger)
	}
	group.Wait()
	return rows, ctx.Err()
}

// run repeats each failed call until it succeeds, so that giving up earns no pace.
func run(ctx context.Context, s scenario, c client, url string) outcome {
	wire := job.NewWire()
	defer wire.CloseIdleConnections()
	get := job.Get(&http.Client{Transport: c.wrap(wire, s)}, url)
	var failed atomic.Int64
	result := job.Run(ctx, s.calls, workers, func(ctx context.Context, i int) error {
		for {
			if err := get(ctx, i); err == nil || ctx.Err() != nil {
				return err
			}
			failed.Add(1)
		}
	})
	o := outcome{rejected: wire.Rejected(), failed: int(failed.Load())}
	if result.Err == nil {
		o.pace = s.best().Seconds() / result.Took.Seconds()
	}
	return o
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
		transport := c.wrap(replay, scenario{documented: limit{bucket, 1e9, time.Second, 1e9}})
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
