package parse_test

import (
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/parse"
)

// A parser that has seen one response many times must read any change to it as a new parser would.
func TestRepeatedResponsesReadAsFreshOnes(t *testing.T) {
	t.Parallel()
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
