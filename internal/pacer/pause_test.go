package pacer

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/moment"
)

func item(i int) string { return fmt.Sprint("/items/", i) }

func TestScopeOfAPause(t *testing.T) {
	inRig(t, "is its route at first", Config{}, func(r rig) {
		r.call(item(1), throttled(30*time.Second))
		assert.True(r, r.isHeld(item(2)))
		assert.False(r, r.isHeld("/other") || r.isHeld(item(2)+"?key=other"))
		time.Sleep(30 * time.Second)
		assert.False(r, r.isHeld(item(1)))
	})
	inRig(t, "is the account if the server says so, and is then not tested", Config{}, func(r rig) {
		global := throttled(30 * time.Second)
		global.Report.Global = true
		r.call(item(1), global)
		t := r.ticket("/other")
		t.Deadline = time.Now().Add(time.Second)
		_, err := r.Enter(t, moment.Now())
		assert.Error(r, err)
	})
	inRig(t, "narrows when a sibling succeeds, and widens when fresh URLs keep failing", Config{}, func(r rig) {
		r.call(item(1), throttled(30*time.Second))
		r.probe(item(2), ok())
		assert.True(r, r.isHeld(item(1)))
		r.call(item(3), throttled(30*time.Second))
		assert.False(r, r.isHeld(item(9)))
		r.call(item(4), throttled(30*time.Second))
		r.call(item(5), throttled(30*time.Second))
		assert.True(r, r.isHeld(item(9)))
	})
	for left, narrows := range map[time.Duration]bool{500 * time.Millisecond: false, 4 * time.Second: true} {
		inRig(t, "does not narrow on a success that the server's rounding explains", Config{}, func(r rig) {
			r.call(item(1), throttled(30*time.Second))
			time.Sleep(30*time.Second - left)
			r.probe(item(2), ok())
			r.call(item(3), throttled(30*time.Second))
			assert.Equal(r, narrows, !r.isHeld(item(4)))
		})
	}
	for wait, holds := range map[time.Duration]bool{time.Second: false, 10 * time.Second: true} {
		inRig(t, "is its URL if throttles are noise, or nothing if it is brief", Config{}, func(r rig) {
			for i := range 300 {
				if i%30 == 29 {
					r.call(item(i), throttled(0))
				} else {
					r.call(item(i), ok())
				}
			}
			r.call(item(1000), throttled(wait))
			assert.Equal(r, holds, r.isHeld(item(1000)))
			assert.False(r, r.isHeld(item(1001)))
		})
	}
	inRig(t, "is the quota whose count explains it", Config{}, func(r rig) {
		r.call("/a", ok(count("core", 1, 100)))
		r.call("/b", throttled(30*time.Second, count("core", 0, 100)))
		assert.True(r, r.isHeld("/a"))
	})
}

// narrowed returns the route of items, once its pauses have proved to be their URLs' own.
func (r rig) narrowed() *route {
	r.call(item(0), throttled(30*time.Second))
	r.probe(item(1), ok())
	t, _ := r.peek(item(1))
	return t.route
}

func TestPausedURLs(t *testing.T) {
	inRig(t, "are the route's trouble when there are about a thousand", Config{}, func(r rig) {
		r.narrowed()
		paused := 1
		for ; !r.isHeld(item(1)); paused++ {
			require.Less(r, paused, 2000)
			r.call(item(1), ok())
			r.call(item(1+paused), throttled(time.Hour))
		}
		assert.Greater(r, paused, 500)
	})
	inRig(t, "are forgotten within minutes, but not looked through for each call", Config{}, func(r rig) {
		route := r.narrowed()
		time.Sleep(31 * time.Second)
		r.call(item(2), throttled(time.Second))
		time.Sleep(20 * time.Second)
		r.call(item(1), ok())
		assert.Len(r, route.urls, 1)
		time.Sleep(2 * time.Minute)
		r.call(item(1), ok())
		assert.Empty(r, route.urls)
		assert.Zero(r, r.serverBudgets)
	})
}

func TestURLThatKeepsFailingAloneHoldsNoSibling(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		alone := false
		for range 7 {
			alone = r.call(item(1), throttled(0)).Alone
			time.Sleep(time.Millisecond)
			r.call(item(2), ok())
		}
		assert.True(r, alone)
		assert.False(r, r.isHeld(item(3)))
	})
}
