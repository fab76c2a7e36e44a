package mocksrv

import (
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Discord returns a Config that behaves like Discord's API. Each token has the policy "route"
// (5 in 5 seconds) for each route and channel, guild or webhook, and the hidden "global" (50 a second).
func Discord() Config {
	return Config{Dialect: DiscordDialect, Policies: []Policy{
		{Name: "route", Quota: 5, Window: 5 * time.Second, Key: ByAPIKey | ByMethod, KeyFunc: func(r *http.Request) string {
			return string(appendDiscordRoute(make([]byte, 0, 128), r.URL.Path, true))
		}},
		{Name: "global", Quota: 50, Window: time.Second, Key: ByAPIKey, Hidden: true},
	}}
}

// appendDiscordRoute appends path without its ids, or with only that of its top-level resource.
func appendDiscordRoute(b []byte, path string, keepMajor bool) []byte {
	var previous, before string
	for segment := range strings.SplitSeq(path, "/") {
		major := previous == "channels" || previous == "guilds" || previous == "webhooks" || before == "webhooks"
		if major && keepMajor || !major && previous != "reactions" && !isNumber(segment) {
			b = append(b, segment...)
		}
		b = append(b, '/')
		previous, before = segment, previous
	}
	return b
}

func isNumber(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

func reportDiscord(x *exchange) {
	ch := x.tightest()
	if ch == nil || x.refusal != nil && x.refusal.Hidden {
		return
	}
	x.setTrio(ch, func(x *exchange, t instant) string { return decimalSeconds(x.round(t, time.Millisecond)) })
	x.set("X-Ratelimit-Reset-After", decimalSeconds(x.millisUntil(ch.resetAt)))
	bucket := append(make([]byte, 0, 128), ch.Name...)
	if ch.KeyFunc != nil || ch.Key&ByRoute != 0 {
		bucket = appendDiscordRoute(append(bucket, x.method...), x.path, false)
	}
	x.set("X-Ratelimit-Bucket", strconv.FormatUint(uint64(crc32.ChecksumIEEE(bucket)), 16))
}

func decimalSeconds(millis int64) string {
	b := strconv.AppendInt(make([]byte, 0, 24), millis/1000, 10)
	return string(append(b, '.', byte('0'+millis/100%10), byte('0'+millis/10%10), byte('0'+millis%10)))
}

func refuseDiscord(x *exchange) {
	ch, scope := x.refusal, "user"
	if ch.Hidden {
		scope = "global"
		x.set("X-Ratelimit-Global", "true")
	}
	x.set("X-Ratelimit-Scope", scope)
	x.setRetryAfter((*exchange).delta)
	x.answerJSON(http.StatusTooManyRequests, `{"message":"You are being rate limited.","retry_after":`,
		decimalSeconds(x.millisUntil(ch.retryAt)), `,"global":`, strconv.FormatBool(ch.Hidden), `}`)
}

func answerDiscord(x *exchange) {
	switch last := x.path[strings.LastIndexByte(x.path, '/')+1:]; {
	case x.method == http.MethodDelete:
		x.status = http.StatusNoContent
	case x.method == http.MethodGet && strings.HasSuffix(last, "s"):
		x.answerJSON(http.StatusOK, `[{"id":"1"}]`)
	default:
		x.answerJSON(http.StatusOK, `{"id":"`, itoa(int64(x.serial)), `"}`)
	}
}
