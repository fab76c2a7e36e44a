package mocksrv

import (
	"net/http"
)

// A Dialect is how a server reports its limits. Dialects with room for one policy report the one
// with the least left. All but [NoHeaders] and [GitHubDialect] send Retry-After with every refusal
// that waiting can cure.
type Dialect string

// The generic dialects. The drafts are those of the IETF's "RateLimit header fields for HTTP".
const (
	// Draft03 is RateLimit-Limit, -Remaining and -Reset, with the policies inside the first.
	Draft03 Dialect = "draft-03"
	// Draft06 is the same three, with RateLimit-Policy.
	Draft06 Dialect = "draft-06"
	// Draft07 is "RateLimit: limit=, remaining=, reset=", with RateLimit-Policy.
	Draft07 Dialect = "draft-07"
	// Draft08, which is also drafts 09 and 10, names each policy: `RateLimit: "name";r=;t=`.
	Draft08 Dialect = "draft-08"
	// Draft11 is written as Draft08 is, but t is a time in which to spend at most r.
	Draft11 Dialect = "draft-11"
	// Draft12 is `RateLimit: "name";a=;w=;c=`, with RateLimit-Partition.
	Draft12 Dialect = "draft-12"

	// XRateLimit is X-RateLimit-Limit, -Remaining and -Reset, the last in Unix seconds.
	XRateLimit Dialect = "x-ratelimit"
	// XRateLimitDelta gives the reset in seconds from now.
	XRateLimitDelta Dialect = "x-ratelimit-delta"
	// XRateLimitMillis gives the reset in Unix milliseconds.
	XRateLimitMillis Dialect = "x-ratelimit-millis"
	// XRateLimitISO gives the reset in RFC 3339 form.
	XRateLimitISO Dialect = "x-ratelimit-iso"
	// XRateLimitDate gives the reset, and Retry-After, as an HTTP date.
	XRateLimitDate Dialect = "x-ratelimit-date"

	// RetryAfterOnly says nothing until it refuses.
	RetryAfterOnly Dialect = "retry-after"
	// NoHeaders says nothing even then.
	NoHeaders Dialect = "none"
)

// The vendors' dialects, which also shape the bodies of answers and errors.
// The presets, such as [GitHub], pair them with the vendor's policies.
const (
	GitHubDialect    Dialect = "github"
	OpenAIDialect    Dialect = "openai"
	AnthropicDialect Dialect = "anthropic"
	DiscordDialect   Dialect = "discord"
	ShopifyDialect   Dialect = "shopify"
)

// A dialect writes the parts of an answer. findDialect fills in the generic way for a part left out.
type dialect struct {
	name      Dialect
	readsBody bool // requests are prompts

	report       func(*exchange) // the limit headers of every answer
	partitionKey func(*charge, *call) string
	answer       func(*exchange)
	refuse       func(*exchange)
	fail         func(x *exchange, status int, message string)
}

func dialects() []dialect {
	return []dialect{
		{name: Draft03, report: reportDraft03},
		{name: Draft06, report: reportDraft06},
		{name: Draft07, report: reportDraft07},
		{name: Draft08, report: reportDraft08, partitionKey: opaquePartitionKey},
		{name: Draft11, report: reportDraft08, partitionKey: opaquePartitionKey},
		{name: Draft12, report: reportDraft12, partitionKey: draft12PartitionKey},
		{name: XRateLimit, report: reportTrio(epoch)},
		{name: XRateLimitDelta, report: reportTrio(delta)},
		{name: XRateLimitMillis, report: reportTrio(epochMillis)},
		{name: XRateLimitISO, report: reportTrio(rfc3339)},
		{name: XRateLimitDate, report: reportTrio(imfDate), refuse: refuseWith(imfDate)},
		{name: RetryAfterOnly},
		{name: NoHeaders, refuse: refuseWith(nil)},
		{name: GitHubDialect, report: reportGitHub, answer: answerGitHub, refuse: refuseGitHub, fail: failGitHub},
		{name: OpenAIDialect, readsBody: true, report: reportOpenAI, answer: answerOpenAI, refuse: refuseOpenAI, fail: failOpenAI},
		{name: AnthropicDialect, readsBody: true, report: reportAnthropic, answer: answerAnthropic, fail: failAnthropic},
		{name: DiscordDialect, report: reportDiscord, answer: answerDiscord, refuse: refuseDiscord, fail: failWith(`{"message":`, `,"code":0}`)},
		{name: ShopifyDialect, report: reportShopify, answer: answerShopify, refuse: refuseShopify, fail: failWith(`{"errors":`, `}`)},
	}
}

// Dialects lists every dialect.
func Dialects() []Dialect {
	var names []Dialect
	for _, d := range dialects() {
		names = append(names, d.name)
	}
	return names
}

func findDialect(name Dialect) *dialect {
	var d dialect
	for _, d = range dialects() {
		if d.name == name {
			break
		}
	}
	if d.report == nil {
		d.report = func(*exchange) {}
	}
	if d.answer == nil {
		d.answer = answerOK
	}
	if d.refuse == nil {
		d.refuse = refuseWith(delta)
	}
	if d.fail == nil {
		d.fail = failWith(`{"error":`, `}`)
	}
	return &d
}

func reportTrio(reset timeFormat) func(*exchange) {
	return func(x *exchange) { x.setTrio(x.tightest(), reset) }
}

func (x *exchange) setTrio(ch *charge, reset timeFormat) {
	x.setQuota(quotaFields{"X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"}, ch, reset)
}

// quotaFields names the three fields that report one quota.
type quotaFields struct{ limit, remaining, reset string }

func (x *exchange) setQuota(f quotaFields, ch *charge, reset timeFormat) {
	if ch != nil {
		x.setInt(f.limit, ch.limit.size)
		x.setInt(f.remaining, ch.remaining)
		x.setTime(f.reset, reset, ch.resetAt)
	}
}

func answerOK(x *exchange) {
	if n := x.server.cfg.Stream.Events; n > 0 {
		x.answerEvents(n, func() { x.write("data: {\"ok\":true}\n\n") })
		return
	}
	x.answerJSON(http.StatusOK, `{"ok":true}`)
}

func refuseWith(retryAfter timeFormat) func(*exchange) {
	return func(x *exchange) {
		message := "rate limit exceeded"
		if x.refusal.retryAt == 0 {
			message = "the request costs more than the whole quota"
		}
		if retryAfter != nil {
			x.setRetryAfter(retryAfter)
		}
		x.server.dialect.fail(x, http.StatusTooManyRequests, message)
	}
}

// setRetryAfter says when the refused request will fit, if it ever will.
func (x *exchange) setRetryAfter(format timeFormat) {
	if x.refusal.retryAt != 0 {
		x.setTime("Retry-After", format, x.refusal.retryAt)
	}
}

func failWith(before, after string) func(*exchange, int, string) {
	return func(x *exchange, status int, message string) {
		x.writeString(before, message)
		x.answerJSON(status, after)
	}
}
