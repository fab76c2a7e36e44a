package call

import (
	"context"
	"time"

	"github.com/headroom/headroom/policy"
)

// Overrides are the settings that a context gives to the calls made with it. Zero values leave the
// transport's settings in force. They are read-only once in a context, so an option that changes a
// map or slice must copy it first.
type Overrides struct {
	Partition string
	Label     string
	Priority  policy.Priority
	Costs     policy.Costs

	MaxAttempts    int
	MaxWait        *time.Duration
	AttemptTimeout *time.Duration
	// Idempotent is the caller's word that the request can safely run twice.
	Idempotent bool
	// NoWait ends the call rather than let it wait, in line or between attempts.
	NoWait bool
}

// An Option changes one override.
type Option func(*Overrides)

type overridesKey struct{}

// noOverrides is never written.
var noOverrides Overrides

// Override returns a context with the overrides of ctx, as changed by opts. All of them share one
// context value, so that a call finds them in one walk.
func Override(ctx context.Context, opts ...Option) context.Context {
	o := *overridesOf(ctx)
	for _, opt := range opts {
		opt(&o)
	}
	return context.WithValue(ctx, overridesKey{}, &o)
}

func overridesOf(ctx context.Context) *Overrides {
	if o, ok := ctx.Value(overridesKey{}).(*Overrides); ok {
		return o
	}
	return &noOverrides
}
