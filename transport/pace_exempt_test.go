package transport_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
)

// goes reports whether a request is sent without waiting.
func (s *scripted) goes(ctx context.Context, target string) bool {
	return s.send(requestTo(headroom.ForCall(ctx, headroom.NoWait()), target, "")).Err == nil
}

func TestExemptRequestsAreNotHeld(t *testing.T) {
	t.Parallel()
	inBubble(t, "GitHub's quota check", func(t *testing.T) {
		s := script(fake.Answer(200, "X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 3000", "X-RateLimit-Resource: core"))
		for _, target := range []string{"GET /rate_limit", "GET /user"} {
			s.goes(t.Context(), target)
		}
		time.Sleep(time.Second)
		assert.True(t, s.goes(t.Context(), "GET /rate_limit"))
		assert.False(t, s.goes(t.Context(), "GET /user"))
	})
	inBubble(t, "Discord's callback", func(t *testing.T) {
		s := script(fake.Answer(429, "Retry-After: 60", "X-RateLimit-Global: true"), answerOK)
		s.goes(t.Context(), "POST /api/channels/1/messages")
		assert.True(t, s.goes(t.Context(), "POST /api/interactions/2/token/callback"))
		assert.False(t, s.goes(t.Context(), "GET /api/guilds/3"))
	})
}
