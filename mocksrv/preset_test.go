package mocksrv_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

func TestGitHub(t *testing.T) {
	bubble(t, "primary", mocksrv.GitHub(), func(t *testing.T, srv *mocksrv.Server) {
		assert.Equal(t, 30, drain(t, srv, "/search/issues"))
		a := get(t, srv, "/search/issues")
		assert.Equal(t, http.StatusForbidden, a.status)
		assert.Equal(t, map[string]string{
			"X-Ratelimit-Limit": "30", "X-Ratelimit-Remaining": "0", "X-Ratelimit-Used": "30",
			"X-Ratelimit-Reset": "946684860", "X-Ratelimit-Resource": "search",
		}, limitFields(a))
		assert.Equal(t, "4999", get(t, srv, "/user").header.Get("X-RateLimit-Remaining"))
	})
	bubble(t, "secondary", mocksrv.GitHub(), func(t *testing.T, srv *mocksrv.Server) {
		assert.Equal(t, http.StatusCreated, post(t, srv, "/repos/o/r/issues", "{}").status)
		assert.Equal(t, 895, drain(t, srv, "/user"))
		a := get(t, srv, "/user")
		assert.Equal(t, "60", a.header.Get("Retry-After"))
		assert.Equal(t, "4104", a.header.Get("X-RateLimit-Remaining"))
		assert.Contains(t, a.body, `secondary-rate-limits"`)
	})
}

func TestOpenAI(t *testing.T) {
	bubble(t, "", mocksrv.OpenAI(), func(t *testing.T, srv *mocksrv.Server) {
		a := post(t, srv, "/v1/chat/completions", chat)
		assert.Equal(t, map[string]string{
			"X-Ratelimit-Limit-Requests": "500", "X-Ratelimit-Remaining-Requests": "499", "X-Ratelimit-Reset-Requests": "120ms",
			"X-Ratelimit-Limit-Tokens": "30000", "X-Ratelimit-Remaining-Tokens": "29878", "X-Ratelimit-Reset-Tokens": "244ms",
		}, limitFields(a))
		assert.Contains(t, a.body, `"usage":{"prompt_tokens":22,"completion_tokens":100,"total_tokens":122}`)

		a = post(t, srv, "/v1/chat/completions", `{"model":"small","max_tokens":29900}`)
		assert.Equal(t, "62", a.header.Get("Retry-After-Ms"))
		assert.Contains(t, a.body, `"type":"tokens","param":null,"code":"rate_limit_exceeded"`)
		assert.Equal(t, http.StatusOK, post(t, srv, "/v1/chat/completions", `{"model":"large","max_tokens":29900}`).status)
		assert.Equal(t, http.StatusBadRequest, post(t, srv, "/v1/chat/completions", `{"model":`).status)
		assert.Equal(t, http.StatusRequestEntityTooLarge, post(t, srv, "/v1/responses", strings.Repeat(" ", 32<<20+1)).status)
	})
}

func TestAnthropic(t *testing.T) {
	bubble(t, "", mocksrv.Anthropic(), func(t *testing.T, srv *mocksrv.Server) {
		const body = `{"model":"small","max_tokens":4600}`
		h := post(t, srv, "/v1/messages", body).header
		for name, want := range map[string]string{
			"requests-remaining": "49", "requests-reset": "2000-01-01T00:00:02Z", "input-tokens-remaining": "30000",
			"output-tokens-remaining": "3000", "output-tokens-reset": "2000-01-01T00:00:35Z", "tokens-limit": "38000",
		} {
			assert.Equal(t, want, h.Get("anthropic-ratelimit-"+name), name)
		}
		a := post(t, srv, "/v1/messages", body)
		assert.Equal(t, "9", a.header.Get("Retry-After"))
		assert.Contains(t, a.body, `"rate_limit_error"`)
	})
}

func TestDiscord(t *testing.T) {
	bubble(t, "", mocksrv.Discord(), func(t *testing.T, srv *mocksrv.Server) {
		assert.Equal(t, 5, drain(t, srv, "/api/v10/channels/1/messages/7"))
		time.Sleep(1950 * time.Millisecond)
		a := get(t, srv, "/api/v10/channels/1/messages/8")
		bucket := a.header.Get("X-RateLimit-Bucket")
		assert.Equal(t, map[string]string{
			"X-Ratelimit-Limit": "5", "X-Ratelimit-Remaining": "0", "X-Ratelimit-Reset": "946684805.000", "X-Ratelimit-Reset-After": "3.050",
			"X-Ratelimit-Bucket": bucket, "X-Ratelimit-Scope": "user", "Retry-After": "4",
		}, limitFields(a))
		assert.JSONEq(t, `{"message":"You are being rate limited.","retry_after":3.05,"global":false}`, a.body)

		assert.NotEqual(t, bucket, get(t, srv, "/api/v10/channels/1/pins").header.Get("X-RateLimit-Bucket"))
		for channel := range 49 {
			a = get(t, srv, "/api/v10/channels/"+strconv.Itoa(2+channel)+"/messages/7")
			require.Equal(t, http.StatusOK, a.status)
			require.Equal(t, bucket, a.header.Get("X-RateLimit-Bucket"))
		}
		assert.Equal(t, map[string]string{"X-Ratelimit-Global": "true", "X-Ratelimit-Scope": "global", "Retry-After": "1"},
			limitFields(get(t, srv, "/api/v10/users/@me")))
	})
}

