package servers

import (
	"context"
	"os/exec"
)

// Redis starts an empty Redis that saves nothing. It needs redis-server.
func Redis(ctx context.Context) (*Server, error) {
	return start(ctx, func(port, _ string) (*exec.Cmd, error) {
		return exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""), nil
	})
}
