package parse_test

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/parse"
)

// A parser that has seen one response many times must read any change to it as a new parser would.
func TestRepeatedResponsesReadAsFreshOnes(t *testing.T) {
	number := regexp.MustCompile(`\d+`)
	for _, s := range samples(t) {
		h := http.Header{}
		for _, line := range s.Headers {
			h.Add(line[0], line[1])
		}
		p, at := newParser(t), now
		var got parse.Report
		for range 130 {
			p.ParseInto(&got, s.Status, h, at)
		}
		check := func() {
			at = at.Add(time.Millisecond)
			p.ParseInto(&got, s.Status, h, at)
			want := parse.Response(&http.Response{StatusCode: s.Status, Header: h}, at)
			require.ElementsMatch(t, want.Limits, got.Limits, "%v", h)
			want.Limits = got.Limits
			require.Equal(t, want, got, "%v", h)
			requireGlanceAgrees(t, p, s.Status, h, want)
		}
		for _, lines := range h {
			line := lines[0]
			for _, span := range number.FindAllStringIndex(line, -1) {
				n, _ := strconv.Atoi(line[span[0]:span[1]])
				for _, other := range []string{strconv.Itoa(n - 1), strconv.Itoa(n - 2), strconv.Itoa(n + 1), "0", "00", "01", "-1", "1.", "x1"} {
					lines[0] = line[:span[0]] + other + line[span[1]:]
					check()
				}
			}
			lines[0] = line
		}
	}
}

// requireGlanceAgrees requires a glance to find either nothing or the full reading.
func requireGlanceAgrees(t *testing.T, p *parse.Parser, status int, h http.Header, want parse.Report) {
	t.Helper()
	shared, remaining := p.Glance(status, h)
	if shared == nil {
		return
	}
	got := *shared
	if got.Limits = slices.Clone(got.Limits); len(got.Limits) > 0 {
		got.Limits[0].Remaining = remaining
	}
	require.ElementsMatch(t, want.Limits, got.Limits, "%v", h)
	want.Limits = got.Limits
	require.Equal(t, want, got, "%v", h)
}

func TestGlance(t *testing.T) {
	const repeated = `RateLimit-Policy: "a";q=9000;w=60 | RateLimit: "a";r=8000;t=30`
	p := newParser(t)
	for range 130 {
		p.ParseInto(new(parse.Report), http.StatusOK, header(repeated), now)
	}
	for _, c := range []struct {
		name, headers string
		status        int
		read          bool
		remaining     float64
	}{
		{"no limits", "Content-Type: text/plain | Date: Sat, 02 Jan 2027 10:00:00 GMT", http.StatusOK, true, 0},
		{"a failure", "Content-Type: text/plain", http.StatusInternalServerError, false, 0},
		{"the same count", repeated, http.StatusOK, true, 8000},
		{"a lower count", strings.Replace(repeated, "8000", "7123", 1), http.StatusOK, true, 7123},
		{"a higher count", strings.Replace(repeated, "8000", "8001", 1), http.StatusOK, false, 0},
		{"another header", repeated + " | Retry-After: 1", http.StatusOK, false, 0},
	} {
		report, remaining := p.Glance(c.status, header(c.headers))
		assert.Equal(t, c.read, report != nil, c.name)
		assert.InDelta(t, c.remaining, remaining, 0, c.name)
	}
}

func TestRepeatedResponseIsNotParsedAgain(t *testing.T) {
	p, h := newParser(t), header(`RateLimit-Policy: "a";q=9000;w=60 | RateLimit: "a";r=8000;t=30`)
	var r parse.Report
	for range 130 {
		p.ParseInto(&r, http.StatusOK, h, now)
	}
	h.Set("RateLimit", `"a";r=7123;t=30`)
	assert.Zero(t, testing.AllocsPerRun(10, func() { p.ParseInto(&r, http.StatusOK, h, now) }))
	assert.InDelta(t, 7123, r.Limits[0].Remaining, 0)
}
