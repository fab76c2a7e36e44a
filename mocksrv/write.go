package mocksrv

import (
	"encoding/json"
	"net/http"
	"time"
)

const jsonType = "application/json"

// set sets a field of the answer. name is in canonical form.
func (x *exchange) set(name, value string) {
	x.values = append(x.values, value)
	n := len(x.values)
	x.header[name] = x.values[n-1 : n : n]
}

func (x *exchange) setInt(name string, value int64) { x.set(name, itoa(value)) }

// answerJSON makes the parts, joined, the answer's body.
func (x *exchange) answerJSON(status int, parts ...string) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	x.status, x.content = status, make([]byte, 0, size)
	for _, part := range parts {
		x.content = append(x.content, part...)
	}
	x.set("Content-Type", jsonType)
}

// quote returns s as a JSON string.
func quote(s string) string {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // cannot fail on a string
			return string(quoted)
		}
	}
	return `"` + s + `"`
}

// An httpDate is one second's Date field.
type httpDate struct {
	second int64
	text   string
}

func (s *Server) dateAt(now instant) string {
	second := int64(now / time.Second)
	date := s.date.Load()
	if date == nil || date.second != second {
		date = &httpDate{second, time.Unix(second, 0).UTC().Format(http.TimeFormat)}
		s.date.Store(date)
	}
	return date.text
}
