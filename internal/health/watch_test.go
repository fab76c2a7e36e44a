package health

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/adaptive"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
)

// A rig is a watch for failures, whose calls go whatever holds them and take a millisecond.
type rig struct {
	*testing.T
	Watch
	now    seconds
	keys   *reqkey.Hasher
	routes map[uint64]*Route
}

func newRig(t *testing.T) *rig {
	watch := Watch{Queue: new(queue.Queue), Server: new(limiter.History), NewLimiter: adaptive.ForFailures}
	return &rig{T: t, Watch: watch, now: 1, keys: reqkey.NewHasher(), routes: map[uint64]*Route{}}
}

func (r *rig) route(path string) (*Route, *reqkey.Key) {
	key := r.keys.Key(&http.Request{URL: &url.URL{Host: "api.test", Path: path}}, "")
	if r.routes[key.Route()] == nil {
		r.routes[key.Route()] = &Route{Pattern: new(key.Pattern()), History: new(limiter.History)}
	}
	return r.routes[key.Route()], &key
}

func (r *rig) trouble(path string) *Trouble {
	route, key := r.route(path)
	return r.TroubleFor(route, key, r.now)
}

func (r *rig) isHeld(path string) bool { return r.trouble(path).isActive() }

func (r *rig) call(path string, o limiter.Outcome) {
	route, key := r.route(path)
	t := r.TroubleFor(route, key, r.now)
	d := queue.Draw{Budget: &t.Budget}
	t.Budget.Limiter.Take(r.now, &d.Claim)
	o.Sent = r.now
	r.now += 0.001
	r.Settle(t, route, key, &d, &o, r.now)
	if o.Result == limiter.Answered {
		route.History.Add(o.Sent, r.now)
		r.Server.Add(o.Sent, r.now)
	}
}

func (r *rig) answer(paths ...string) {
	for _, path := range paths {
		r.call(path, limiter.Outcome{Result: limiter.Answered, Responded: true})
	}
}

// fail has calls fail with no response, which says nothing against their URLs.
func (r *rig) fail(paths ...string) {
	for _, path := range paths {
		r.call(path, limiter.Outcome{Result: limiter.Failed})
	}
}

// block has a route fail until its breaker opens.
func (r *rig) block(path string) *Trouble {
	r.Helper()
	for range 30 {
		r.fail(path)
		if t := r.trouble(path); t.alert == limiter.Blocking {
			return t
		}
	}
	require.FailNow(r, "the breaker never opened")
	return nil
}

func TestOneBrokenRouteHoldsNoOther(t *testing.T) {
	r := newRig(t)
	r.answer("/orders", "/users")
	broken := r.block("/orders")
	assert.False(t, r.isHeld("/users"))
	assert.False(t, r.isHeld("/new") || r.isHeld("/orders/1"))

	r.fail("/users")
	assert.False(t, r.isHeld("/users"), "one failure may be noise")
	r.fail("/users")
	assert.Same(t, broken, r.trouble("/users"), "two are the same trouble")
}

func TestTroubleSpreadsWithTheEvidence(t *testing.T) {
	r := newRig(t)
	r.answer("/v1/a", "/v1/b", "/v1/c", "/v1/d", "/v1/healthy", "/v2/healthy")
	r.block("/v1/a")
	r.fail("/v1/b", "/v1/b")
	assert.True(t, r.isHeld("/v1/new"), "two routes speak for those that have never been answered")
	assert.False(t, r.isHeld("/v1/healthy"))
	r.fail("/v1/c", "/v1/d")
	assert.True(t, r.isHeld("/v1/healthy"), "and four for the rest")
	assert.False(t, r.isHeld("/v2/healthy") || r.isHeld("/v2/new"), "but only within their pattern")
}

func TestRoutesThatNeverWorkedBlockNoHealthyOne(t *testing.T) {
	r := newRig(t)
	r.answer("/healthy")
	r.block("/a")
	r.fail("/b", "/b", "/c", "/d", "/e", "/f")
	assert.False(t, r.isHeld("/healthy"))
}

func TestRouteThatGotThroughIsAnotherTrouble(t *testing.T) {
	for age, same := range map[seconds]bool{0.3: true, 3: false} {
		r := newRig(t)
		first := r.block("/a")
		r.now += age
		r.answer("/b")
		assert.Equal(t, same, r.block("/b") == first, "%v s after the first began", age)
	}
}

func TestTroublesAreBounded(t *testing.T) {
	r := newRig(t)
	for i := range 30 {
		path := fmt.Sprintf("/%c/%c", 'a'+i%26, 'a'+i/26)
		r.now += 10
		r.answer(path)
		r.block(path)
	}
	assert.InDelta(t, 10, len(r.active), 6)
}

