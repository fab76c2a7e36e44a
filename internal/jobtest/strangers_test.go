package jobtest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
)

// Whole-second resets cannot tell this bucket from a counter, but what the others spend must still be noticed.
func TestProcessesWithNoStoreShareABriefBucket(t *testing.T) {
	t.Parallel()
	bubble(t, "eight of them", func(t *testing.T) {
		const calls = 2300
		s := &fleet{srv: mocksrv.InMemory(t, FleetServer(mocksrv.TokenBucket, mocksrv.Draft08, 200, 2*second))}
		for range 8 {
			s.members = append(s.members, headroom.NewTransport(s.srv))
		}
		took := s.work(t, calls)
		const best = 21 * second
		assert.Greater(t, best.Seconds()/took.Seconds(), 0.8, "pace")
		assert.Less(t, s.srv.Stats().Rejected, NoReport.Rejections*calls/1000)
	})
}
