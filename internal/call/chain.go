package call

import (
	"cmp"
	"reflect"
	"time"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/config"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/retry"
)

// A Chain is the settings that the middlewares of a call share. It is read-only.
type Chain struct {
	Parser     *parse.Parser
	Classifier retry.Classifier

	attemptTimeout time.Duration
	ownDialects    bool
	hooks          *hooks.Hooks // never nil
}

// noHooks is never written.
var noHooks hooks.Hooks

// NewChain returns the chain of one middleware.
func NewChain(cfg *config.Config) *Chain {
	return &Chain{
		Parser: cfg.Parser, Classifier: cfg.Classifier,
		attemptTimeout: cfg.AttemptTimeout, ownDialects: len(cfg.Dialects) > 0, hooks: cmp.Or(cfg.Hooks, &noHooks),
	}
}

// Above returns the chain of c's middlewares and then inner's. Where both set the same thing the outer
// one's holds, which is what keeps a hook given to both from running twice.
func (c Chain) Above(inner *Chain) *Chain {
	if !c.ownDialects {
		c.Parser, c.ownDialects = inner.Parser, inner.ownDialects
	}
	if c.Classifier == nil {
		c.Classifier = inner.Classifier
	}
	c.attemptTimeout = cmp.Or(c.attemptTimeout, inner.attemptTimeout)
	switch {
	case c.hooks == &noHooks:
		c.hooks = inner.hooks
	case inner.hooks != &noHooks && inner.hooks != c.hooks:
		c.hooks = fillUnset(*c.hooks, inner.hooks)
	}
	return &c
}

// fillUnset returns outer with each hook that it lacks taken from inner.
func fillUnset(outer hooks.Hooks, inner *hooks.Hooks) *hooks.Hooks {
	to, from := reflect.ValueOf(&outer).Elem(), reflect.ValueOf(inner).Elem()
	for i := range to.NumField() {
		if hook := to.Field(i); hook.IsNil() {
			hook.Set(from.Field(i))
		}
	}
	return &outer
}
