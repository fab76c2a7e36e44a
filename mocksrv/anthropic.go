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
	x.setQuota(quotaFields{p + "Requests-Limit", p + "Requests-Remaining", p + "Requests-Reset"}, x.tightestOf(Requests), (*exchange).rfc3339)
	input, output, both := inThousands(x.tightestOf(InputTokens)), inThousands(x.tightestOf(OutputTokens)), inThousands(x.tightestOf(Tokens))
	if both == nil && input != nil && output != nil {
		both = &charge{
			limit:     limit{size: input.limit.size + output.limit.size},
			remaining: input.remaining + output.remaining,
			resetAt:   max(input.resetAt, output.resetAt),
		}
	}
	x.setQuota(quotaFields{p + "Input-Tokens-Limit", p + "Input-Tokens-Remaining", p + "Input-Tokens-Reset"}, input, (*exchange).rfc3339)
	x.setQuota(quotaFields{p + "Output-Tokens-Limit", p + "Output-Tokens-Remaining", p + "Output-Tokens-Reset"}, output, (*exchange).rfc3339)
	x.setQuota(quotaFields{p + "Tokens-Limit", p + "Tokens-Remaining", p + "Tokens-Reset"}, both, (*exchange).rfc3339)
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
	x.answerJSON(status, `{"type":"error","error":{"type":"`, kind, `","message":`, quote(message), `}}`)
}

func answerAnthropic(x *exchange) {
	if !strings.HasSuffix(x.path, "/messages") {
		x.answerJSON(http.StatusOK, `{"data":[],"has_more":false}`)
		return
	}
	x.answerPrompt(answerMessage)
}

func answerMessage(x *exchange, c completion) {
	head := `{"id":"msg_` + c.serial + `","type":"message","role":"assistant","model":` + c.model +
		`,"stop_sequence":null,"usage":{"input_tokens":` + c.input + `,"output_tokens":`
	if !x.prompt.stream {
		x.answerJSON(http.StatusOK, head, c.output, `},"stop_reason":"end_turn","content":[{"type":"text","text":"`+word+`"}]}`)
		return
	}
	x.answerEvents(events{
		opening: typedEvent("message_start", `,"message":`+head+`1},"stop_reason":null,"content":[]}`) +
			typedEvent("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		each: typedEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"`+word+`"}`),
		closing: typedEvent("content_block_stop", `,"index":0`) +
			typedEvent("message_delta", `,"delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":`+c.output+`}`) +
			typedEvent("message_stop", ""),
		count: x.wordCount(),
	})
}
