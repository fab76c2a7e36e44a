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

type nameKey struct{}

// NameCall returns a context whose calls [Log] shows as call=name. Events never hold a path, since
// paths hold secrets, so this is how to tell apart the calls to one host.
func NameCall(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, nameKey{}, name)
}
