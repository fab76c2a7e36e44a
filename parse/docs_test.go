package parse

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// docTable returns the cells of the table under a heading of the providers page.
func docTable(t *testing.T, heading string) (rows [][]string) {
	t.Helper()
	page, err := os.ReadFile("../docs/providers.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "\n## "+heading)
	require.True(t, found, heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "| ") {
			rows = append(rows, strings.Split(strings.Trim(line, "| \r\n"), " | "))
		}
	}
	require.Greater(t, len(rows), 1, heading)
	return rows[1:]
}

// codeSpans returns the text between backquotes.
func codeSpans(cell string) (spans []string) {
	for i, part := range strings.Split(cell, "`") {
		if i%2 == 1 {
			spans = append(spans, part)
		}
	}
	return spans
}

func TestDocsListExactlyTheKnownHeaders(t *testing.T) {
	t.Parallel()
	want := map[string][]string{}
	for _, d := range append(builtinHeaders(), standardFields()) {
		names := slices.Concat(want[d.Name], slices.Collect(maps.Keys(d.Headers)), d.When)
		want[d.Name] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	got := map[string][]string{}
	for _, row := range docTable(t, "Headers") {
		var names []string
		for _, name := range codeSpans(row[1]) {
			if name != "x-ratelimit" {
				names = append(names, name)
				continue
			}
			names = slices.AppendSeq(names, maps.Keys(commonTrio("X-RateLimit-", nil)))
		}
		slices.Sort(names)
		got[codeSpans(row[0])[0]] = names
	}
	assert.Equal(t, want, got)
}

func TestDocsShowEachProvidersDialect(t *testing.T) {
	t.Parallel()
	p, err := NewParser()
	require.NoError(t, err)
	for _, row := range docTable(t, "Providers") {
		h := http.Header{}
		for _, line := range codeSpans(row[2]) {
			name, value, _ := strings.Cut(line, ": ")
			h.Add(name, value)
		}
		r, ignored := p.Explain(http.StatusTooManyRequests, h, time.Unix(1794312450, 0))
		assert.Empty(t, ignored, row[0])
		switch dialect := codeSpans(row[1])[0]; dialect {
		case "retry-after":
			assert.Positive(t, r.RetryAfter, row[0])
		case "stripe":
			assert.NotEqual(t, NoAdvice, r.Advice, row[0])
		default:
			require.NotEmpty(t, r.Limits, row[0])
			assert.Equal(t, dialect, r.Limits[0].Dialect, row[0])
		}
	}
}

func TestDocsListExactlyTheBuiltInRules(t *testing.T) {
	t.Parallel()
	statuses := map[string][]int{}
	for _, d := range builtinRules() {
		for _, rule := range d.Rules {
			statuses[rule.Name] = append(statuses[rule.Name], rule.Statuses...)
		}
	}
	want, got := map[string]string{}, map[string]string{}
	for name, all := range statuses {
		want[name] = fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(all))))
	}
	for _, row := range docTable(t, "Rules") {
		got[row[0]] = "[" + strings.ReplaceAll(row[1], ",", "") + "]"
	}
	assert.Equal(t, want, got)
}
