package sdks_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/bench/sdks"
	"github.com/headroom/headroom/mocksrv"
)

func newChat(server *mocksrv.Server) *openai.ChatCompletionService {
	client := sdks.OpenAI(server, "key", option.WithBaseURL("https://api.test/v1"))
	return &client.Chat.Completions
}

// question costs about 100 tokens for each i%10, and at least its 256 of max_tokens: 535 on average.
func question(model string, i int) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model:               model,
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(strings.Repeat("why ", 20+i%10*100))},
		MaxCompletionTokens: openai.Int(256),
	}
}

// tokenBound is 107,000 tokens, from a bucket of 30,000 that refills in a minute.
var tokenBound = bar{calls: 200, rejections: 2, floor: 150 * time.Second, within: 173 * time.Second}

func TestOpenAIWhole(t *testing.T) {
	for name, tt := range map[string]struct {
		models []string
		bar    bar
	}{
		"one model":  {[]string{"large"}, tokenBound},
		"two models": {[]string{"large", "small"}, bar{calls: 400, rejections: 4, floor: tokenBound.floor, within: tokenBound.within}},
	} {
		t.Run(name, func(t *testing.T) {
			against(t, mocksrv.OpenAI(), func(t *testing.T, server *mocksrv.Server) {
				chat := newChat(server)
				tt.bar.clear(t, server, func(ctx context.Context, i int) error {
					model := tt.models[i%len(tt.models)]
					answer, err := chat.New(ctx, question(model, i/len(tt.models)))
					if err == nil {
						assert.Equal(t, model, answer.Model)
					}
					return err
				})
			})
		})
	}
}

func TestOpenAIStreamed(t *testing.T) {
	cfg := mocksrv.OpenAI()
	cfg.Stream = mocksrv.Stream{Events: 20, Interval: 100 * time.Millisecond}
	against(t, cfg, func(t *testing.T, server *mocksrv.Server) {
		chat := newChat(server)
		tokenBound.clear(t, server, func(ctx context.Context, i int) error {
			stream := chat.NewStreaming(ctx, question("large", i))
			defer func() { assert.NoError(t, stream.Close()) }()
			var arrivals []time.Time
			for stream.Next() {
				if choices := stream.Current().Choices; len(choices) > 0 && choices[0].Delta.Content != "" {
					arrivals = append(arrivals, time.Now())
				}
			}
			if assert.Len(t, arrivals, 20) {
				assert.GreaterOrEqual(t, arrivals[19].Sub(arrivals[0]), 1900*time.Millisecond, "the stream was buffered")
			}
			return stream.Err()
		})
	})
}

// The prompts are all short, so only max_tokens tells a call that costs 8,000 from one that costs 100.
func TestOpenAIChargesMaxTokens(t *testing.T) {
	against(t, mocksrv.OpenAI(), func(t *testing.T, server *mocksrv.Server) {
		chat := newChat(server)
		bar{calls: 200, rejections: 2, floor: 290 * time.Second, within: 330 * time.Second}.clear(t, server, func(ctx context.Context, i int) error {
			params := question("large", 0)
			params.MaxCompletionTokens = openai.Int(100)
			if i%10 == 9 {
				params.MaxCompletionTokens = openai.Int(8000)
			}
			_, err := chat.New(ctx, params)
			return err
		})
	})
}

func TestOpenAIBurst(t *testing.T) {
	against(t, failing(mocksrv.OpenAI()), func(t *testing.T, server *mocksrv.Server) {
		chat := newChat(server)
		bar{calls: burst, workers: burst, rejections: 40, floor: 34 * time.Minute, within: 39 * time.Minute}.clear(t, server, func(ctx context.Context, i int) error {
			_, err := chat.New(ctx, question("large", i))
			return err
		})
	})
}

func TestOpenAIRetriesAreHeadroomsAlone(t *testing.T) {
	cfg := mocksrv.OpenAI()
	cfg.Faults = []mocksrv.Fault{{Rate: 1, Reply: mocksrv.Reply{Status: http.StatusInternalServerError}}}
	against(t, cfg, func(t *testing.T, server *mocksrv.Server) {
		_, err := newChat(server).New(t.Context(), question("large", 0))
		require.ErrorAs(t, err, new(*openai.Error))
		assert.Equal(t, 5, server.Stats().Requests)
	})
}
