// Fleet runs four replicas that share one API quota through Redis.
package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy/redisstore"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	// These stand in for your Redis, and for an API that allows 40 calls a second.
	server, err := miniredis.Run()
	if err != nil {
		return err
	}
	defer server.Close()
	config := mocksrv.Limit(40, time.Second)
	config.Latency = 20 * time.Millisecond
	api, err := mocksrv.New(config)
	if err != nil {
		return err
	}

	start := time.Now()
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(func() error { return replica(server.Addr(), api) })
	}
	err = replicas.Wait()
	stats := api.Stats()
	fmt.Printf("the API accepted %d calls and rejected %d, in %.1fs\n", stats.Accepted, stats.Rejected, time.Since(start).Seconds())
	return err
}

// replica is what each process would run. It has nothing in common with the others but Redis.
func replica(redisAddr string, api http.RoundTripper) error {
	rdb := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer func() { _ = rdb.Close() }()
	store := redisstore.New(rdb)
	defer func() { _ = store.Close() }()
	client := &http.Client{Transport: headroom.NewTransport(api, headroom.WithStore(store))}

	var workers errgroup.Group
	workers.SetLimit(4)
	for order := range 35 {
		workers.Go(func() error {
			resp, err := client.Get(fmt.Sprint("https://api.example.com/orders/", order))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return errors.New(resp.Status)
			}
			return nil
		})
	}
	return workers.Wait()
}
