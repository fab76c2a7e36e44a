package hooks_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
)

// onEvery returns hooks that pass every event to see. It finds them by reflection, so that the tests
// cover a hook from the day it is added.
func onEvery(see func(event any)) hooks.Hooks {
	var h hooks.Hooks
	for field, hook := range reflect.ValueOf(&h).Elem().Fields() {
		hook.Set(reflect.MakeFunc(field.Type, func(args []reflect.Value) []reflect.Value {
			see(args[1].Interface())
			return nil
		}))
	}
	return h
}

func TestJoinRunsEveryHookInOrder(t *testing.T) {
	var ran []string
	note := func(name string) hooks.Hooks { return onEvery(func(any) { ran = append(ran, name) }) }
	joined := hooks.Join(hooks.Hooks{}, note("a"), hooks.Hooks{}, note("b"))

	for field, hook := range reflect.ValueOf(joined).Fields() {
		ran = nil
		require.False(t, hook.IsNil(), field.Name)
		hook.Call([]reflect.Value{reflect.ValueOf(t.Context()), reflect.Zero(field.Type.In(1))})
		assert.Equal(t, []string{"a", "b"}, ran, field.Name)
	}
}

func TestJoinLeavesUnsetHooksNil(t *testing.T) {
	assert.Zero(t, hooks.Join(hooks.Hooks{}, hooks.Hooks{}))
}

func TestContextHooksComposeWithoutChangingTheParent(t *testing.T) {
	assert.Nil(t, hooks.FromContext(t.Context()))

	var ran []string
	with := func(ctx context.Context, name string) context.Context {
		return hooks.NewContext(ctx, onEvery(func(any) { ran = append(ran, name) }))
	}
	parent := with(t.Context(), "parent")
	child := with(parent, "child")

	hooks.FromContext(child).OnDone(child, hooks.Done{})
	hooks.FromContext(parent).OnDone(parent, hooks.Done{})
	assert.Equal(t, []string{"parent", "child", "parent"}, ran)
}
