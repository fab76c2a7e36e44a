package mocksrv

import (
	"net/http"
	"path"
	"strings"
	"time"
)

// Shopify returns a Config that behaves like Shopify's REST Admin API. Each pair of store (host)
// and access token has the policy "calls": a bucket of 40 that drains in 20 seconds, or of 400 for
// an account of the tier "plus".
func Shopify() Config {
	return Config{Dialect: ShopifyDialect, Policies: []Policy{{
		// Shopify calls it a leaky bucket, but it queues nothing.
		Name: "calls", Algorithm: TokenBucket, Quota: 40, Window: 20 * time.Second,
		Key: ByHost | ByAPIKey, Tiers: map[string]int{"plus": 400},
	}}}
}

func reportShopify(x *exchange) {
	if ch := x.tightest(); ch != nil {
		used := appendInt(x.values, ch.limit.size-ch.remaining)
		x.endField("X-Shopify-Shop-Api-Call-Limit", appendParam(used, "/", ch.limit.size))
	}
}

func refuseShopify(x *exchange) {
	x.setRetryAfter(func(x *exchange, b []byte, t instant) []byte { return append(delta(x, b, t), ".0"...) })
	x.server.dialect.fail(x, http.StatusTooManyRequests, "Exceeded the call limit for this API client.")
}

// answerShopify wraps the answer in the resource's name: plural for a list, singular for one.
func answerShopify(x *exchange) {
	dir, name := path.Split(strings.TrimSuffix(x.path, ".json"))
	one := x.method == http.MethodPost || !strings.HasSuffix(name, "s")
	if isNumber(name) {
		name = path.Base(dir)
	}
	status := http.StatusOK
	if x.method == http.MethodPost {
		status = http.StatusCreated
	}
	switch {
	case x.method == http.MethodDelete:
		x.answerJSON(status, `{}`)
	case name == "count":
		x.answerJSON(status, `{"count":1}`)
	case one:
		x.writeString(`{`, strings.TrimSuffix(name, "s"))
		x.answerJSON(status, `:{"id":1}}`)
	default:
		x.writeString(`{`, name)
		x.answerJSON(status, `:[{"id":1}]}`)
	}
}
