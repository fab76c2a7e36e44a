package hooks_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/hooks/otelhooks"
	"github.com/headroom/headroom/mocksrv"
)

// logJob makes calls named 1 to n in turn, and returns their log.
func logJob(ctx context.Context, t *testing.T, api mocksrv.Config, n int) (string, *headroom.Transport) {
	var out strings.Builder
	srv := mocksrv.InMemory(t, api)
	transport := headroom.NewTransport(srv, headroom.WithHooks(hooks.Log(textLogger(&out, slog.LevelInfo))))
	for i := range n {
		req, err := http.NewRequestWithContext(hooks.NameCall(ctx, fmt.Sprint(i+1)), http.MethodGet, "https://api.example.com/", nil)
		require.NoError(t, err)
		if resp, err := transport.RoundTrip(req); err == nil {
			require.NoError(t, resp.Body.Close())
		}
	}
	return out.String(), transport
}

func TestAJobWithinItsQuotaLogsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := logJob(t.Context(), t, mocksrv.Limit(1000, time.Minute), 100)
		assert.Empty(t, log)
	})
}

func TestTheLogSaysWhichBudgetHeldWhichCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, transport := logJob(t.Context(), t, mocksrv.Config{Policies: []mocksrv.Policy{
			{Name: "daily", Quota: 1000, Window: 24 * time.Hour},
			{Name: "minute", Quota: 20, Window: time.Minute},
		}}, 21)

		ids := map[string]string{}
		for _, b := range transport.Budgets() {
			ids[b.Policy] = b.ID
		}
		held := `\S* budget.id=` + ids["minute"] + ` .*budget.policy=minute `
		assert.Regexp(t, `call waiting" call=21 .* reason=quota expected=1m`+held, log)
		assert.Regexp(t, `wait over" call=21 .* reason=quota waited=1m`+held, log)
		assert.Equal(t, 1, strings.Count(log, "running low"), log)
		assert.NotContains(t, log, "WARN")
	})
}

func BenchmarkCall(b *testing.B) {
	telemetry, err := otelhooks.New(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())))
	require.NoError(b, err)
	req, err := http.NewRequest(http.MethodGet, "https://api.example.com/", nil)
	require.NoError(b, err)
	resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: http.Header{
		"X-Ratelimit-Limit": {"5000"}, "X-Ratelimit-Remaining": {"4999"}, "X-Ratelimit-Reset": {"60"},
	}}
	base := transportFunc(func(*http.Request) (*http.Response, error) { return resp, nil })

	run := func(name string, opts ...headroom.Option) {
		b.Run(name, func(b *testing.B) {
			transport := headroom.NewTransport(base, opts...)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := transport.RoundTrip(req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("no hooks")
	run("slog", headroom.WithHooks(hooks.Log(textLogger(io.Discard, slog.LevelInfo))))
	run("OpenTelemetry", headroom.WithHooks(telemetry.Hooks()))
}
