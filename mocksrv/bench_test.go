package mocksrv_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/mocksrv"
)

// A benchBody is a request body that the benchmark rewinds, so that only the server is measured.
type benchBody struct{ strings.Reader }

func (*benchBody) Close() error { return nil }

// benchmark sends requests in memory, with recording on, and reads each answer to its end.
func benchmark(b *testing.B, cfg mocksrv.Config, path, content string, keys int, want mocksrv.Outcome) {
	srv := mocksrv.InMemory(b, cfg)
	req := newRequest(b, http.MethodGet, srv.URL+path, "")
	body := new(benchBody)
	if content != "" {
		req.Method, req.Body, req.ContentLength = http.MethodPost, body, int64(len(content))
	}
	auth := make([]string, keys)
	for i := range auth {
		auth[i] = "Bearer key-" + strconv.Itoa(i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		body.Reset(content)
		req.Header["Authorization"] = auth[i%keys:][:1]
		resp, err := srv.RoundTrip(req)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
	}
	if s := srv.Stats(); want == mocksrv.Accepted && s.Rejected > 0 || want == mocksrv.Rejected && s.Accepted > 1 {
		b.Fatalf("want requests %s, got %+v", want, s)
	}
}

const largeQuota = 1_000_000_000

func largePolicy(a mocksrv.Algorithm) mocksrv.Policy {
	p := mocksrv.Policy{Algorithm: a, Quota: largeQuota, Window: time.Hour, Key: mocksrv.ByAPIKey}
	switch a {
	case mocksrv.Concurrency:
		p.Window = 0
	case mocksrv.LeakyBucket:
		p.Window = time.Second // a slower queue would measure its own delay
	}
	return p
}

func BenchmarkAlgorithm(b *testing.B) {
	for _, a := range mocksrv.Algorithms() {
		b.Run(string(a), func(b *testing.B) { benchmark(b, one(largePolicy(a)), "/items/1", "", 1, mocksrv.Accepted) })
	}
}

func BenchmarkDialect(b *testing.B) {
	for _, d := range mocksrv.Dialects() {
		cfg := one(largePolicy(mocksrv.FixedWindow))
		cfg.Dialect = d
		b.Run(string(d)+"/accepted", func(b *testing.B) { benchmark(b, cfg, "/items/1", "", 1, mocksrv.Accepted) })
		cfg.Policies[0].Quota = 1
		b.Run(string(d)+"/rejected", func(b *testing.B) { benchmark(b, cfg, "/items/1", "", 1, mocksrv.Rejected) })
	}
}

func BenchmarkPreset(b *testing.B) {
	const streamed = `{"model":"small","max_tokens":100,"stream":true,"messages":[{"role":"user","content":"Say hello."}]}`
	long := strings.Replace(chat, "Say hello.", strings.Repeat("Say hello.", 100), 1)
	for _, c := range []struct {
		name       string
		cfg        mocksrv.Config
		path, body string
	}{
		{"github", mocksrv.GitHub(), "/repos/o/r/issues", ""},
		{"openai", mocksrv.OpenAI(), "/v1/chat/completions", chat},
		{"openai-1KB", mocksrv.OpenAI(), "/v1/chat/completions", long},
		{"openai-streamed", mocksrv.OpenAI(), "/v1/chat/completions", streamed},
		{"anthropic", mocksrv.Anthropic(), "/v1/messages", chat},
		{"anthropic-streamed", mocksrv.Anthropic(), "/v1/messages", streamed},
		{"discord", mocksrv.Discord(), "/api/v10/channels/1/messages/2", ""},
		{"shopify", mocksrv.Shopify(), "/admin/api/2026-01/products.json", ""},
	} {
		for i := range c.cfg.Policies {
			c.cfg.Policies[i].Quota = 2 * largeQuota
		}
		b.Run(c.name, func(b *testing.B) { benchmark(b, c.cfg, c.path, c.body, 1, mocksrv.Accepted) })
	}
}

func BenchmarkKeys(b *testing.B) {
	for _, keys := range []int{1000, 100_000, 1_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			benchmark(b, one(largePolicy(mocksrv.FixedWindow)), "/", "", keys, mocksrv.Accepted)
		})
	}
}

func BenchmarkHandler(b *testing.B) {
	cfg := one(largePolicy(mocksrv.FixedWindow))
	cfg.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	benchmark(b, cfg, "/", "", 1, mocksrv.Accepted)
}
