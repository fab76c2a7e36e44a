// Mocktest is a small program that sends invoices through an API. Its point is main_test.go, which
// tests it against quotas and outages with package mocksrv:
//
//	go test -v ./examples/mocktest
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
)

func main() {
	api, err := mocksrv.New(mocksrv.Limit(5, time.Second))
	if err != nil {
		log.Fatal(err)
	}
	start := time.Now()
	sent, err := newBiller(api, "https://billing.example.com").sendInvoices(context.Background(), 8)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("sent %d invoices at 5 a second in %.1fs, with %d rejected\n", sent, time.Since(start).Seconds(), api.Stats().Rejected)
	fmt.Println("to see hours of quota pass on a fake clock, run: go test -v ./examples/mocktest")
}

type biller struct {
	client *http.Client
	url    string
}

// newBiller takes the transport to send through, so that a test can put the mock beneath Headroom.
// In production that is nil.
func newBiller(base http.RoundTripper, url string) *biller {
	return &biller{&http.Client{Transport: headroom.NewTransport(base, headroom.WithMaxWait(2*time.Hour))}, url}
}

// sendInvoices sends n invoices in order, and returns how many went before any error.
func (b *biller) sendInvoices(ctx context.Context, n int) (int, error) {
	for sent := range n {
		if err := b.send(ctx, sent+1); err != nil {
			return sent, fmt.Errorf("invoice %d: %w", sent+1, err)
		}
	}
	return n, nil
}

func (b *biller) send(ctx context.Context, number int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url+"/invoices", strings.NewReader(fmt.Sprintf(`{"number":%d}`, number)))
	if err != nil {
		return err
	}
	resp, err := b.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the API answered %s", resp.Status)
	}
	return nil
}
