package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
)

type demoCmd struct{}

// Run shows the demo.
func (demoCmd) Run(ctx context.Context, con console) error {
	return demoJob{calls: 100, workers: 16, quota: 20, window: 2 * time.Second}.show(ctx, con.out)
}

// A demoJob is a batch of calls, and the limit that it runs into.
type demoJob struct {
	calls, workers int
	quota          int
	window         time.Duration
}

// A demoRun is one client's go at the job.
type demoRun struct {
	name   string
	client *http.Client

	// The progress bars read these while the job runs.
	done, failed, rejected atomic.Int64

	start time.Time
	took  time.Duration
	// requests is the server's record, so no client is taken at its word.
	requests []mocksrv.Request
}

// demoRuns returns the clients, each on its default settings.
func demoRuns() []*demoRun {
	retrying := retryablehttp.NewClient()
	retrying.Logger = nil
	return []*demoRun{
		{name: "plain client", client: &http.Client{}},
		{name: "go-retryablehttp", client: retrying.StandardClient()},
		{name: "Headroom", client: headroom.NewClient()},
	}
}

func (j demoJob) show(ctx context.Context, out io.Writer) error {
	if err := drawDemoIntro(out, j); err != nil {
		return err
	}
	runs := demoRuns()
	progress := newDemoProgress(out)
	group, running := errgroup.WithContext(ctx)
	for _, r := range runs {
		bar := addDemoBar(progress, r, j.calls)
		group.Go(func() error { return j.run(running, r, bar.Increment) })
	}
	err := group.Wait()
	progress.Shutdown()
	if ctx.Err() != nil {
		return errors.New("demo interrupted")
	}
	if err != nil {
		return err
	}
	return drawDemoResults(out, runs)
}

// run does the job against a server of its own, and calls ended after each call.
func (j demoJob) run(ctx context.Context, r *demoRun, ended func()) error {
	config := mocksrv.Limit(j.quota, j.window)
	config.Latency, config.Jitter = j.window/50, j.window/100
	config.OnRequest = func(req mocksrv.Request) {
		if req.Outcome == mocksrv.Rejected {
			r.rejected.Add(1)
		}
	}
	api, err := mocksrv.New(config)
	if err != nil {
		return err
	}
	server := httptest.NewServer(api)
	defer server.Close()

	var workers errgroup.Group
	workers.SetLimit(j.workers)
	r.start = time.Now()
	for i := range j.calls {
		workers.Go(func() error {
			ok := demoCall(ctx, r.client, fmt.Sprintf("%s/items/%d", server.URL, i))
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case ok:
				r.done.Add(1)
			default:
				r.failed.Add(1)
			}
			ended()
			return nil
		})
	}
	err = workers.Wait()
	r.took, r.requests = time.Since(r.start), api.Requests()
	return err
}

// demoCall reports whether a GET of url succeeded.
func demoCall(ctx context.Context, client *http.Client, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
