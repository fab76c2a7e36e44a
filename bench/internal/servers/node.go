package servers

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

var (
	//go:embed node/package.json
	manifest []byte
	//go:embed node/package-lock.json
	lockFile []byte
	//go:embed node/server.js
	script []byte
)

// A NodeLimiter is a fixed-window limiter from npm, with its choice of headers.
type NodeLimiter string

// express-rate-limit in each of its header modes, and @fastify/rate-limit.
const (
	ExpressDraft6 NodeLimiter = "draft-6"
	ExpressDraft7 NodeLimiter = "draft-7"
	ExpressDraft8 NodeLimiter = "draft-8"
	ExpressLegacy NodeLimiter = "legacy"
	Fastify       NodeLimiter = "fastify"
)

// NodeLimiters returns every [NodeLimiter].
func NodeLimiters() []NodeLimiter {
	return []NodeLimiter{ExpressDraft6, ExpressDraft7, ExpressDraft8, ExpressLegacy, Fastify}
}

// Node starts a server that allows limit requests in each window, on any path. It needs node and npm.
func Node(ctx context.Context, limiter NodeLimiter, limit int, window time.Duration) (*Server, error) {
	digest := sha256.Sum256(slices.Concat(manifest, lockFile, script))
	app, err := installed(fmt.Sprintf("node-%x", digest[:8]), func(dir string) error {
		for name, data := range map[string][]byte{"package.json": manifest, "package-lock.json": lockFile, "server.js": script} {
			if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
				return err
			}
		}
		return runIn(ctx, dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	})
	if err != nil {
		return nil, err
	}
	return start(ctx, func(port, _ string) (*exec.Cmd, error) {
		return exec.Command("node", filepath.Join(app, "server.js"),
			port, string(limiter), strconv.Itoa(limit), strconv.FormatInt(window.Milliseconds(), 10)), nil
	})
}
