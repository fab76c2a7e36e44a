//go:build tools

// Package pinned keeps the peers and SDKs in go.mod until the code that uses them lands.
package pinned

import (
	_ "charm.land/lipgloss/v2/table"
	_ "github.com/alecthomas/kong"
	_ "github.com/failsafe-go/failsafe-go/failsafehttp"
	_ "github.com/go-chi/httprate"
	_ "github.com/go-resty/resty/v2"
	_ "github.com/google/go-github/v93/github"
	_ "github.com/openai/openai-go/v3"
	_ "github.com/redis/go-redis/v9"
	_ "github.com/throttled/throttled/v2"
	_ "github.com/throttled/throttled/v2/store/memstore"
	_ "go.opentelemetry.io/otel/sdk/metric"
	_ "go.opentelemetry.io/otel/sdk/trace"
	_ "golang.org/x/oauth2"
	_ "golang.org/x/time/rate"
	_ "gonum.org/v1/plot/plotter"
	_ "gonum.org/v1/plot/vg/vgsvg"
)
