package headroom_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/transport"
)

func TestInvalidOptionIsRefusedByName(t *testing.T) {
	for _, c := range []struct {
		name string
		opt  headroom.Option
	}{
		{"WithMaxAttempts", headroom.WithMaxAttempts(0)},
		{"WithMaxElapsed", headroom.WithMaxElapsed(0)},
		{"WithMaxWait", headroom.WithMaxWait(-1)},
		{"WithAttemptTimeout", headroom.WithAttemptTimeout(-1)},
		{"WithBackoff", headroom.WithBackoff(nil)},
		{"WithClassifier", headroom.WithClassifier(nil)},
		{"WithDialects", headroom.WithDialects(parse.Dialect{})},
		{"WithIdempotencyKeys", headroom.WithIdempotencyKeys()},
		{"WithIdempotencyKeys", headroom.WithIdempotencyKeys("")},
		{"WithIdempotencyKeys", headroom.WithIdempotencyKeys("https://api.test")},
		{"WithIdempotencyKeys", headroom.WithIdempotencyKeys("api.test/v1")},
		{"WithIdempotencyKeys", headroom.WithIdempotencyKeys("*.api.test")},
		{"Option", nil},
	} {
		assert.Contains(t, panicOf(func() { headroom.NewClient(c.opt) }), "headroom: "+c.name+": ")
		assert.Contains(t, panicOf(func() { transport.Retry(c.opt) }), c.name)
		assert.Contains(t, panicOf(func() { transport.Pace(c.opt) }), c.name)
	}
	for name, opt := range map[string]headroom.CallOption{
		"MaxAttempts": headroom.MaxAttempts(0), "MaxWait": headroom.MaxWait(-1), "AttemptTimeout": headroom.AttemptTimeout(-1), "ForCall": nil,
	} {
		assert.Contains(t, panicOf(func() { headroom.ForCall(t.Context(), opt) }), "headroom: "+name+": ")
	}
	assert.Contains(t, panicOf(func() { transport.Chain(nil, nil) }), "Chain")
}

func panicOf(f func()) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	f()
	return ""
}
