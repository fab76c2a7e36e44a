package mocksrv

import (
	"cmp"
	"net/http"
	"strings"
)

// Anthropic returns a Config that behaves like Anthropic's API. Each account has, for each model,
// the token buckets "requests" (50 a minute), "input-tokens" (30,000) and "output-tokens" (8,000).
// Tokens left are reported to the nearest thousand. It answers messages, streamed or whole.
func Anthropic() Config {
	return Config{Dialect: AnthropicDialect, Policies: []Policy{
		modelBucket(Requests, 50),
		modelBucket(InputTokens, 30_000),
		modelBucket(OutputTokens, 8000),
	}}
}

func reportAnthropic(x *exchange) {
	const p = "Anthropic-Ratelimit-"
	x.setQuota(quotaFields{p + "Requests-Limit", p + "Requests-Remaining", p + "Requests-Reset"}, x.tightestOf(Requests), rfc3339)
	input, output, both := inThousands(x.tightestOf(InputTokens)), inThousands(x.tightestOf(OutputTokens)), inThousands(x.tightestOf(Tokens))
	if both == nil && input != nil && output != nil {
		both = &charge{
			limit:     limit{size: input.limit.size + output.limit.size},
			remaining: input.remaining + output.remaining,
			resetAt:   max(input.resetAt, output.resetAt),
		}
	}
	x.setQuota(quotaFields{p + "Input-Tokens-Limit", p + "Input-Tokens-Remaining", p + "Input-Tokens-Reset"}, input, rfc3339)
	x.setQuota(quotaFields{p + "Output-Tokens-Limit", p + "Output-Tokens-Remaining", p + "Output-Tokens-Reset"}, output, rfc3339)
	x.setQuota(quotaFields{p + "Tokens-Limit", p + "Tokens-Remaining", p + "Tokens-Reset"}, both, rfc3339)
}

// inThousands rounds what ch reports, unless the whole quota would be lost in the rounding.
func inThousands(ch *charge) *charge {
	if ch != nil && ch.limit.size >= 1000 {
		ch.remaining = min((ch.remaining+500)/1000*1000, ch.limit.size)
	}
	return ch
}

func failAnthropic(x *exchange, status int, message string) {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusUnauthorized:
		kind = "authentication_error"
	case status == http.StatusForbidden:
		kind = "permission_error"
	case status == http.StatusNotFound:
		kind = "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		kind = "request_too_large"
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status == 529:
		kind, message = "overloaded_error", cmp.Or(message, "Overloaded")
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	}
	x.writeString(`{"type":"error","error":{"message":`, message)
	x.answerJSON(status, `,"type":"`, kind, `"}}`)
}

func answerAnthropic(x *exchange) {
	if !strings.HasSuffix(x.path, "/messages") {
		x.answerJSON(http.StatusOK, `{"data":[],"has_more":false}`)
		return
	}
	x.answerPrompt(answerMessage)
}

func answerMessage(x *exchange) {
	head := func(before string, output int64) {
		x.write(before)
		x.writeInt(`{"id":"msg_`, x.serial)
		x.writeString(`","type":"message","role":"assistant","model":`, x.prompt.model)
		x.writeInt(`,"stop_sequence":null,"usage":{"input_tokens":`, x.prompt.input)
		x.writeInt(`,"output_tokens":`, output)
	}
	if !x.prompt.stream {
		head("", x.prompt.output)
		x.answerJSON(http.StatusOK, `},"stop_reason":"end_turn","content":[{"type":"text","text":"`+word+`"}]}`)
		return
	}
	x.beginEvent("message_start")
	head(`,"message":`, 1)
	x.endEvent(`},"stop_reason":null,"content":[]}`)
	x.event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	x.answerEvents(x.wordCount(), func() {
		x.event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"`+word+`"}`)
	})
	x.event("content_block_stop", `,"index":0`)
	x.beginEvent("message_delta")
	x.writeInt(`,"delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":`, x.prompt.output)
	x.endEvent(`}`)
	x.event("message_stop", "")
}
