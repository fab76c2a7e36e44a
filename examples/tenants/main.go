// Tenants calls one API for three customers through one client. Headroom keeps a budget for each
// credential, so the customer who runs out of quota holds up nobody else.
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
)

type tenant struct {
	name, token string
	calls       int
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// Each account gets 5 calls a second, or 50 on the "pro" tier. The client is told none of this.
	api, err := mocksrv.New(mocksrv.Config{
		Policies: []mocksrv.Policy{{Quota: 5, Window: time.Second, Key: mocksrv.ByAccount, Tiers: map[string]int{"pro": 50}}},
		Accounts: []mocksrv.Account{{Name: "large", Tier: "pro", Keys: []string{"token-c"}}},
	})
	if err != nil {
		return err
	}
	// Where the credential does not tell tenants apart, name them with WithPartition or Partition.
	transport := headroom.NewTransport(api)
	client := &http.Client{Transport: transport}

	start := time.Now()
	var group errgroup.Group
	for _, t := range []tenant{{"busy", "token-a", 15}, {"quiet", "token-b", 3}, {"large", "token-c", 40}} {
		group.Go(func() error {
			for id := range t.calls {
				if err := t.fetch(ctx, client, id); err != nil {
					return fmt.Errorf("%s: %w", t.name, err)
				}
			}
			fmt.Printf("%-5s  %2d calls done after %.1fs\n", t.name, t.calls, time.Since(start).Seconds())
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	fmt.Println("budgets learned, each under a digest and not the token:")
	for _, b := range transport.Budgets() {
		fmt.Printf("  %s  quota %g\n", b.Partition, b.Quota)
	}
	fmt.Println("rejected by the API:", api.Stats().Rejected)
	return nil
}

func (t tenant) fetch(ctx context.Context, client *http.Client, id int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("https://api.example.com/contacts/", id), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+t.token)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}
