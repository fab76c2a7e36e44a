package transport_test

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/transport"
)

func TestRequestThatIsOverSpendsNoQuota(t *testing.T) {
	t.Parallel()
	assemblies := maps.Clone(retryingAssemblies)
	assemblies["pace alone"] = func(base http.RoundTripper, opts ...headroom.Option) http.RoundTripper {
		return transport.Pace(opts...)(base)
	}
	oneAMinute := headroom.WithLimit(policy.Limit{Host: "api.test", Rate: 1, Per: time.Minute})
	for name, assemble := range assemblies {
		inBubble(t, name, func(t *testing.T) {
			s := fake.NewScript(answerOK)
			rt := assemble(s, oneAMinute)
			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			expired, stop := context.WithTimeout(t.Context(), 0)
			defer stop()
			legacy := fake.Request(t.Context(), http.MethodGet, nil)
			legacy.Cancel = cancelled.Done() //nolint:staticcheck // Old callers still use it.
			content := fake.NewBody("x")
			require.ErrorIs(t, fake.Send(rt, oneShot(cancelled, content)).Err, context.Canceled)
			require.ErrorIs(t, fake.Get(expired, rt).Err, context.DeadlineExceeded)
			require.ErrorIs(t, fake.Send(rt, legacy).Err, context.Canceled)
			assert.Equal(t, 1, content.Closes())
			assert.Zero(t, fake.Get(t.Context(), rt).Took)
			assert.Len(t, s.Arrivals(), 1)
		})
	}
}

func TestRetryKeepsItsPlaceInLine(t *testing.T) {
	t.Parallel()
	const gap = 2 * time.Second
	for _, name := range []string{"whole", "chained", "middleware all round"} {
		for kind, extra := range map[string]headroom.Option{"": testkit.SteadyBackoff(time.Second), ", with a timeout": headroom.WithAttemptTimeout(time.Hour)} {
			inBubble(t, name+kind, func(t *testing.T) {
				rt := retryingAssemblies[name](fake.NewScript(after(usual, fake.Answer(500)), answerOK),
					headroom.WithLimit(policy.Limit{Host: "api.test", Rate: 1, Per: gap}), extra)
				var later sync.WaitGroup
				for range 10 {
					later.Go(func() {
						time.Sleep(time.Millisecond)
						fake.Get(t.Context(), rt)
					})
				}
				r := fake.Get(t.Context(), rt)
				later.Wait()
				testkit.AssertWhole(t, 200, r)
				assertBetween(t, gap, 2*gap, r.Took)
			})
		}
	}
}
