package jobtest

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
)

// wildHeaders draws limit headers that follow no algorithm and agree with nothing before them.
func wildHeaders(t *rapid.T) []string {
	number := func() string {
		return rapid.SampledFrom([]string{"0", "1", "2", "3", "10", "60", "1000", "7200", "999999999", "999999999999999"}).Draw(t, "number")
	}
	name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name")
	unit := rapid.SampledFrom([]string{"requests", "content-bytes", "concurrent-requests", "tokens"}).Draw(t, "unit")
	return rapid.SliceOfN(rapid.SampledFrom([]string{
		fmt.Sprintf("RateLimit: %s;r=%s;t=%s", name, number(), number()),
		fmt.Sprintf("RateLimit: %s;a=%s;c=%s;pk=:YQ==:", name, number(), number()),
		fmt.Sprintf("RateLimit-Policy: %s;q=%s;w=%s;qu=%q", name, number(), number(), unit),
		"X-RateLimit-Limit: " + number(), "X-RateLimit-Remaining: " + number(), "X-RateLimit-Reset: " + number(),
		"X-RateLimit-Remaining-Tokens: " + number(), "X-RateLimit-Reset-Tokens: " + number() + "ms",
		"X-RateLimit-Bucket: " + name, "X-RateLimit-Global: true", "Retry-After: " + number(),
	}), 0, 6).Draw(t, "headers")
}

// Whatever a server says, every call ends by its deadline, having returned what it reserved, and
// an hour's silence is enough for a call to get through again.
func TestAnyHeadersLeaveThePacerUsable(t *testing.T) {
	t.Parallel()
	fake.SeedRapid(t)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			type answer struct {
				status  int
				delay   time.Duration
				headers []string
			}
			answers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) answer {
				return answer{
					rapid.SampledFrom([]int{200, 200, 200, 304, 429, 503}).Draw(t, "status"),
					rapid.SampledFrom([]time.Duration{0, 30 * ms, 2 * second}).Draw(t, "delay"), wildHeaders(t),
				}
			}), 1, 30).Draw(t, "answers")
			var served atomic.Int64
			base := fake.RoundTripper(func(*http.Request) (*http.Response, error) {
				a := answers[int(served.Add(1))%len(answers)]
				time.Sleep(a.delay)
				return fake.Reply(a.status, a.headers...), nil
			})
			opts := []headroom.Option{headroom.WithMaxAttempts(1), headroom.WithMaxPartitions(rapid.IntRange(1, 8).Draw(t, "partitions"))}
			store := newMemoryStore()
			if rapid.Bool().Draw(t, "fleet") {
				opts = append(opts, headroom.WithStore(store))
			}
			transport := headroom.NewTransport(base, opts...)

			var wg sync.WaitGroup
			for worker := range 6 {
				wg.Go(func() {
					for i := range 10 {
						ctx, cancel := context.WithTimeout(context.Background(), 2*minute)
						fake.Send(transport, Request(fmt.Sprintf("/%s/%d", Word(i%3), worker), Bearer(Word(worker%2))).WithContext(ctx))
						cancel()
					}
				})
			}
			wg.Wait()
			for _, b := range transport.Budgets() {
				require.Zero(t, b.InFlight+b.Waiting, "%+v", b)
			}
			time.Sleep(time.Hour + 2*minute)
			require.NoError(t, fake.Send(transport, Request("/"+Word(0)+"/0", Bearer(Word(0)))).Err)
			time.Sleep(minute) // lets the store's last steps end
			require.Less(t, store.steps.Load(), int64(5000), "the store was asked in a tight loop")
		})
	})
}
