package otelhooks_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/hooks/otelhooks"
)

var call = hooks.Call{Host: "api.example.com", Method: "GET", Attempt: 1}

// points maps each label set of one metric to its value, or to its sum for a histogram.
type points map[string]float64

func setUp(tb testing.TB, opts ...otelhooks.Option) (*otelhooks.Telemetry, func() map[string]points) {
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	telemetry, err := otelhooks.New(provider, opts...)
	require.NoError(tb, err)
	return telemetry, func() map[string]points {
		var data metricdata.ResourceMetrics
		require.NoError(tb, reader.Collect(tb.Context(), &data))
		all := map[string]points{}
		for _, scope := range data.ScopeMetrics {
			for _, m := range scope.Metrics {
				all[m.Name] = pointsOf(m.Data)
			}
		}
		return all
	}
}

func pointsOf(data metricdata.Aggregation) points {
	switch data := data.(type) {
	case metricdata.Sum[int64]:
		return numbers(data.DataPoints)
	case metricdata.Gauge[int64]:
		return numbers(data.DataPoints)
	case metricdata.Gauge[float64]:
		return numbers(data.DataPoints)
	case metricdata.Histogram[float64]:
		sums := points{}
		for _, p := range data.DataPoints {
			sums[encode(p.Attributes)] = p.Sum
		}
		return sums
	}
	return nil
}

func numbers[N int64 | float64](data []metricdata.DataPoint[N]) points {
	values := points{}
	for _, p := range data {
		values[encode(p.Attributes)] = float64(p.Value)
	}
	return values
}

func encode(set attribute.Set) string { return set.Encoded(attribute.DefaultEncoder()) }

// record runs f inside a span, and returns the span's events with their attributes.
func record(ctx context.Context, f func(context.Context)) (events []string) {
	recorder := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test").Start(ctx, "job")
	f(ctx)
	span.End()
	for _, e := range recorder.Ended()[0].Events() {
		events = append(events, e.Name+" "+encode(attribute.NewSet(e.Attributes...)))
	}
	return events
}

func TestMetrics(t *testing.T) {
	telemetry, collect := setUp(t)
	h, ctx := telemetry.Hooks(), t.Context()
	budget := hooks.Budget{Policy: "core", Unit: "requests"}

	h.OnWait(ctx, hooks.Wait{Call: call, Observed: true})
	h.OnWait(ctx, hooks.Wait{Call: call})
	h.OnWait(ctx, hooks.Wait{Call: call, Reason: hooks.WaitLearning})
	h.OnReleased(ctx, hooks.Released{Call: call, Budget: budget, Reason: hooks.WaitQuota, Waited: 1500 * time.Millisecond})
	h.OnAttempt(ctx, hooks.Attempt{Call: call, Status: 200})
	h.OnAttempt(ctx, hooks.Attempt{Host: "API.example.com", Status: 200})
	h.OnAttempt(ctx, hooks.Attempt{Host: "[::1]:8080", Method: "PURGE", Failure: "reset"})
	h.OnThrottled(ctx, hooks.Throttled{Call: call, Status: 429})
	h.OnRetry(ctx, hooks.Retry{Call: call, Status: 503})
	for _, reason := range []hooks.Reason{hooks.Answered, hooks.Canceled, hooks.Deadline} {
		h.OnDone(ctx, hooks.Done{Call: call, Reason: reason})
	}
	h.OnStoreChanged(ctx, hooks.StoreChanged{Err: errors.New("refused")})
	h.OnStoreChanged(ctx, hooks.StoreChanged{})

	const get, server = "http.request.method=GET,", "server.address=api.example.com"
	assert.Equal(t, map[string]points{
		"headroom.attempts": {
			get + "http.response.status_code=200," + server:                                   2,
			"error.type=reset,http.request.method=_OTHER,server.address=::1,server.port=8080": 1,
		},
		"headroom.rejections":    {"error.type=429," + get + "http.response.status_code=429," + server: 1},
		"headroom.retries":       {"error.type=503," + get + "http.response.status_code=503," + server: 1},
		"headroom.give_ups":      {"headroom.reason=deadline," + get + server: 1},
		"headroom.line.length":   {server: 1},
		"headroom.wait.duration": {"headroom.policy=core,headroom.unit=requests,headroom.wait.reason=quota," + server: 1.5},
		"headroom.store.outages": {"": 1},
	}, collect())
}

