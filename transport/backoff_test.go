package transport_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/transport"
)

func TestDefaultBackoffGrowsFromASecondToHalfAMinute(t *testing.T) {
	t.Parallel()
	inBubble(t, "", func(t *testing.T) {
		var first, last []time.Duration
		for range 30 {
			s := fake.NewScript(fake.Answer(503))
			testkit.AssertWhole(t, 503, fake.Get(t.Context(), transport.Retry(headroom.WithMaxAttempts(10))(s)))
			first, last = append(first, s.Gaps()[0]), append(last, s.Gaps()[8])
		}
		assertBetween(t, 500*time.Millisecond, 2*time.Second, slices.Max(first))
		assertBetween(t, 15*time.Second, 30*time.Second, slices.Max(last))
	})
}

func TestSendsOfACallSpanItsWait(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status int
		wait   time.Duration
	}{
		"an outage":  {http.StatusServiceUnavailable, 2 * time.Minute},
		"a throttle": {http.StatusTooManyRequests, 65 * time.Minute},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := script(answerOK, fake.Answer(c.status))
			testkit.AssertWhole(t, 200, s.get(t.Context()))
			result := s.get(t.Context())
			testkit.AssertWhole(t, c.status, result)
			assertBetween(t, c.wait*9/10, c.wait*11/10, result.Took)
			assert.InDelta(t, 17, len(s.Arrivals())-1, 3, "about twenty sends, and no more")
		})
	}
}

func TestThrottlesFromAServerThatHasNeverAnswered(t *testing.T) {
	t.Parallel()
	inBubble(t, "are tried for 90 s at first, and then for 15", func(t *testing.T) {
		s := script(fake.Answer(http.StatusTooManyRequests))
		tookAs := func(caller string) time.Duration {
			return s.get(headroom.ForCall(t.Context(), headroom.Partition(caller))).Took
		}
		assertBetween(t, 80*time.Second, 100*time.Second, tookAs("first"))
		assertBetween(t, 14*time.Second, 30*time.Second, tookAs("later"))
	})
}

func TestAttemptsMayGoOnForMinutesPastTheLongestWait(t *testing.T) {
	t.Parallel()
	inBubble(t, "", func(t *testing.T) {
		s, events := fake.NewScript(fake.Answer(503)), new(fake.Log)
		rt := transport.Retry(
			testkit.SteadyBackoff(time.Minute), headroom.WithMaxWait(time.Minute), headroom.WithMaxAttempts(100), headroom.WithHooks(events.Hooks()),
		)(s)
		assertBetween(t, 4*time.Minute, 6*time.Minute, fake.Get(t.Context(), rt).Took)
		assert.Equal(t, []hooks.Reason{hooks.MaxElapsed}, events.Reasons())
	})
}