func TestShopify(t *testing.T) {
	bubble(t, "", mocksrv.Shopify(), func(t *testing.T, srv *mocksrv.Server) {
		const token = "X-Shopify-Access-Token"
		assert.Equal(t, 40, drain(t, srv, "/", token, "a"))
		assert.Equal(t, map[string]string{"X-Shopify-Shop-Api-Call-Limit": "40/40", "Retry-After": "1.0"}, limitFields(get(t, srv, "/", token, "a")))
		assert.Equal(t, "1/40", get(t, srv, "/", token, "b").header.Get("X-Shopify-Shop-Api-Call-Limit"))
		time.Sleep(3 * time.Second)
		assert.Equal(t, 6, drain(t, srv, "/", token, "a"))
	})
}

func TestAnswersHaveTheShapeOfTheEndpoint(t *testing.T) {
	for _, c := range []struct{ preset, path, want string }{
		{"github", "/repos/o/r/issues", `[{"id":1}]`},
		{"github", "/api/v3/users/o/repos", `[{"id":1}]`},
		{"github", "/repos/o/issues", `{"id":1,"name":"issues"}`},
		{"github", "/users/%22%0a", `{"id":1,"name":"\"\n"}`},
		{"shopify", "/admin/api/2026-01/orders.json", `{"orders":[{"id":1}]}`},
		{"shopify", "/admin/api/2026-01/orders/5.json", `{"order":{"id":1}}`},
		{"discord", "/channels/1/messages", `[{"id":"1"}]`},
	} {
		assert.JSONEq(t, c.want, get(t, mocksrv.InMemory(t, mocksrv.Presets()[c.preset]), c.path).body)
	}
}

func TestEveryBodyIsJSON(t *testing.T) {
	for _, dialect := range mocksrv.Dialects() {
		cfg := mocksrv.Script(400, 429, 500, 529)
		cfg.Dialect, cfg.Policies = dialect, []mocksrv.Policy{{Quota: 6, Window: time.Hour}}
		srv := mocksrv.InMemory(t, cfg)
		for path := range strings.FieldsSeq("/ / / / / /chat/completions /responses /embeddings /messages /graphql /refused") {
			a := post(t, srv, path, `{"model":"\"\u00e9\n"}`)
			assert.True(t, json.Valid([]byte(a.body)), "%s %s: %s", dialect, path, a.body)
			assert.Equal(t, "application/json", a.header.Get("Content-Type"))
		}
		assert.Equal(t, 1, srv.Stats().Rejected)
	}
}

func TestModelStreams(t *testing.T) {
	for _, c := range []struct{ preset, path, content, end string }{
		{"openai", "/v1/chat/completions", `"content":"ok"`, "data: [DONE]"},
		{"openai", "/v1/responses", `"delta":"ok"`, "event: response.completed"},
		{"anthropic", "/v1/messages", `"text":"ok"`, "event: message_stop"},
	} {
		for _, interval := range []time.Duration{0, time.Second} {
			cfg := mocksrv.Presets()[c.preset]
			cfg.Stream = mocksrv.Stream{Events: 3, Interval: interval}
			bubble(t, c.path, cfg, func(t *testing.T, srv *mocksrv.Server) {
				start := time.Now()
				a := post(t, srv, c.path, `{"model":"m", "stream": true}`)
				assert.Equal(t, 2*interval, time.Since(start))
				assert.Equal(t, "text/event-stream", a.header.Get("Content-Type"))
				assert.Equal(t, 3, strings.Count(a.body, c.content))
				events := strings.Split(a.body, "\n\n")
				assert.Contains(t, events[len(events)-2], c.end)
				for _, event := range events[:len(events)-1] {
					_, data, _ := strings.Cut(event, "data: ")
					assert.True(t, json.Valid([]byte(data)) || data == "[DONE]", event)
				}
			})
		}
	}
}
