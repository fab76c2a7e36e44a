package servers_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/bench/internal/servers"
)

func get(t *testing.T, s *servers.Server) *http.Response {
	resp, err := http.Get(s.URL())
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return resp
}

// A job that sees no rejection proves nothing unless the server would have sent one.
func TestNodeLimitersRejectAndSpeakOnlyTheirDialect(t *testing.T) {
	for limiter, want := range map[servers.NodeLimiter]struct{ name, value string }{
		servers.ExpressDraft6: {"RateLimit-Remaining", "^0$"},
		servers.ExpressDraft7: {"RateLimit", "remaining=0"},
		servers.ExpressDraft8: {"RateLimit", "; ?r=0"},
		servers.ExpressLegacy: {"X-RateLimit-Remaining", "^0$"},
		servers.Fastify:       {"X-RateLimit-Remaining", "^0$"},
	} {
		t.Run(string(limiter), func(t *testing.T) {
			s, err := servers.Node(t.Context(), limiter, 1, time.Hour)
			require.NoError(t, err)
			defer s.Close()

			first := get(t, s)
			assert.Equal(t, http.StatusOK, first.StatusCode)
			assert.Regexp(t, want.value, first.Header.Get(want.name))
			for _, name := range []string{"RateLimit", "RateLimit-Remaining", "X-RateLimit-Remaining"} {
				assert.Equal(t, name == want.name, first.Header.Get(name) != "", name)
			}
			assert.Equal(t, http.StatusTooManyRequests, get(t, s).StatusCode)
		})
	}
}

func TestNginxRejects(t *testing.T) {
	s, err := servers.Nginx(t.Context(), 1, 1, http.StatusTooManyRequests)
	require.NoError(t, err)
	defer s.Close()

	assert.Equal(t, http.StatusOK, get(t, s).StatusCode)
	var statuses []int
	for range 20 {
		statuses = append(statuses, get(t, s).StatusCode)
	}
	assert.Contains(t, statuses, http.StatusTooManyRequests)
}

func TestRedisAnswersUntilClosed(t *testing.T) {
	s, err := servers.Redis(t.Context())
	require.NoError(t, err)
	defer s.Close()
	conn, err := net.Dial("tcp", s.Addr)
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()

	_, err = io.WriteString(conn, "PING\r\n")
	require.NoError(t, err)
	replies := bufio.NewScanner(conn)
	require.True(t, replies.Scan())
	assert.Equal(t, "+PONG", replies.Text())

	s.Close()
	assert.False(t, replies.Scan())
}

func TestAFailedStartShowsTheServersWords(t *testing.T) {
	_, err := servers.Nginx(t.Context(), 0, 1, http.StatusTooManyRequests)
	assert.ErrorContains(t, err, "invalid rate")
}
