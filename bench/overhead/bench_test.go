package overhead_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/bench/overhead"
	"github.com/headroom/headroom/mocksrv"
)

// BenchmarkCall times each transport alone, which suits profiles and counts allocations.
func BenchmarkCall(b *testing.B) {
	for _, w := range workloads() {
		for _, c := range []contender{bare, ours, peer} {
			b.Run(w.name+"/"+c.name, func(b *testing.B) {
				r := newRig(b, w, c)
				b.ReportAllocs()
				b.ResetTimer()
				require.NoError(b, r.send(b.N))
			})
		}
	}
}

// BenchmarkShare reports the time that Headroom and failsafe-go each add to a bare call, and the first
// as a share of the second.
func BenchmarkShare(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			// A turn is much shorter than a time slice, so that most go uninterrupted.
			calls := max(1, 32>>(len(w.body)>>12), 4*w.goroutines)
			turn := func(c contender) func() error {
				r := newRig(b, w, c)
				return func() error { return r.send(calls) }
			}
			turns := []func() error{turn(bare), turn(ours), turn(peer)}
			var watch overhead.Stopwatch
			for b.Loop() {
				require.NoError(b, watch.Round(turns...))
			}
			added := func(i int) float64 { return float64(watch.Median(i)-watch.Median(0)) / float64(calls) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(added(1), "headroom-ns/call")
			b.ReportMetric(added(2), "failsafe-ns/call")
			b.ReportMetric(added(1)/added(2), "share")
		})
	}
}

// BenchmarkLoopback reports the calls a second that 64 goroutines make over sockets, with Headroom and
// without. The server runs in this process, and takes its part of the cores from both.
func BenchmarkLoopback(b *testing.B) {
	const goroutines, each = 64, 16
	for _, dialect := range []mocksrv.Dialect{mocksrv.NoHeaders, mocksrv.XRateLimit, mocksrv.Draft11} {
		b.Run(string(dialect), func(b *testing.B) {
			cfg := overhead.Plenty(dialect)
			cfg.Record = -1
			turn := func(c contender) func() error {
				base := &http.Transport{MaxIdleConnsPerHost: goroutines}
				b.Cleanup(base.CloseIdleConnections)
				get := job.Get(&http.Client{Transport: c.wrap(b, workload{}, base)}, mocksrv.Start(b, cfg).URL)
				return func() error {
					var group errgroup.Group
					for range goroutines {
						group.Go(func() (err error) {
							for i := 0; i < each && err == nil; i++ {
								err = get(b.Context(), i)
							}
							return err
						})
					}
					return group.Wait()
				}
			}
			turns := []func() error{turn(bare), turn(ours)}
			var watch overhead.Stopwatch
			for b.Loop() {
				require.NoError(b, watch.Round(turns...))
			}
			rate := func(i int) float64 { return goroutines * each / watch.Median(i).Seconds() }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rate(0), "bare-calls/s")
			b.ReportMetric(rate(1), "headroom-calls/s")
			b.ReportMetric(100*rate(1)/rate(0), "%-of-bare")
		})
	}
}
