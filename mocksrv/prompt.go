package mocksrv

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// A prompt is a request body read as a call to a language model.
type prompt struct {
	model         string
	input, output int64
	stream        bool
	isObject      bool
}

const (
	defaultOutputTokens = 16
	// word is what a model says: once in a whole answer, and once in each event of a stream.
	word = "ok"
)

func readPrompt(body []byte, path string) prompt {
	if len(body) == 0 {
		return prompt{}
	}
	p := prompt{input: int64(len(body)+3) / 4}
	p.isObject = members(body, func(name, value []byte) {
		switch string(name) {
		case `"model"`:
			p.model = unquote(value)
		case `"stream"`:
			p.stream = string(value) == "true"
		case `"max_tokens"`, `"max_completion_tokens"`, `"max_output_tokens"`:
			n, _ := strconv.ParseInt(string(value), 10, 64) // null asks for the default
			p.output = max(p.output, n)
		}
	})
	p.output = min(cmp.Or(p.output, defaultOutputTokens), maxUnits)
	if strings.HasSuffix(path, "/embeddings") {
		p.output = 0
	}
	return p
}

// members visits the top level of a JSON object, and reports whether its brackets and quotes close.
// encoding/json would spend longer on a short prompt than the rest of the server does on the request.
func members(b []byte, visit func(name, value []byte)) bool {
	b = bytes.TrimSpace(b)
	if len(b) == 0 || b[0] != '{' {
		return false
	}
	var name []byte
	depth, start := 0, 1
	for i := 0; i < len(b); i++ {
		switch c := b[i]; c {
		case '"':
			i = closingQuote(b, i)
		case '{', '[':
			depth++
		case ':':
			if depth == 1 {
				name, start = bytes.TrimSpace(b[start:i]), i+1
			}
		case ',', '}', ']':
			if depth == 1 {
				visit(name, bytes.TrimSpace(b[start:i]))
				name, start = nil, i+1
			}
			if c != ',' {
				depth--
			}
			if depth == 0 {
				return c == '}' && i == len(b)-1
			}
		}
	}
	return false
}

// closingQuote returns where the string that opens at i ends, or len(b).
func closingQuote(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return len(b)
		}
		i += 1 + n
		escaped := false
		for j := i - 1; b[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// unquote returns the text of a JSON string, and "" for any other value.
func unquote(value []byte) string {
	if len(value) >= 2 && value[0] == '"' && bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	var s string
	_ = json.Unmarshal(value, &s)
	return s
}

func (x *exchange) answerPrompt(answer func(*exchange)) {
	if !x.prompt.isObject {
		x.server.dialect.fail(x, http.StatusBadRequest, "The request body is not a JSON object.")
		return
	}
	answer(x)
}

func (x *exchange) wordCount() int { return cmp.Or(x.server.cfg.Stream.Events, 4) }
