package parse_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/parse"
)

// A sample is a case of testdata/headers.json. The formats there are real, the values invented,
// and the expected readings model-labelled.
type sample struct {
	Name     string
	Provider string
	Now      time.Time
	Status   int
	Headers  [][2]string
	Want     struct {
		RetryAfter *float64 `json:"retry_after_s"`
		Limits     []struct {
			Unit             parse.Unit
			Limit, Remaining *float64
			Reset            *float64 `json:"reset_s"`
			Window           *float64 `json:"window_s"`
		}
	}
}

func samples(t testing.TB) []sample {
	t.Helper()
	data, err := os.ReadFile("testdata/headers.json")
	require.NoError(t, err)
	var all []sample
	require.NoError(t, json.Unmarshal(data, &all))
	require.NotEmpty(t, all)
	return all
}

func (s *sample) header(spell func(string) string) http.Header {
	h := http.Header{}
	for _, line := range s.Headers {
		h[spell(line[0])] = append(h[spell(line[0])], line[1])
	}
	return h
}

func newParser(t testing.TB, dialects ...parse.Dialect) *parse.Parser {
	t.Helper()
	p, err := parse.NewParser(dialects...)
	require.NoError(t, err)
	return p
}

// figures writes a limit's numbers to the millisecond, with "?" for those that are unknown.
func figures(unit parse.Unit, quota, remaining, reset, window float64) string {
	show := func(n float64) string {
		if n < 0 {
			return "?"
		}
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.3f", n), "0"), ".")
	}
	return fmt.Sprintf("%s of %s %s, reset %s, window %s", show(remaining), show(quota), unit, show(reset), show(window))
}

func figuresOf(l parse.Limit) string {
	return figures(l.Unit, l.Quota, l.Remaining, l.Reset.Seconds(), l.Window.Seconds())
}

func orUnknown(n *float64) float64 {
	if n == nil {
		return parse.Unknown
	}
	return *n
}

func TestSamples(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	var r parse.Report // Reused, so that anything left from one case shows in the next.
	for _, s := range samples(t) {
		t.Run(s.Name, func(t *testing.T) {
			var want []string
			for _, l := range s.Want.Limits {
				want = append(want, figures(l.Unit, orUnknown(l.Limit), orUnknown(l.Remaining), orUnknown(l.Reset), orUnknown(l.Window)))
			}
			for _, spell := range []func(string) string{http.CanonicalHeaderKey, strings.ToLower, strings.ToUpper} {
				p.ParseInto(&r, s.Status, s.header(spell), s.Now)
				var got []string
				for _, l := range r.Limits {
					got = append(got, figuresOf(l))
				}
				assert.ElementsMatch(t, want, got)
				assert.Equal(t, s.Want.RetryAfter != nil, r.HasRetryAfter)
				assert.InDelta(t, max(0, orUnknown(s.Want.RetryAfter)), r.RetryAfter.Seconds(), 0.001)
			}
		})
	}
}
