// Llm sends prompts of very different sizes to an API that counts tokens. Each call says what it
// costs, so it goes as soon as that many tokens are free, and no sooner.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/parse"
)

const maxAnswerTokens = 200

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	api, err := mocksrv.New(mocksrv.OpenAI())
	if err != nil {
		return err
	}
	client := &http.Client{Transport: headroom.NewTransport(api)}
	fmt.Println("the API holds 30,000 tokens, and regains 500 a second")

	// The first answer shows Headroom the quota. Until then it lets a few calls go, whatever they cost.
	start := time.Now()
	if err := complete(ctx, client, "Say hello.", start); err != nil {
		return err
	}
	// Together these cost a little more than is left, so the last to join the line waits for the rest.
	var group errgroup.Group
	for _, words := range []int{8000, 300, 6000, 40, 5000, 1200, 3300} {
		prompt := "Summarise: " + strings.Repeat("word ", words)
		group.Go(func() error { return complete(ctx, client, prompt, start) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Println("rejected by the API:", api.Stats().Rejected)
	return nil
}

func complete(ctx context.Context, client *http.Client, prompt string, start time.Time) error {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	body, err := json.Marshal(struct {
		Model     string    `json:"model"`
		Messages  []message `json:"messages"`
		MaxTokens int       `json:"max_completion_tokens"`
	}{"small", []message{{"user", prompt}}, maxAnswerTokens})
	if err != nil {
		return err
	}

	// An estimate will do, since each response corrects the count: about four bytes to a token, plus
	// the longest answer. WithCost does the same for every call of a client, such as an SDK's.
	tokens := float64(len(body))/4 + maxAnswerTokens
	ctx = headroom.ForCall(ctx, headroom.Cost(parse.Tokens, tokens))

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://llm.example.com/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	fmt.Printf("%.1fs  cost %5.0f tokens, %5s left\n", time.Since(start).Seconds(), tokens, resp.Header.Get("X-Ratelimit-Remaining-Tokens"))
	return nil
}
