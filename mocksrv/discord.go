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
	x.setTrio(ch, decimalEpoch)
	x.setTime("X-Ratelimit-Reset-After", decimalDelta, ch.resetAt)
	bucket := append(x.values, ch.Name...) //nolint:gocritic // Borrows the spare room, until the checksum replaces it.
	if ch.KeyFunc != nil || ch.Key&ByRoute != 0 {
		bucket = appendDiscordRoute(append(bucket, x.method...), x.path, false)
	}
	sum := crc32.ChecksumIEEE(bucket[len(x.values):])
	x.endField("X-Ratelimit-Bucket", strconv.AppendUint(x.values, uint64(sum), 16))
}

func refuseDiscord(x *exchange) {
	ch, scope := x.refusal, "user"
	if ch.Hidden {
		scope = "global"
		x.set("X-Ratelimit-Global", "true")
	}
	x.set("X-Ratelimit-Scope", scope)
	x.setRetryAfter(delta)
	x.write(`{"message":"You are being rate limited.","retry_after":`)
	x.content = decimalDelta(x, x.content, ch.retryAt)
	x.answerJSON(http.StatusTooManyRequests, `,"global":`, strconv.FormatBool(ch.Hidden), `}`)
}

func answerDiscord(x *exchange) {
	switch last := x.path[strings.LastIndexByte(x.path, '/')+1:]; {
	case x.method == http.MethodDelete:
		x.status = http.StatusNoContent
	case x.method == http.MethodGet && strings.HasSuffix(last, "s"):
		x.answerJSON(http.StatusOK, `[{"id":"1"}]`)
	default:
		x.writeInt(`{"id":"`, x.serial)
		x.answerJSON(http.StatusOK, `"}`)
	}
}