func TestFewFailingURLsHoldOnlyThemselves(t *testing.T) {
	for urls, spared := range map[int]bool{3: true, 20: false} {
		r := newRig(t)
		for i := range 60 {
			r.call(fmt.Sprint("/items/", i%urls), limiter.Outcome{Result: limiter.Failed, Responded: true})
		}
		assert.True(t, r.isHeld("/items/0"))
		assert.Equal(t, spared, !r.isHeld("/items/99"), "%d URLs", urls)
	}
}

func TestOtherURLsGoOneAtATimeUntilOneIsAnswered(t *testing.T) {
	r := newRig(t)
	for range 20 {
		r.call("/items/0", limiter.Outcome{Result: limiter.Failed, Responded: true})
	}
	r.trouble("/items/1").Budget.Limiter.Take(r.now, new(limiter.Claim))
	assert.True(t, r.isHeld("/items/2"))
	r.now++
	r.Server.Add(r.now, r.now)
	assert.False(t, r.isHeld("/items/2"))
}

func TestRouteIsClearedOfOneEpisodeOnly(t *testing.T) {
	trouble := new(Trouble)
	route := Route{cleared: trouble}
	assert.True(t, route.isClearOf(trouble))
	trouble.end()
	assert.False(t, route.isClearOf(trouble))
}

func TestRouteThatKeepsSucceedingIsCleared(t *testing.T) {
	for _, c := range []struct {
		successes, signals int
		cleared            bool
	}{{40, 8, true}, {5, 8, false}, {40, 1, false}} {
		trouble := &Trouble{alert: limiter.Limiting}
		var route Route
		route.join(trouble)
		trouble.signals += c.signals
		trouble.successes += 10 // those of the routes that cause the signals
		for range c.successes {
			route.succeeded()
		}
		assert.Equal(t, c.cleared, route.HeldBy() == nil, "%+v", c)
	}
}

func TestWaitIsSharedOnceTwoRoutesAreToldOfIt(t *testing.T) {
	r := newRig(t)
	trouble := r.block("/a")
	told := func(path string, until seconds) {
		r.call(path, limiter.Outcome{Result: limiter.Failed, RetryAt: until})
	}
	told("/a", 30)
	told("/a", 30)
	assert.False(t, trouble.Budget.IsPaused(r.now))
	r.fail("/b")
	told("/b", 50)
	assert.Equal(t, queue.Pause{Until: 30, Guess: true}, trouble.Budget.Pause)
}

func TestTroubleEndsAndFreesItsRoutes(t *testing.T) {
	r := newRig(t)
	trouble := r.block("/a")
	r.now += 5
	r.fail("/a")
	assert.True(t, trouble.CheckHealth(r.now))
	assert.Equal(t, hooks.Down, trouble.Health())
	assert.False(t, trouble.CheckHealth(r.now))

	for range 1000 {
		r.answer("/a")
	}
	assert.True(t, trouble.CheckHealth(r.now))
	assert.Equal(t, hooks.Healthy, trouble.Health())
	assert.Empty(t, r.active)
	assert.Same(t, trouble, r.block("/b"), "it takes over the watch")
	assert.False(t, r.isHeld("/a"))
}

func TestWatchIsQuietOnlyWhileNothingIsSuspectedOrHeld(t *testing.T) {
	r := newRig(t)
	assert.False(t, r.IsQuiet(), "it has no limiter yet to count a call")
	r.answer("/a")
	assert.True(t, r.IsQuiet())
	r.fail("/a")
	assert.False(t, r.IsQuiet())
	r.answer(slices.Repeat([]string{"/a"}, 20)...)
	assert.True(t, r.IsQuiet())
	r.fail(slices.Repeat([]string{"/b"}, 20)...)
	r.answer("/a")
	assert.False(t, r.IsQuiet(), "another route is held")
}

func TestSuccessEndsARoutesStreak(t *testing.T) {
	r := newRig(t)
	r.fail("/a")
	r.answer("/a")
	route, _ := r.route("/a")
	assert.Zero(t, route.streak)
}

func TestEachSignalCountsTowardsClearingTheOtherRoutes(t *testing.T) {
	assert.Equal(t, 1, newRig(t).block("/a").signals)
}

func TestFailingURLsAreForgottenWhenCallsGetThroughAgain(t *testing.T) {
	r := newRig(t)
	trouble := r.block("/a")
	r.answer("/a")
	assert.Equal(t, limiter.Limiting, trouble.alert)
	assert.Zero(t, trouble.urls)
}

func TestURLIsNotAloneOnceItsSiblingsFailToo(t *testing.T) {
	r := newRig(t)
	key := func(path string) *reqkey.Key { _, k := r.route(path); return k }
	var h HotURLs
	failsAfterASibling := func() bool {
		h.Succeeded(key("/items/9"), false, 1)
		return h.Failed(key("/items/1"), false, 1)
	}
	failsAfterASibling()
	failsAfterASibling()
	h.Failed(key("/items/2"), false, 1)
	h.Failed(key("/items/1"), false, 1)
	assert.False(t, failsAfterASibling())
	assert.True(t, failsAfterASibling())
}
