package retry_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/headroom/headroom/retry"
)

func ExampleEqualJitter() {
	backoff := retry.EqualJitter(time.Second, time.Minute)
	delay := backoff(retry.Attempt{Number: 3})
	fmt.Println(2*time.Second <= delay && delay <= 4*time.Second)
	// Output: true
}

func ExampleClassify() {
	for _, text := range []string{"slow down", `{"error":{"code":"insufficient_quota"}}`} {
		resp := &http.Response{StatusCode: http.StatusTooManyRequests, Body: io.NopCloser(strings.NewReader(text))}
		fmt.Println(retry.Classify(retry.Attempt{Response: resp}))
	}
	// Output:
	// throttled
	// permanent
}
