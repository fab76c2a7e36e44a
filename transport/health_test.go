package transport_test

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
)

func TestLogShowsAnOutageBeginAndEnd(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		start := time.Now()
		rt := headroom.NewTransport(after(usual, func(req *http.Request) (*http.Response, error) {
			if since := time.Since(start); since > 5*time.Second && since < 25*time.Second {
				return fake.Reply(503), nil
			}
			return answerOK(req)
		}), headroom.WithHooks(hooks.Log(slog.New(slog.NewTextHandler(&out, nil)))))
		for time.Since(start) < time.Minute {
			testkit.AssertWhole(t, 200, fake.Get(t.Context(), rt))
		}
		assert.Regexp(t, `(?s)server down.*server healthy`, out.String())
	})
}
