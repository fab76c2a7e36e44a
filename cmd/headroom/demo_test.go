package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

func TestDemoReadsWellWhenPiped(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "")
	var out strings.Builder
	require.NoError(t, demoJob{calls: 8, workers: 4, quota: 5, window: time.Second}.show(t.Context(), &out))

	assert.NotContains(t, out.String(), "\x1b")
	assert.LessOrEqual(t, lipgloss.Width(out.String()), 80)
	for _, name := range []string{"plain client", "go-retryablehttp", "Headroom"} {
		assert.Regexp(t, name+` +sent +·*[▁-█]`, out.String())
	}
	assert.Regexp(t, `Headroom +│ +8 │ +0 │`, out.String())
	plain := regexp.MustCompile(`plain client +│ +\d+ │ +(\d+) │ +(\d+) │`).FindStringSubmatch(out.String())
	require.NotNil(t, plain, out.String())
	assert.Equal(t, plain[1], plain[2], "each 429 fails one of a plain client's calls")
}

func TestDemoStopsWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	var out strings.Builder
	err := demoJob{calls: 100, workers: 4, quota: 5, window: time.Minute}.show(ctx, &out)
	assert.EqualError(t, err, "demo interrupted")
	assert.NotContains(t, out.String(), "calls done", "half a job has no results")
}

func TestDemoTimelinesShareTheirScales(t *testing.T) {
	start := time.Now()
	busy, slow := &demoRun{name: "busy", start: start}, &demoRun{name: "slow", start: start, took: 47 * time.Second}
	for i := range 16 {
		outcome := []mocksrv.Outcome{mocksrv.Accepted, mocksrv.Rejected}[i%2]
		busy.requests = append(busy.requests, mocksrv.Request{Time: start, Outcome: outcome})
	}
	slow.requests = []mocksrv.Request{{Time: start.Add(slow.took)}}

	idle := strings.Repeat("·", 47)
	assert.Equal(t, []string{
		"busy", "sent", "█" + idle, "rejected", "▄" + idle,
		"slow", "sent", idle + "▁", "rejected", idle + "·",
		"0s", "█", "=", "16", "requests", "48s",
	}, strings.Fields(ansi.Strip(demoTimelines([]*demoRun{busy, slow}))))
}
