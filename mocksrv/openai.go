package mocksrv

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

// OpenAI returns a Config that behaves like OpenAI's API. Each account has, for each model, the
// token buckets "requests" (500 a minute) and "tokens" (30,000 a minute). It answers chat
// completions and responses, streamed or whole, and embeddings.
func OpenAI() Config {
	return Config{Dialect: OpenAIDialect, Policies: []Policy{
		modelBucket(Requests, 500),
		modelBucket(Tokens, 30_000),
	}}
}

func modelBucket(unit Unit, perMinute int) Policy {
	return Policy{Name: string(unit), Algorithm: TokenBucket, Unit: unit, Quota: perMinute, Window: time.Minute, Key: ByAccount | ByModel}
}

func reportOpenAI(x *exchange) {
	x.setQuota(quotaFields{"X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"},
		x.tightestOf(Requests), (*exchange).goDuration)
	x.setQuota(quotaFields{"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens"},
		x.tightestOf(Tokens), (*exchange).goDuration)
}

func (x *exchange) goDuration(t instant) string {
	return (time.Duration(x.millisUntil(t)) * time.Millisecond).String()
}

func refuseOpenAI(x *exchange) {
	ch := x.refusal
	message := `"Request too large for the limit on `
	if ch.retryAt != 0 {
		message = `"Rate limit reached for `
		x.setRetryAfter((*exchange).delta)
		x.setInt("Retry-After-Ms", x.millisUntil(ch.retryAt))
	}
	x.answerJSON(http.StatusTooManyRequests, `{"error":{"message":`, message, string(ch.Unit),
		`: Limit `, itoa(ch.limit.size), `, Requested `, itoa(ch.cost),
		`.","type":"`, string(ch.Unit), `","param":null,"code":"rate_limit_exceeded"}}`)
}

func failOpenAI(x *exchange, status int, message string) {
	kind := `"invalid_request_error","code":null`
	if status == http.StatusTooManyRequests {
		kind = `"requests","code":"rate_limit_exceeded"`
	} else if status >= http.StatusInternalServerError {
		kind = `"server_error","code":null`
	}
	x.answerJSON(status, `{"error":{"message":`, quote(message), `,"param":null,"type":`, kind, `}}`)
}

func answerOpenAI(x *exchange) {
	switch {
	case strings.HasSuffix(x.path, "/completions"):
		x.answerPrompt(answerChat)
	case strings.HasSuffix(x.path, "/responses"):
		x.answerPrompt(answerResponse)
	case strings.HasSuffix(x.path, "/embeddings"):
		x.answerPrompt(answerEmbedding)
	default:
		x.answerJSON(http.StatusOK, `{"object":"list","data":[]}`)
	}
}

// A completion is the parts of a model's answer, each as JSON text.
type completion struct{ serial, model, created, input, output, total string }

// word is what a model says: once in a whole answer, and once in each event of a stream.
const word = "ok"

func (x *exchange) answerPrompt(answer func(*exchange, completion)) {
	p := x.prompt
	if p.malformed {
		x.server.dialect.fail(x, http.StatusBadRequest, "The request body is not a valid JSON object.")
		return
	}
	answer(x, completion{
		serial: itoa(int64(x.serial)), model: quote(p.model), created: itoa(int64(x.now / time.Second)),
		input: itoa(p.input), output: itoa(p.output), total: itoa(p.input + p.output),
	})
}

func (x *exchange) wordCount() int { return cmp.Or(x.server.cfg.Stream.Events, 4) }

func answerChat(x *exchange, c completion) {
	usage := `"usage":{"prompt_tokens":` + c.input + `,"completion_tokens":` + c.output + `,"total_tokens":` + c.total + `}}`
	head := `{"id":"chatcmpl-` + c.serial + `","created":` + c.created + `,"model":` + c.model
	if !x.prompt.stream {
		x.answerJSON(http.StatusOK, head, `,"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop",`+
			`"message":{"role":"assistant","content":"`+word+`"}}],`, usage)
		return
	}
	chunk := "data: " + head + `,"object":"chat.completion.chunk","choices":[{"index":0,"delta":`
	x.answerEvents(events{
		opening: chunk + `{"role":"assistant","content":""},"finish_reason":null}]}` + "\n\n",
		each:    chunk + `{"content":"` + word + `"},"finish_reason":null}]}` + "\n\n",
		closing: chunk + `{},"finish_reason":"stop"}],` + usage + "\n\ndata: [DONE]\n\n",
		count:   x.wordCount(),
	})
}

func answerResponse(x *exchange, c completion) {
	head := `{"id":"resp_` + c.serial + `","object":"response","created_at":` + c.created + `,"model":` + c.model
	whole := func(text string) string {
		return head + `,"status":"completed","output":[{"id":"msg_1","type":"message","role":"assistant","status":"completed",` +
			`"content":[{"type":"output_text","annotations":[],"text":"` + text + `"}]}],` +
			`"usage":{"input_tokens":` + c.input + `,"output_tokens":` + c.output + `,"total_tokens":` + c.total + `}}`
	}
	if !x.prompt.stream {
		x.answerJSON(http.StatusOK, whole(word))
		return
	}
	const place = `,"item_id":"msg_1","output_index":0,"content_index":0`
	x.answerEvents(events{
		opening: typedEvent("response.created", `,"response":`+head+`,"status":"in_progress","output":[]}`) +
			typedEvent("response.output_item.added", `,"output_index":0,"item":{"id":"msg_1","type":"message","role":"assistant","status":"in_progress","content":[]}`) +
			typedEvent("response.content_part.added", place+`,"part":{"type":"output_text","annotations":[],"text":""}`),
		each:    typedEvent("response.output_text.delta", place+`,"delta":"`+word+`"`),
		closing: typedEvent("response.completed", `,"response":`+whole(strings.Repeat(word, x.wordCount()))),
		count:   x.wordCount(),
	})
}

func answerEmbedding(x *exchange, c completion) {
	x.answerJSON(http.StatusOK, `{"object":"list","model":`, c.model, `,"data":[{"object":"embedding","index":0,"embedding":[0.6,0.8]}],`+
		`"usage":{"prompt_tokens":`, c.input, `,"total_tokens":`, c.total, `}}`)
}

// typedEvent returns an event whose data repeats its type, followed by more fields.
func typedEvent(kind, fields string) string {
	return "event: " + kind + "\ndata: {\"type\":\"" + kind + `"` + fields + "}\n\n"
}
