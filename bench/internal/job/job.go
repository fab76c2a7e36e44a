// Package job runs a batch of calls and counts what came of them, the same way for every client.
package job

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Call makes the i'th call of a job, counting from 0.
type Call func(ctx context.Context, i int) error

// A Result is the outcome of a job.
type Result struct {
	Done, Failed int
	// Err is the first failure.
	Err  error
	Took time.Duration
}

func (r Result) String() string {
	return fmt.Sprintf("%d done, %d failed in %.1fs", r.Done, r.Failed, r.Took.Seconds())
}

// Run makes all the calls, workers at a time, whether or not some fail.
func Run(ctx context.Context, calls, workers int, call Call) Result {
	var (
		mu     sync.Mutex
		result Result
		group  errgroup.Group
	)
	group.SetLimit(workers)
	start := time.Now()
	for i := range calls {
		group.Go(func() error {
			err := call(ctx, i)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				result.Failed++
			} else {
				result.Done++
			}
			return err
		})
	}
	result.Err = group.Wait()
	result.Took = time.Since(start)
	return result
}

// Get returns a call that fetches url to its end, and fails on any status but 200.
func Get(client *http.Client, url string) Call {
	return func(ctx context.Context, _ int) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		return Do(client, req)
	}
}

// Do sends req and reads its response, which must be a 200.
func Do(client *http.Client, req *http.Request) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", req.Method, req.URL, resp.Status)
	}
	return nil
}
