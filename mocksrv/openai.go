package mocksrv

import (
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
		x.tightestOf(Requests), goDuration)
	x.setQuota(quotaFields{"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens"},
		x.tightestOf(Tokens), goDuration)
}

func refuseOpenAI(x *exchange) {
	ch := x.refusal
	message := `"Request too large for the limit on `
	if ch.retryAt != 0 {
		message = `"Rate limit reached for `
		x.setRetryAfter(delta)
		x.setInt("Retry-After-Ms", x.millisUntil(ch.retryAt))
	}
	x.write(`{"error":{"message":`, message, string(ch.Unit))
	x.writeInt(`: Limit `, ch.limit.size)
	x.writeInt(`, Requested `, ch.cost)
	x.answerJSON(http.StatusTooManyRequests, `.","type":"`, string(ch.Unit), `","param":null,"code":"rate_limit_exceeded"}}`)
}

func failOpenAI(x *exchange, status int, message string) {
	kind := `"invalid_request_error","code":null`
	if status == http.StatusTooManyRequests {
		kind = `"requests","code":"rate_limit_exceeded"`
	} else if status >= http.StatusInternalServerError {
		kind = `"server_error","code":null`
	}
	x.writeString(`{"error":{"message":`, message)
	x.answerJSON(status, `,"param":null,"type":`, kind, `}}`)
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

// writeOpenAIHead opens an answer's object, up to and with its model.
func (x *exchange) writeOpenAIHead(id, created string) {
	x.writeInt(id, x.serial)
	x.writeInt(created, int64(x.now/time.Second))
	x.writeString(`,"model":`, x.prompt.model)
}

// writeOpenAIUsage closes an answer's object.
func (x *exchange) writeOpenAIUsage(input, output string) {
	x.write(`,"usage":{`)
	x.writeInt(input, x.prompt.input)
	x.writeInt(output, x.prompt.output)
	x.writeInt(`,"total_tokens":`, x.prompt.input+x.prompt.output)
	x.write(`}}`)
}

func answerChat(x *exchange) {
	head := func() { x.writeOpenAIHead(`{"id":"chatcmpl-`, `","created":`) }
	usage := func() { x.writeOpenAIUsage(`"prompt_tokens":`, `,"completion_tokens":`) }
	if !x.prompt.stream {
		head()
		x.answerJSON(http.StatusOK, `,"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop",`+
			`"message":{"role":"assistant","content":"`+word+`"}}]`)
		usage()
		return
	}
	chunk := func(delta, finish, after string) {
		x.write("data: ")
		head()
		x.write(`,"object":"chat.completion.chunk","choices":[{"index":0,"delta":`, delta, `,"finish_reason":`, finish, `}]`, after)
	}
	chunk(`{"role":"assistant","content":""}`, "null", "}\n\n")
	x.answerEvents(x.wordCount(), func() { chunk(`{"content":"`+word+`"}`, "null", "}\n\n") })
	chunk(`{}`, `"stop"`, "")
	usage()
	x.write("\n\ndata: [DONE]\n\n")
}

func answerResponse(x *exchange) {
	const (
		item  = `{"id":"msg_1","type":"message","role":"assistant","status":`
		part  = `{"type":"output_text","annotations":[],"text":"`
		place = `,"item_id":"msg_1","output_index":0,"content_index":0`
	)
	head := func() { x.writeOpenAIHead(`{"id":"resp_`, `","object":"response","created_at":`) }
	whole := func(words int) {
		head()
		x.write(`,"status":"completed","output":[`+item+`"completed","content":[`+part, strings.Repeat(word, words), `"}]}]`)
		x.writeOpenAIUsage(`"input_tokens":`, `,"output_tokens":`)
	}
	if !x.prompt.stream {
		x.answerJSON(http.StatusOK)
		whole(1)
		return
	}
	x.beginEvent("response.created")
	x.write(`,"response":`)
	head()
	x.endEvent(`,"status":"in_progress","output":[]}`)
	x.event("response.output_item.added", `,"output_index":0,"item":`+item+`"in_progress","content":[]}`)
	x.event("response.content_part.added", place+`,"part":`+part+`"}`)
	x.answerEvents(x.wordCount(), func() { x.event("response.output_text.delta", place+`,"delta":"`+word+`"`) })
	x.beginEvent("response.completed")
	x.write(`,"response":`)
	whole(x.wordCount())
	x.endEvent("")
}

func answerEmbedding(x *exchange) {
	x.writeString(`{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0.6,0.8]}],"model":`, x.prompt.model)
	x.writeInt(`,"usage":{"prompt_tokens":`, x.prompt.input)
	x.writeInt(`,"total_tokens":`, x.prompt.input)
	x.answerJSON(http.StatusOK, `}}`)
}
