package parse

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhenARepeatedResponseIsCached(t *testing.T) {
	t.Parallel()
	isCached := func(remaining string, repeats int) bool {
		p, err := NewParser()
		require.NoError(t, err)
		header := http.Header{"X-Ratelimit-Remaining": {remaining}}
		var r Report
		for range repeats {
			p.ParseInto(&r, http.StatusOK, header, time.Time{})
		}
		return p.readCached(&r, http.StatusOK, header)
	}
	assert.False(t, isCached("500", 50))
	assert.True(t, isCached("500", 200))
	assert.False(t, isCached("500.25", 200), "a template reads only whole counts")
}
