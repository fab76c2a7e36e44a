package parse_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExplainNamesEachIgnoredHeader(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	for line, want := range map[string]string{
		"Retry-After: 5":                           "means nothing on a success",
		"X-RateLimit-Limit: lots":                  "not a count",
		"X-RateLimit-Limit: -1":                    "stands for no limit",
		"X-RateLimit-Reset: soon":                  "not a wait or a time",
		`RateLimit: "open`:                         "not a valid Structured Field",
		"RateLimit: a;t=3":                         "no valid count left",
		"RateLimit-Policy: a;q=1;w=0":              "no valid quota, window or unit",
		"Beta-RateLimit: a;r=0":                    "not enforced",
		"Anthropic-Priority-Input-Tokens-Reset: 1": "fall back",
		"X-RateLimit-Limit-Ocr-Pages-Minute: 5":    "no known unit or window",
		"X-MBX-Used-Weight-1M: 840":                "no usable quota",
		"X-App-Rate-Limit-Count: 4:1":              "no usable quota",
		"X-Shopify-Shop-Api-Call-Limit: 29/":       "used/quota",
		"X-Acme-Quota: 5":                          "no dialect knows it",
		"X-RateLimit-Remaining: 1 | Age: 5":        "from a cache",
		"X-RateLimit-Type: Daily":                  "only beside other headers",
	} {
		_, ignored := p.Explain(200, header(line), now)
		if assert.Len(t, ignored, 1, line) {
			assert.Contains(t, ignored[0].Reason, want, line)
			assert.Contains(t, header(line), ignored[0].Header, line)
		}
	}
}

func TestExplainLeavesOtherHeadersAlone(t *testing.T) {
	t.Parallel()
	_, ignored := newParser(t).Explain(200, amongUsual(header(
		"X-RateLimit-Limit: 5 | X-RateLimit-Resource: core | X-GitHub-Request-Id: 1 | Access-Control-Expose-Headers: Retry-After")), now)
	assert.Empty(t, ignored)
}
