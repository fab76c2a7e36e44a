package transport

import (
	"encoding/json"
	"io"
	"net/http"
)

// modelSearchLimit bounds the look for a model. SDKs that sort their keys put it after the prompt.
const modelSearchLimit = 4 << 20

// modelOf returns the "model" of a JSON request body, or "". It reads a copy from GetBody, so a
// body without one names no model.
func modelOf(req *http.Request) string {
	if req.GetBody == nil || req.ContentLength > modelSearchLimit {
		return ""
	}
	body, err := req.GetBody()
	if err != nil {
		return ""
	}
	defer body.Close()
	var fields struct {
		Model string `json:"model"`
	}
	_ = json.NewDecoder(io.LimitReader(body, modelSearchLimit)).Decode(&fields)
	return fields.Model
}
