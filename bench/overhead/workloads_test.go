package overhead_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"
	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/overhead"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/hooks/otelhooks"
	"github.com/headroom/headroom/mocksrv"
)

// A workload is a kind of call. Left empty, its fields mean one goroutine's GETs with one credential.
type workload struct {
	name   string
	server mocksrv.Config
	path   string
	// body makes the call a POST.
	body                    string
	goroutines, credentials int
	hooks                   func(testing.TB) hooks.Hooks
}

func workloads() []workload {
	const chat, messages = "/v1/chat/completions", "/v1/messages"
	none, trio := overhead.Plenty(mocksrv.NoHeaders), overhead.Plenty(mocksrv.XRateLimit)
	openAI := raised(mocksrv.OpenAI())
	return []workload{
		{name: "no-headers", server: none},
		{name: "x-ratelimit", server: trio},
		{name: "ietf", server: overhead.Plenty(mocksrv.Draft11)},
		{name: "ietf-06", server: overhead.Plenty(mocksrv.Draft06)},
		{name: "ietf-07", server: overhead.Plenty(mocksrv.Draft07)},
		{name: "ietf-12", server: overhead.Plenty(mocksrv.Draft12)},

		{name: "github", server: raised(mocksrv.GitHub()), path: "/repos/golang/go/issues/4711"},
		{name: "discord", server: raised(mocksrv.Discord()), path: "/api/v10/channels/81384788765712384/messages"},
		{name: "shopify", server: raised(mocksrv.Shopify()), path: "/admin/api/2026-01/orders.json"},
		{name: "openai", server: openAI, path: chat, body: prompt(200)},
		{name: "anthropic", server: raised(mocksrv.Anthropic()), path: messages, body: prompt(200)},

		{name: "64-goroutines", server: trio, goroutines: 64},
		{name: "10000-partitions", server: trio, credentials: 10_000},
		{name: "64-goroutines-10000-partitions", server: trio, goroutines: 64, credentials: 10_000},

		{name: "post-200B", server: trio, body: prompt(200)},
		{name: "post-1MiB", server: trio, body: prompt(1 << 20)},
		{name: "llm-16KiB", server: openAI, path: chat, body: prompt(16 << 10)},
		{name: "llm-1MiB", server: openAI, path: chat, body: prompt(1 << 20)},

		{name: "hooks", server: trio, hooks: emptyHooks},
		{name: "slog-info", server: trio, hooks: logAt(slog.LevelInfo)},
		{name: "slog-debug", server: trio, hooks: logAt(slog.LevelDebug)},
		{name: "opentelemetry", server: trio, hooks: telemetry},
	}
}

// raised gives a vendor's policies room for a benchmark.
func raised(cfg mocksrv.Config) mocksrv.Config {
	plenty := overhead.Plenty(cfg.Dialect).Policies[0]
	for i := range cfg.Policies {
		if p := &cfg.Policies[i]; p.Algorithm != mocksrv.Concurrency {
			p.Quota, p.Window = plenty.Quota, plenty.Window
		}
	}
	return cfg
}

// prompt names its model after its messages, as openai-go does, which is the slower order to search.
func prompt(size int) string {
	const line = `Say \"model\" again.\n`
	return `{"messages":[{"role":"user","content":"` + strings.Repeat(line, size/len(line)) + `"}],"model":"large-1","max_tokens":64}`
}

func emptyHooks(testing.TB) hooks.Hooks {
	return hooks.Hooks{
		OnBudgetUpdated: func(context.Context, hooks.BudgetUpdated) {},
		OnAttempt:       func(context.Context, hooks.Attempt) {},
		OnDone:          func(context.Context, hooks.Done) {},
	}
}

func logAt(level slog.Level) func(testing.TB) hooks.Hooks {
	return func(testing.TB) hooks.Hooks {
		return hooks.Log(slog.New(slog.NewJSONHandler(io.Discard, &slog.HandlerOptions{Level: level})))
	}
}

func telemetry(tb testing.TB) hooks.Hooks {
	t, err := otelhooks.New(metric.NewMeterProvider(metric.WithReader(metric.NewManualReader())))
	require.NoError(tb, err)
	return t.Hooks()
}

// A contender puts what is being timed over a base transport.
type contender struct {
	name string
	wrap func(testing.TB, workload, http.RoundTripper) http.RoundTripper
}

var (
	bare = contender{"bare", func(_ testing.TB, _ workload, base http.RoundTripper) http.RoundTripper { return base }}
	ours = contender{"headroom", func(tb testing.TB, w workload, base http.RoundTripper) http.RoundTripper {
		if w.hooks == nil {
			return headroom.NewTransport(base)
		}
		return headroom.NewTransport(base, headroom.WithHooks(w.hooks(tb)))
	}}
	// The peer is the same in every workload: it reads no headers, has one limiter and gets no listeners.
	peer = contender{"failsafe", func(_ testing.TB, _ workload, base http.RoundTripper) http.RoundTripper {
		limiter := ratelimiter.NewBurstyBuilder[*http.Response](math.MaxInt32, time.Second).WithMaxWaitTime(time.Minute)
		return failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().Build(), limiter.Build())
	}}
)

// A rig is one contender under one workload.
type rig struct {
	transport http.RoundTripper
	callers   []caller
}

// A caller is one goroutine's requests, which it sends in rotation.
type caller struct {
	reqs []*http.Request
	next int
}

func newRig(tb testing.TB, w workload, c contender) *rig {
	r := &rig{callers: make([]caller, max(w.goroutines, 1))}
	var reqs []*http.Request
	for i := range max(w.credentials, len(r.callers)) {
		req := w.request(tb, i%max(w.credentials, 1))
		reqs = append(reqs, req)
		owner := &r.callers[i%len(r.callers)]
		owner.reqs = append(owner.reqs, req)
	}
	// The mock would take minutes to count a large prompt thousands of times, and soon run out.
	sample := w
	if w.body != "" {
		sample.body = prompt(200)
	}
	replay, err := overhead.Record(w.server, append([]*http.Request{sample.request(tb, 0)}, reqs...)...)
	require.NoError(tb, err)
	r.transport = c.wrap(tb, w, replay)
	require.NoError(tb, r.send(8*len(reqs)), "warming up")
	return r
}

func (w workload) request(tb testing.TB, credential int) *http.Request {
	method, body := http.MethodGet, io.Reader(nil)
	if w.body != "" {
		method, body = http.MethodPost, strings.NewReader(w.body)
	}
	if w.path == "" {
		w.path = "/v1/items/4711"
	}
	req, err := http.NewRequest(method, "https://api.example.com"+w.path, body)
	require.NoError(tb, err)
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "bench")
	req.Header.Set("Authorization", fmt.Sprintf("Bearer key-%036d", credential))
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req
}

// send shares calls among the rig's goroutines.
func (r *rig) send(calls int) error {
	if len(r.callers) == 1 {
		return r.callers[0].send(r.transport, calls)
	}
	var group errgroup.Group
	for i := range r.callers {
		group.Go(func() error { return r.callers[i].send(r.transport, (calls+i)/len(r.callers)) })
	}
	return group.Wait()
}

func (c *caller) send(rt http.RoundTripper, calls int) error {
	for range calls {
		if err := overhead.Send(rt, c.reqs[c.next]); err != nil {
			return err
		}
		c.next = (c.next + 1) % len(c.reqs)
	}
	return nil
}
