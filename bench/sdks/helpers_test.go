package sdks_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/mocksrv"
)

// against runs a test on a fake clock, with a server in memory that is a network's distance away.
func against(t *testing.T, cfg mocksrv.Config, test func(*testing.T, *mocksrv.Server)) {
	t.Helper()
	cfg.Latency, cfg.Jitter, cfg.Seed = 80*time.Millisecond, 40*time.Millisecond, 1
	synctest.Test(t, func(t *testing.T) { test(t, mocksrv.InMemory(t, cfg)) })
}

// A bar is a job from 16 goroutines that must end with no failure, and how well it must go.
type bar struct {
	calls, rejections int
	// floor is the least time that the quota allows, so a faster job met no limit.
	floor, within time.Duration
}

func (b bar) clear(t *testing.T, server *mocksrv.Server, call job.Call) {
	t.Helper()
	result := job.Run(t.Context(), b.calls, 16, call)
	stats := server.Stats()
	t.Logf("%v, %d rejected", result, stats.Rejected)
	require.NoError(t, result.Err)
	assert.Equal(t, b.calls, stats.Accepted, "accepted")
	assert.LessOrEqual(t, stats.Rejected, b.rejections, "rejected")
	assert.GreaterOrEqual(t, result.Took, b.floor)
	assert.Less(t, result.Took, b.within)
}
