package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestModelIn(t *testing.T) {
	for body, want := range map[string]string{
		`{"model":"a","messages":[]}`:                              "a",
		" {\r\n \"input\": \"x\",\r\n \"model\" : \"a\\u002d1\" }": "a-1",
		`{"input":"say \"model\":\"b\"","model":"a"}`:              "a",
		`{"tools":[{"model":"b"}],"model":"a"}`:                    "a",
		`{"messages":[{"role":"model"}],"model":"a"}`:              "a",
		`{"messages":[{"role":"model"}]}`:                          "",
		`{"model":7}`:                                              "",
		`{"model":"a`:                                              "",
		`name="model": "a"`:                                        "",
		``:                                                         "",
	} {
		assert.Equal(t, want, modelIn([]byte(body)), body)
	}
}
