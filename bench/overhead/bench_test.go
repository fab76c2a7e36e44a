package overhead_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/bench/overhead"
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
