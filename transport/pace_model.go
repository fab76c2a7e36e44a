package transport

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

// modelSearchLimit bounds the look for a model. SDKs that sort their keys put it after the prompt.
const modelSearchLimit = 4 << 20

// A modelFinder finds the model that a request names. It is safe for concurrent use.
type modelFinder struct{ buffers sync.Pool }

// find returns the "model" of a JSON request body, or "". It reads a copy from GetBody, so a body
// without one names no model.
func (m *modelFinder) find(req *http.Request) string {
	if req.GetBody == nil || req.ContentLength > modelSearchLimit {
		return ""
	}
	body, err := req.GetBody()
	if err != nil {
		return ""
	}
	defer body.Close()
	buffer, _ := m.buffers.Get().(*bytes.Buffer)
	if buffer == nil {
		buffer = new(bytes.Buffer)
	}
	defer m.buffers.Put(buffer)
	buffer.Reset()
	_, _ = buffer.ReadFrom(io.LimitReader(body, modelSearchLimit))
	return modelIn(buffer.Bytes())
}

// modelIn decodes as little as it can, since decoding a prompt costs a hundred times as much as
// searching it. Quotes inside JSON strings are escaped, so the bare key cannot be part of one.
func modelIn(text []byte) string {
	key := []byte(`"model"`)
	_, rest, found := bytes.Cut(text, key)
	if !found || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return ""
	}
	if value, isKey := bytes.CutPrefix(bytes.TrimSpace(rest), []byte(":")); isKey && !bytes.Contains(rest, key) {
		var model string
		_ = json.NewDecoder(bytes.NewReader(value)).Decode(&model)
		return model
	}
	var top struct {
		Model string `json:"model"`
	}
	_ = json.Unmarshal(text, &top)
	return top.Model
}
