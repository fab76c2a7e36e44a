package hooks_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/retry"
)

// getFlaky makes one call to an API that fails once.
func getFlaky(ctx context.Context, opts ...headroom.Option) {
	api, err := mocksrv.New(mocksrv.Script(http.StatusBadGateway))
	if err != nil {
		log.Fatal(err)
	}
	opts = append(opts, headroom.WithBackoff(func(retry.Attempt) time.Duration { return time.Millisecond }))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.example.com/orders", nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := headroom.NewTransport(api, opts...).RoundTrip(req)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
}

func ExampleLog() {
	logger := textLogger(os.Stdout, slog.LevelInfo)
	getFlaky(hooks.NameCall(context.Background(), "list-orders"), headroom.WithHooks(hooks.Log(logger)))
	// Output:
	// level=INFO msg="headroom: retrying" call=list-orders method=GET host=api.example.com attempt=1 status=502 delay=1ms
}

func ExampleNewContext() {
	getFlaky(hooks.NewContext(context.Background(), hooks.Hooks{
		OnAttempt: func(_ context.Context, e hooks.Attempt) { fmt.Println("attempt", e.Attempt, "got", e.Status) },
		OnDone:    func(_ context.Context, e hooks.Done) { fmt.Println(e.Reason) },
	}))
	// Output:
	// attempt 1 got 502
	// attempt 2 got 200
	// answered
}
