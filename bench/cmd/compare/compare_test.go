package main

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

// Every pace rests on earliest, so a greedy caller checks it against the mock's own arithmetic.
func TestEarliestIsWhatTheServerAllows(t *testing.T) {
	const period = 10 * time.Second
	for algorithm, l := range map[mocksrv.Algorithm]limit{
		mocksrv.FixedWindow:   {window, 100, period, 100},
		mocksrv.SlidingLog:    {window, 100, period, 100},
		mocksrv.SlidingWindow: {counter, 100, period, 100},
		mocksrv.TokenBucket:   {bucket, 100, period, 100},
		mocksrv.GCRA:          {bucket, 100, period, 20},
	} {
		t.Run(string(algorithm), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := mocksrv.InMemory(t, mocksrv.Config{Policies: []mocksrv.Policy{l.policy(algorithm)}})
				start, req := time.Now(), httptest.NewRequest(http.MethodGet, "/", nil)
				for i := range 450 {
					for !server.Spend(req) {
						time.Sleep(10 * time.Millisecond)
					}
					// A counter rounds up, which costs it a call in each period.
					require.InDelta(t, l.earliest(i), time.Since(start), float64(l.earning(1+i/l.quota)), "call %d", i)
				}
			})
		})
	}
}

func TestBestCountsLatencyAndWorkers(t *testing.T) {
	l := limit{window, 10, time.Minute, 10}
	assert.Equal(t, 3*time.Second, l.best(10, 4, time.Second))
	assert.Equal(t, 2*time.Minute+2*time.Second, l.best(25, 4, time.Second))
}

func TestFailedCallsAreCountedAndRepeated(t *testing.T) {
	server := mocksrv.Start(t, mocksrv.Script(429, 429, 429))
	roomy := limit{bucket, 1000, time.Second, 1000}
	o := run(t.Context(), scenario{calls: 5, actual: roomy, documented: roomy, latency: 1}, client{wrap: newRate}, server.URL)
	assert.Equal(t, 3, o.rejected)
	assert.Equal(t, 3, o.failed)
	assert.Positive(t, o.pace)
	assert.Equal(t, 5, server.Stats().Accepted)
}

func TestJobThatIsCutOffHasNoPace(t *testing.T) {
	rows, err := runAll(t.Context(), scenarios(time.Minute)[:1], clients()[:1], time.Millisecond)
	require.NoError(t, err)
	assert.Equal(t, "cut off", rows[0].outcomes[0].paceText())
}

// A best time is wrong if the server allows more at once than its scenario says, and unfair if less.
func TestServersEnforceTheirBursts(t *testing.T) {
	for _, s := range scenarios(time.Minute) {
		if s.group == "mocksrv" {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			url, stop, err := s.start(t.Context(), s.actual)
			require.NoError(t, err)
			defer stop()
			accepted, start := 0, time.Now()
			for ; accepted <= s.calls; accepted++ {
				resp, err := http.Get(url)
				require.NoError(t, err)
				resp.Body.Close()
				if resp.StatusCode != http.StatusOK {
					require.Equal(t, http.StatusTooManyRequests, resp.StatusCode)
					break
				}
			}
			assert.GreaterOrEqual(t, accepted, s.actual.burst)
			assert.LessOrEqual(t, s.actual.earliest(accepted-1), time.Since(start))
		})
	}
}

func TestCommand(t *testing.T) {
	c := command{Chart: filepath.Join(t.TempDir(), "chart.svg"), Only: regexp.MustCompile("Small job|Half"), Period: time.Second}
	var out bytes.Buffer
	require.NoError(t, c.run(t.Context(), &out, io.Discard))
	assert.Regexp(t, `Small job, hourly quota +(│ +0 +0 +\d+% )+│\n`, out.String())
	assert.Regexp(t, `Half the documented limit +│ +\d+ +0 +\d+% (│ +[1-9]\d* +\d+ +\d+% )+│\n`, out.String())
	assert.Regexp(t, `Time added to a call +(│ +[\d.]+ µs )+│\n`, out.String())

	svg, err := os.ReadFile(c.Chart)
	require.NoError(t, err)
	var chart struct {
		Text []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &chart))
	assert.Subset(t, chart.Text, []string{"Headroom", "x/time/rate", "Small job, hourly quota"})
}

func TestBadFlags(t *testing.T) {
	for want, c := range map[string]command{
		"--period must be whole seconds":  {Period: 1500 * time.Millisecond},
		`--only "nope" matches no server`: {Period: time.Second, Only: regexp.MustCompile("nope")},
	} {
		assert.ErrorContains(t, c.run(t.Context(), io.Discard, io.Discard), want)
	}
}
