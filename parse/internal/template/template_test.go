package template

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func isRead(name string) bool { return !strings.HasPrefix(name, "Other") }

func sample() http.Header {
	return http.Header{"Limit": {"900"}, "State": {"r=500;t=9"}, "Other": {"a"}}
}

func TestCount(t *testing.T) {
	template, lowered := New(sample(), isRead, 500)
	require.Equal(t, http.Header{"Limit": {"900"}, "State": {"r=499;t=9"}}, lowered)
	for name, tc := range map[string]struct {
		change func(http.Header)
		want   uint64
	}{
		"a lower count":          {func(h http.Header) { h.Set("State", "r=123;t=9") }, 123},
		"another unread value":   {func(h http.Header) { h.Set("Other", "b") }, 500},
		"a higher count":         {func(h http.Header) { h.Set("State", "r=501;t=9") }, 0},
		"fewer digits":           {func(h http.Header) { h.Set("State", "r=99;t=9") }, 0},
		"no number":              {func(h http.Header) { h.Set("State", "r=1.5;t=9") }, 0},
		"other text before":      {func(h http.Header) { h.Set("State", "q=500;t=9") }, 0},
		"other text after":       {func(h http.Header) { h.Set("State", "r=500;t=8") }, 0},
		"another value":          {func(h http.Header) { h.Set("Limit", "901") }, 0},
		"a second line":          {func(h http.Header) { h.Add("Limit", "900") }, 0},
		"a further header":       {func(h http.Header) { h.Set("Age", "1") }, 0},
		"one in another's place": {func(h http.Header) { h.Del("Other"); h.Set("Age", "1") }, 0},
	} {
		h := sample()
		tc.change(h)
		assert.Equal(t, tc.want, template.Count(h), name)
	}
}

func TestTemplatesAreBounded(t *testing.T) {
	fits := func(fields, length int) bool {
		h := sample()
		h.Set("Long", strings.Repeat("x", length))
		for i := range fields {
			h.Set("Other-"+strconv.Itoa(i), "")
		}
		template, _ := New(h, isRead, 500)
		return template != nil
	}
	assert.True(t, fits(40, 500))
	assert.False(t, fits(100, 500))
	assert.False(t, fits(40, 2000))
}
