package policy_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/mocksrv"
)

func TestWhichCounterARouteSpends(t *testing.T) {
	pair, mixed := inTurn("/a", "/b"), inTurn("/cheap", "/cheap", "/cheap", "/dear")
	runJobs(t, []job{
		{name: "one quota over many routes", server: limits(ietf, window(100, minute)), calls: 1000, request: fortyRoutes, bar: told},
		{name: "global binds", server: globalAndSearch(ietf), calls: 1000, request: everyTenthSearches, bar: told, best: 9 * minute},
		{name: "names in paths, unnamed quota", server: limits(trio, window(100, minute)), calls: 1000, request: namedPaths, bar: told},
		{name: "equal but separate buckets", server: limits(trio, keyed(mocksrv.ByRoute, bucket(50, minute))), calls: 1000, request: pair, bar: partlyTold, best: 9 * minute},
		{name: "names in paths, 200 workers", server: limits(trio, window(100, minute)), calls: 1000, workers: 200, request: namedPaths, bar: told},
		{name: "quota of 1", server: limits(trio, window(1, 30*second)), calls: 60, workers: 8, bar: told, blind: 3},
		{name: "global binds, only the tightest", server: globalAndSearch(trio), calls: 950, request: everyTenthSearches, bar: partlyTold, best: 9 * minute},
		{name: "equal but separate windows", server: limits(trio, keyed(mocksrv.ByRoute, window(50, minute))), calls: 1000, request: pair, bar: partlyTold, best: 9 * minute},
		{name: "weights, window", server: limits(ietf, weighted("/dear", 5, window(208, minute))), calls: 1000, request: mixed, bar: partlyTold, best: 9 * minute},
		{name: "weights with a cost header", server: limits(mocksrv.Draft12, weighted("/dear", 5, bucket(200, minute))), calls: 1000, request: mixed, bar: told, best: 9 * minute},
	})
}

func everyTenthSearches(i int) *http.Request {
	if i%10 == 0 {
		return request("/search")
	}
	return request("/items")
}

func TestWindowsThatDoNotLineUp(t *testing.T) {
	req := request("/items")
	bubble(t, "calls are counted after a random delay", func(t *testing.T) {
		cfg := limits(ietf, mocksrv.Policy{Algorithm: mocksrv.CalendarWindow, Quota: 50, Window: second})
		cfg.Jitter, cfg.ClockSkew = 400*ms, 370*ms
		c, srv := serve(t, cfg)
		succeed(t, c.start(1000, req)())
		assert.Zero(t, srv.Stats().Rejected)
	})
}
