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
	// Members are read one by one, so that a model at the front saves reading the prompt.
	members := json.NewDecoder(io.LimitReader(body, modelSearchLimit))
	if open, _ := members.Token(); open != json.Delim('{') {
		return ""
	}
	for members.More() {
		if key, _ := members.Token(); key == "model" {
			var model string
			_ = members.Decode(&model)
			return model
		}
		if members.Decode(new(skipped)) != nil {
			break
		}
	}
	return ""
}

// skipped takes any JSON value without keeping a copy.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
