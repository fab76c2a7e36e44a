package parse_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLimitHeadersMasks(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	for line, want := range map[string]string{
		"Retry-After: Tue, 10 Nov 2026 12:09:05 GMT":            "Tue, 10 Nov 2026 12:09:05 GMT",
		`RateLimit: "a"; r=1; t=2`:                              `"a"; r=1; t=2`,
		"RateLimit: limit=5, remaining=1, reset=2":              "limit=5, remaining=1, reset=2",
		`RateLimit: "a";r=1;pk=:c2VjcmV0:;t=2, b;r=3;pk="x"`:    `"a";r=1;pk=***;t=2, b;r=3;pk=***`,
		"RateLimit-Policy: a;q=1;pk=:c2VjcmV0cw:;acme-user=al":  "a;q=1;pk=***;acme-user=***",
		`RateLimit: "a;r=1;pk=:c2VjcmV0:`:                       `"a;r=1;pk=***`,
		`RateLimit: "a;r=1;pk=:c2VjcmV0:"`:                      "***",
		"RateLimit: a;r=1;PK = se;cr,et":                        "a;r=1;PK =***",
		"RateLimit: a;;key=:c2VjcmV0:":                          "a;;key=:***",
		"RateLimit-Partition: a;user_id=alice;method=GET;org":   "a;user_id=***;method=GET;org",
		"RateLimit-Partition: a;user_id=alice@example.com":      "***",
		"RateLimit-Limit: 5;w=1;pk=:c2VjcmV0:":                  "5;w=1;pk=***",
		"Beta-RateLimit: a;r=1;pk=:c2VjcmV0:":                   "***",
		"Docker-RateLimit-Source: 192.0.2.1":                    "***",
		"X-RateLimit-User: 123456789":                           "***",
		"X-Acme-Quota: 500":                                     "500",
		"Sforce-Limit-Info: per-app-api-usage=1/2(appName=app)": "per-app-api-usage=1/2(appName=***",
		"X-RateLimit-Resource: a\x1b[2J\n":                      "a?[2J?",
	} {
		name, _, _ := strings.Cut(line, ":")
		assert.Equal(t, http.Header{http.CanonicalHeaderKey(name): {want}}, p.LimitHeaders(header(line)), line)
	}
}

func TestLimitHeadersCopiesNothingElse(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	assert.Nil(t, p.LimitHeaders(nil))
	assert.Nil(t, p.LimitHeaders(amongUsual(header("Set-Cookie: id=1 | X-GitHub-Request-Id: 1 | Age: 1"))))

	lines := []string{"3"}
	copied := p.LimitHeaders(http.Header{"retry-after": lines})
	lines[0] = "4"
	assert.Equal(t, "3", copied.Get("Retry-After"))
}

func TestLimitHeadersIsBounded(t *testing.T) {
	t.Parallel()
	h := header("Retry-After: 3")
	for i := range 200 {
		h.Add(fmt.Sprint("A-Limit-", i), "1")
		h.Add("X-RateLimit-Limit", strings.Repeat("1", 2000))
	}
	copied := newParser(t).LimitHeaders(h)
	assert.Len(t, copied, 64)
	assert.Equal(t, "3", copied.Get("Retry-After"), "known headers come first")
	assert.Len(t, copied.Values("X-RateLimit-Limit"), 8)
	assert.Len(t, copied.Get("X-RateLimit-Limit"), 512)
}
