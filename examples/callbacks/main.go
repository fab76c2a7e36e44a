// Callbacks watches a job through hooks: on the client, on one call, and as log records.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/mocksrv"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// The API allows 10 calls every 2 seconds, and fails the first.
	config := mocksrv.Limit(10, 2*time.Second)
	config.Script = []mocksrv.Reply{{Status: http.StatusServiceUnavailable}}
	api, err := mocksrv.New(config)
	if err != nil {
		return err
	}

	client := &http.Client{Transport: headroom.NewTransport(api,
		headroom.WithHooks(hooks.Log(nil)),
		headroom.WithHooks(hooks.Hooks{
			OnLimitNear: func(_ context.Context, e hooks.LimitNear) {
				fmt.Printf("only %g of %g left on %s\n", e.Budget.Remaining, e.Budget.Quota, e.Host)
			},
		}),
	)}

	for page := 1; page <= 12; page++ {
		// Hooks in a context hear only of the calls made with it.
		ctx := hooks.NewContext(ctx, hooks.Hooks{
			OnWait: func(_ context.Context, e hooks.Wait) {
				fmt.Printf("page %d will be about %.0fs late (%s)\n", page, e.Expected.Seconds(), e.Reason)
			},
		})
		if err := fetch(hooks.NameCall(ctx, fmt.Sprint("page-", page)), client, page); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, client *http.Client, page int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("https://api.example.com/orders?page=", page), nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	stats := headroom.StatsOf(resp)
	fmt.Printf("page %d fetched on attempt %d, after waiting %.1fs\n", page, stats.Attempts, stats.Waited.Seconds())
	return nil
}
