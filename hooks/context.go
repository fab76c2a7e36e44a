package hooks

import "context"

type contextKey struct{}

// NewContext returns a context that carries h, so that only the calls made with it report to h.
// Hooks that ctx already carries are kept, and run first.
func NewContext(ctx context.Context, h Hooks) context.Context {
	if earlier := FromContext(ctx); earlier != nil {
		h = Join(*earlier, h)
	}
	return context.WithValue(ctx, contextKey{}, &h)
}

// FromContext returns the hooks that ctx carries, or nil if it has none. They are shared by every
// user of ctx and must not be changed.
func FromContext(ctx context.Context) *Hooks {
	h, _ := ctx.Value(contextKey{}).(*Hooks)
	return h
}
