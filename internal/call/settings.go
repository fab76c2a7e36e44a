package call

import (
	"context"
	"net/http"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/internal/queue"
)

// Settings are the same for all the attempts of a call. They are gathered from its request and from
// every middleware that it passes through.
type Settings struct {
	// Context is the caller's, for hooks.
	Context      context.Context
	Host, Method string
	// Label is the user's name for the caller, once a pacer has asked for it.
	Label string
	// OnlyMember names the one member of a pool that may take the call, or is empty.
	OnlyMember string
	// Serving reports a call that is made while serving a request.
	Serving bool
	// Hooks joins the middlewares' hooks and the context's. It is never nil.
	Hooks *hooks.Hooks
	// Overrides is never nil.
	Overrides *Overrides
	*Chain

	perCallHooks *hooks.Hooks
}

func (s *Settings) begin(req *http.Request, chain *Chain) {
	ctx := req.Context()
	s.Context, s.Host, s.Method = ctx, req.URL.Host, req.Method
	if s.Method == "" {
		s.Method = http.MethodGet
	}
	s.Serving = ctx.Value(http.ServerContextKey) != nil
	s.Overrides, s.perCallHooks = overridesOf(ctx), hooks.FromContext(ctx)
	s.Enter(chain)
}

// Enter gives s the settings of all the middlewares that the call has reached.
func (s *Settings) Enter(chain *Chain) {
	s.Chain, s.Hooks = chain, chain.hooks
	if s.perCallHooks != nil {
		s.joinPerCallHooks()
	}
}

func (s *Settings) joinPerCallHooks() {
	if s.Hooks == &noHooks {
		s.Hooks = s.perCallHooks
	} else {
		s.Hooks = new(hooks.Join(*s.Hooks, *s.perCallHooks))
	}
}

// AttemptTimeout bounds the time from sending to the response's headers. Zero means no bound.
func (s *Settings) AttemptTimeout() time.Duration {
	if s.Overrides.AttemptTimeout != nil {
		return *s.Overrides.AttemptTimeout
	}
	return s.attemptTimeout
}

// The documented defaults.
const (
	defaultMaxAttempts = 5
	// defaultMaxWait outlasts an hourly quota.
	defaultMaxWait = 65 * time.Minute
	// servingMaxWait is for a call that somebody is waiting for.
	servingMaxWait = time.Minute
)

// MaxWait returns the longest wait for this call, in a middleware with the given settings.
func (s *Settings) MaxWait(cfg *config.Config) time.Duration {
	switch {
	case s.Overrides.MaxWait != nil:
		return *s.Overrides.MaxWait
	case cfg.MaxWait != nil:
		return *cfg.MaxWait
	case s.Serving:
		return servingMaxWait
	default:
		return defaultMaxWait
	}
}

// MaxAttempts returns how many attempts this call may make, in a middleware with the given settings,
// and whether the user chose that number.
func (s *Settings) MaxAttempts(cfg *config.Config) (n int, chosen bool) {
	switch {
	case s.Overrides.MaxAttempts > 0:
		return s.Overrides.MaxAttempts, true
	case cfg.MaxAttempts > 0:
		return cfg.MaxAttempts, true
	default:
		return defaultMaxAttempts, false
	}
}

// HasHooks reports whether the user has set any hooks.
func (s *Settings) HasHooks() bool { return s.Hooks != &noHooks }

// Identify sets the label, for a middleware with the given settings.
func (s *Settings) Identify(cfg *config.Config, req *http.Request) {
	switch {
	case s.Overrides.Label != "":
		s.Label = queue.Printable(s.Overrides.Label)
	case cfg.Label != nil && s.Label == "":
		s.Label = queue.Printable(cfg.Label(req))
	}
}

// Partition returns the user's name for the caller of req, or "" if its credentials are to name it.
func (s *Settings) Partition(cfg *config.Config, req *http.Request) string {
	if s.Overrides.Partition == "" && cfg.Partition != nil {
		return cfg.Partition(req)
	}
	return s.Overrides.Partition
}
