package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/transport"
)

func TestMayHaveRunNeedsProof(t *testing.T) {
	t.Parallel()
	refusal, unsent, sent := new(headroom.WaitError), new(headroom.Error), &headroom.Error{MayHaveRun: true}
	for i, err := range []error{refusal, unsent, fmt.Errorf("paying: %w", unsent), errors.Join(refusal, unsent)} {
		assert.False(t, headroom.MayHaveRun(err), i)
	}
	for i, err := range []error{nil, sent, context.DeadlineExceeded, errors.New(refusal.Error()), errors.Join(refusal, sent), errors.Join(unsent, io.EOF)} {
		assert.True(t, headroom.MayHaveRun(err), i)
	}
}

func TestRefusalAfterARequestThatRanIsNoProof(t *testing.T) {
	t.Parallel()
	once := headroom.WithLimit(policy.Limit{Host: "api.test", Rate: 1, Per: 24 * time.Hour})
	seeOther := fake.Answer(http.StatusSeeOther, "Location: /receipt")
	for name, rt := range map[string]func() http.RoundTripper{
		"a redirect":             func() http.RoundTripper { return headroom.NewTransport(fake.NewScript(seeOther), once) },
		"a redirect, pace alone": func() http.RoundTripper { return transport.Pace(once)(fake.NewScript(seeOther)) },
		"a redirect, pace above": func() http.RoundTripper {
			return transport.Chain(fake.NewScript(seeOther), transport.Pace(once), transport.Retry())
		},
		"a retry": func() http.RoundTripper { return headroom.NewTransport(fake.Fail(io.EOF), once) },
	} {
		inBubble(t, name, func(t *testing.T) {
			client := &http.Client{Transport: rt()}
			ctx := headroom.ForCall(t.Context(), headroom.Idempotent())
			_, err := client.Do(payment(ctx))
			require.Error(t, err)
			assert.True(t, headroom.MayHaveRun(err))

			_, err = client.Do(payment(ctx))
			require.ErrorAs(t, err, new(*headroom.WaitError))
			assert.False(t, headroom.MayHaveRun(err))
		})
	}
}