func TestLabelSetsAreBounded(t *testing.T) {
	telemetry, collect := setUp(t)
	h, ctx := telemetry.Hooks(), t.Context()
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			for i := range 2000 {
				unique := fmt.Sprint(worker, "x", i)
				c := hooks.Call{Host: fmt.Sprintf("shop%d.example.com:%d", i%100, 1+worker), Method: unique}
				h.OnWait(ctx, hooks.Wait{Call: c})
				h.OnAttempt(ctx, hooks.Attempt{Call: c, Status: 200})
				h.OnReleased(ctx, hooks.Released{Call: c, Budget: hooks.Budget{Policy: unique, Unit: unique}})
			}
		})
	}
	wg.Wait()

	got, attempts := collect(), 0.0
	assert.Len(t, got["headroom.attempts"], 64+1)
	assert.Len(t, got["headroom.wait.duration"], (64+1)*(16+1))
	for _, n := range got["headroom.attempts"] {
		attempts += n
	}
	assert.EqualValues(t, 8000, attempts, "the overflow is counted too")
	for labels, n := range got["headroom.line.length"] {
		assert.Zero(t, n, labels)
	}
}

func TestOptionsAndServerText(t *testing.T) {
	telemetry, collect := setUp(t, otelhooks.WithKnownMethods("PURGE"), otelhooks.WithServerName(func(host string) string {
		_, domain, _ := strings.Cut(host, ".")
		return domain
	}))
	h := telemetry.Hooks()
	for _, host := range []string{"a.example.com", "b.example.com"} {
		c := hooks.Call{Host: host, Method: "PURGE"}
		h.OnAttempt(t.Context(), hooks.Attempt{Call: c, Status: 200})
		h.OnReleased(t.Context(), hooks.Released{Call: c, Budget: hooks.Budget{Unit: "\xff"}, Waited: time.Second})
	}
	got := collect()
	assert.Equal(t, points{"http.request.method=PURGE,http.response.status_code=200,server.address=example.com": 2}, got["headroom.attempts"])
	assert.Equal(t, points{`headroom.unit=\\xff,server.address=example.com`: 2}, got["headroom.wait.duration"])
}

func TestGaugesShowTheWorstTenant(t *testing.T) {
	telemetry, collect := setUp(t)
	later, earlier := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	observe := func(budgets ...hooks.Budget) (stop func()) {
		return telemetry.Observe(func() []hooks.Budget { return budgets })
	}
	stopHealthy := observe(
		hooks.Budget{Host: "h", Quota: 1000, Remaining: 250, Reset: later},
		hooks.Budget{Host: "h", Quota: 100, Remaining: 90},
		hooks.Budget{Host: "h", Quota: 100, Remaining: 0, Reset: earlier},
		hooks.Budget{Host: "h", Quota: -1, Remaining: -1})
	stopSpent := observe(
		hooks.Budget{Host: "h", Quota: 100, Remaining: 0, Reset: later},
		hooks.Budget{Host: "h", Quota: -1, Remaining: -1, PausedUntil: later})
	gauges := func(remaining, utilization, exhausted float64) map[string]points {
		return map[string]points{
			"headroom.quota.remaining":   {"server.address=h": remaining},
			"headroom.quota.utilization": {"server.address=h": utilization},
			"headroom.quota.exhausted":   {"server.address=h": exhausted},
		}
	}

	assert.Equal(t, gauges(0, 1, 2), collect())
	stopSpent()
	assert.Equal(t, gauges(90, 0.75, 0), collect())
	stopHealthy()
	assert.Empty(t, collect())
}

func TestGaugesDoNotCompareDifferentUnits(t *testing.T) {
	telemetry, collect := setUp(t)
	budgets := make([]hooks.Budget, 100)
	for i := range budgets {
		budgets[i] = hooks.Budget{Host: "h", Unit: fmt.Sprint("unit", i), Quota: 10}
	}
	telemetry.Observe(func() []hooks.Budget { return budgets })

	got := collect()
	assert.Len(t, got["headroom.quota.remaining"], 16)
	assert.EqualValues(t, 84, got["headroom.quota.exhausted"]["headroom.policy=_OTHER,headroom.unit=_OTHER,server.address=h"])
}

