// Priorities runs a batch that would take the whole quota, while a user's calls share the same
// client. The batch has low priority and a fifth of the quota is reserved, so the user need not wait.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
)

const batchSize = 20

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	api, err := mocksrv.New(mocksrv.Limit(10, 2*time.Second))
	if err != nil {
		return err
	}
	client := &http.Client{Transport: headroom.NewTransport(api, headroom.WithReserve(0.2))}
	background := headroom.ForCall(ctx, headroom.Priority(policy.Low))
	urgent := headroom.ForCall(ctx, headroom.Priority(policy.High))
	fmt.Printf("the API allows 10 calls every 2s; a batch of %d may use 8 of them\n", batchSize)

	start := time.Now()
	var group errgroup.Group
	for id := range batchSize {
		group.Go(func() error { return fetch(background, client, fmt.Sprintf("batch %2d", id), id, start) })
	}
	group.Go(func() error {
		// Without the reserve these would go first in line, but still wait for the next window.
		for id := range 3 {
			time.Sleep(900 * time.Millisecond)
			if err := fetch(urgent, client, "USER", batchSize+id, start); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Println("rejected by the API:", api.Stats().Rejected)
	return nil
}

func fetch(ctx context.Context, client *http.Client, who string, id int, start time.Time) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("https://api.example.com/orders/", id), nil)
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
	fmt.Printf("%.1fs  %-8s  waited %.1fs\n", time.Since(start).Seconds(), who, headroom.StatsOf(resp).Waited.Seconds())
	return nil
}
