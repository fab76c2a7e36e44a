// Swap runs one job twice against a rate-limited API: with a plain client, and with Headroom's
// transport swapped into it.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
)

const calls = 30

func main() {
	fmt.Printf("%d calls at once, to an API that allows 10 a second\n", calls)
	client := &http.Client{}
	runJob("plain client", client)

	client.Transport = headroom.NewTransport(client.Transport) // The only change.
	if done := runJob("with Headroom", client); done < calls {
		log.Fatalf("%d calls failed", calls-done)
	}
}

// runJob calls a fresh API on loopback, and returns how many calls succeeded.
func runJob(name string, client *http.Client) int {
	api, err := mocksrv.New(mocksrv.Limit(10, time.Second))
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(api)
	defer server.Close()

	start := time.Now()
	var done atomic.Int32
	var wg sync.WaitGroup
	for id := range calls {
		wg.Go(func() {
			resp, err := client.Get(fmt.Sprint(server.URL, "/orders/", id))
			if err != nil {
				log.Print(err)
				return
			}
			defer resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				done.Add(1)
			}
		})
	}
	wg.Wait()
	fmt.Printf("%-14s %d done, %2d rejected with 429, in %.1fs\n", name+":", done.Load(), api.Stats().Rejected, time.Since(start).Seconds())
	return int(done.Load())
}