func TestSpanEvents(t *testing.T) {
	telemetry, _ := setUp(t)
	h := telemetry.Hooks()
	first, second := hooks.Call{Host: "h", Attempt: 1}, hooks.Call{Host: "h", Attempt: 2}
	budget := hooks.Budget{ID: "b", Partition: "p", Policy: "core", Quota: -1, Remaining: 3}
	events := record(t.Context(), func(ctx context.Context) {
		h.OnLimitNear(ctx, hooks.LimitNear{Call: first, Budget: budget})
		h.OnWait(ctx, hooks.Wait{Call: first, Budget: budget, Reason: hooks.WaitQuota, Expected: time.Second})
		h.OnReleased(ctx, hooks.Released{Call: first, Budget: budget, Reason: hooks.WaitQuota, Waited: 2 * time.Second})
		h.OnThrottled(ctx, hooks.Throttled{Call: first, Status: 429, RetryAfter: time.Second})
		h.OnRetry(ctx, hooks.Retry{Call: second, Failure: "reset", Delay: time.Second})
		h.OnDone(ctx, hooks.Done{Call: second, Reason: hooks.Answered})
		h.OnDone(ctx, hooks.Done{Call: first, Reason: hooks.Deadline})
	})

	const held = "headroom.budget.id=b,headroom.budget.partition=p,headroom.policy=core,headroom.quota.remaining=3,"
	const who = "http.request.method=GET,server.address=h"
	assert.Equal(t, []string{
		"headroom.limit_near " + held + who,
		"headroom.wait " + held + "headroom.wait.expected=1,headroom.wait.observe_only=false,headroom.wait.reason=quota," + who,
		"headroom.released " + held + "headroom.wait.duration=2,headroom.wait.reason=quota," + who,
		"headroom.throttled error.type=429,headroom.retry.after=1,http.request.method=GET,http.response.status_code=429,server.address=h",
		"headroom.retry error.type=reset,headroom.retry.delay=1,http.request.method=GET,http.request.resend_count=1,server.address=h",
		"headroom.gave_up headroom.reason=deadline,headroom.wait.duration=0," + who,
	}, events)
}

func BenchmarkHooks(b *testing.B) {
	for _, hosts := range []int{1, 100_000} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			telemetry, _ := setUp(b)
			h, ctx := telemetry.Hooks(), b.Context()
			calls := make([]hooks.Call, hosts)
			for i := range calls {
				calls[i] = hooks.Call{Host: fmt.Sprintf("shop%d.example.com", i), Method: "GET", Attempt: 1}
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				h.OnAttempt(ctx, hooks.Attempt{Call: calls[i%hosts], Status: 200})
				h.OnDone(ctx, hooks.Done{Call: calls[i%hosts], Reason: hooks.Answered})
			}
		})
	}
}

func BenchmarkCollect(b *testing.B) {
	for _, tenants := range []int{1000, 100_000} {
		b.Run(fmt.Sprint("tenants=", tenants), func(b *testing.B) {
			telemetry, collect := setUp(b)
			budgets := make([]hooks.Budget, tenants)
			for i := range budgets {
				budgets[i] = hooks.Budget{Host: "api.example.com", Policy: "core", Unit: "requests", Quota: 100, Remaining: 50}
			}
			telemetry.Observe(func() []hooks.Budget { return budgets })
			b.ReportAllocs()
			for b.Loop() {
				collect()
			}
		})
	}
}

func TestHedgesAndResumes(t *testing.T) {
	telemetry, collect := setUp(t)
	h, hedge, resume := telemetry.Hooks(), call, call
	hedge.Hedge, resume.Resume = true, true
	events := record(t.Context(), func(ctx context.Context) {
		h.OnAttempt(ctx, hooks.Attempt{Call: call, Status: 200})
		h.OnAttempt(ctx, hooks.Attempt{Call: hedge, Status: 200})
		h.OnRetry(ctx, hooks.Retry{Call: resume, Failure: "connection"})
		h.OnAttempt(ctx, hooks.Attempt{Call: resume, Status: 206})
	})

	const labels = "http.request.method=GET,http.response.status_code=%d,server.address=api.example.com"
	metrics := collect()
	assert.Equal(t, points{fmt.Sprintf(labels, 200): 1}, metrics["headroom.hedges"])
	assert.Equal(t, points{fmt.Sprintf(labels, 206): 1}, metrics["headroom.resumes"])
	require.Len(t, events, 2)
	assert.Equal(t, "headroom.hedge "+fmt.Sprintf(labels, 200), events[0])
	assert.Contains(t, events[1], "headroom.resume=true")
}

func TestServerHealth(t *testing.T) {
	telemetry, collect := setUp(t)
	budgets := []hooks.Budget{
		{Host: call.Host, DownSince: time.Now()}, {Host: call.Host, Rate: 5}, {Host: call.Host, Rate: 2.5, Concurrency: 8},
	}
	defer telemetry.Observe(func() []hooks.Budget { return budgets })()
	events := record(t.Context(), func(ctx context.Context) {
		for _, health := range []hooks.Health{hooks.Down, hooks.Healthy} {
			telemetry.Hooks().OnHealthChanged(ctx, hooks.HealthChanged{Call: call, Health: health})
		}
	})
	require.Len(t, events, 2)
	assert.Contains(t, events[0], "headroom.health=down")

	const server = "server.address=api.example.com"
	metrics := collect()
	assert.Equal(t, points{server: 1}, metrics["headroom.server.outages"])
	assert.Equal(t, points{server: 1}, metrics["headroom.server.down"])
	assert.Equal(t, points{server: 2.5}, metrics["headroom.server.rate_limit"])
	assert.Equal(t, points{server: 8}, metrics["headroom.server.concurrency_limit"])

	budgets = nil
	assert.Empty(t, collect()["headroom.server.down"], "the server is back")
}
