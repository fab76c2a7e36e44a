package pacer

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/prompt"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// named returns a path of its own route for each number.
func named(i int) string { return fmt.Sprintf("/route-%c%c%c", 'a'+i%26, 'a'+i/26%26, 'a'+i/676) }

func (r rig) shareQuota(a, b string) bool { return r.quotasOf(a)[0] == r.quotasOf(b)[0] }

func TestWhichRoutesShareAQuota(t *testing.T) {
	for name, c := range map[string]struct {
		a, b   parse.Limit
		shared bool
	}{
		"one name":                {count("core", 50, 100), count("core", 90, 100), true},
		"two names":               {count("core", 50, 100), count("search", 49, 100), false},
		"a count that follows":    {count("", 50, 100), count("", 49, 100), true},
		"a count that cannot":     {count("", 50, 100), count("", 90, 100), false},
		"a quota of another size": {count("", 50, 100), count("", 49, 60), false},
	} {
		inRig(t, name, Config{}, func(r rig) {
			r.call("/a", ok(c.a))
			r.call("/b", ok(c.b))
			assert.Equal(r, c.shared, r.shareQuota("/a", "/b"))
			assert.Equal(r, c.shared, len(r.quotasOf("/unseen")) == 1, "a new route inherits only what is shared")
		})
	}
	inRig(t, "a count is compared with several counters", Config{}, func(r rig) {
		for i := range 4 {
			l := count("", 100+200*i, 1000)
			l.Window = time.Duration(1+i) * time.Hour
			r.call(named(i), ok(l))
		}
		again := count("", 99, 1000)
		again.Window = time.Hour
		r.call("/again", ok(again))
		assert.True(r, r.shareQuota(named(0), "/again"))
	})
	inRig(t, "but not with ever more", Config{}, func(r rig) {
		for i := range 40 {
			r.call(named(i), ok(count("", 100+200*i, 10_000)))
		}
		for _, alike := range r.reported {
			assert.Less(r, len(alike), 20)
		}
	})
}

func TestRouteWithACounterOfItsOwnParts(t *testing.T) {
	for name, c := range map[string]struct{ least, most int }{"": {2, 4}, "core": {4, 10}} {
		inRig(t, name, Config{}, func(r rig) {
			r.call("/a", ok(count(name, 500, 1000)))
			r.call("/b", ok(count(name, 499, 1000)))
			leaps := 0
			for ; r.shareQuota("/a", "/b"); leaps++ {
				require.Less(r, leaps, c.most)
				r.call("/a", ok(count(name, 400-leaps, 1000)))
				r.call("/b", ok(count(name, 900-leaps, 1000)))
			}
			assert.GreaterOrEqual(r, leaps, c.least)
		})
	}
}

func TestBudgetsOnAServersWordAreBounded(t *testing.T) {
	inRig(t, "for a route", Config{}, func(r rig) {
		for i := range 100 {
			r.call("/a", ok(count(fmt.Sprint(i), 50, 100)))
		}
		assert.InDelta(r, 30, len(r.Budgets(nil)), 20)
	})
	inRig(t, "for those that a new route inherits", Config{}, func(r rig) {
		for i := range 200 {
			r.call("/v1"+named(i), ok(count(fmt.Sprint(i/2), 50, 100)))
		}
		assert.InDelta(r, 40, len(r.quotasOf("/v1/unseen")), 30)
	})
}

func TestQuotaThatIsNoLongerReported(t *testing.T) {
	inRig(t, "holds nothing after two responses", Config{}, func(r rig) {
		r.call("/a", ok())
		r.call("/a", ok(count("core", 90, 100)))
		r.call("/a", ok())
		assert.Len(r, r.quotasOf("/a"), 1, "one may be odd")
		r.call("/a", ok())
		assert.Empty(r, r.quotasOf("/a"))
		r.call("/a", ok(count("core", 80, 100)))
		assert.Len(r, r.quotasOf("/a"), 1)
	})
	inRig(t, "is believed for a few quotas if it is only reported when low", Config{}, func(r rig) {
		r.call("/a", ok())
		r.call("/a", ok(count("core", 4, 20)))
		silent := 0
		for ; len(r.quotasOf("/a")) > 0; silent++ {
			require.Less(r, silent, 120)
			r.call("/a", ok())
		}
		assert.Greater(r, silent, 20)
	})
	inRig(t, "is not brought back by a cache", Config{}, func(r rig) {
		cached := ok(count("core", 0, 100))
		cached.Report.Cached = true
		r.call("/a", cached)
		assert.Empty(r, r.quotasOf("/a"))
	})
}

func TestCost(t *testing.T) {
	for name, c := range map[string]struct {
		call          Call
		prompt        prompt.Prompt
		unit          parse.Unit
		charged, want float64
	}{
		"a request":                  {unit: parse.Requests, want: 1},
		"one that is free":           {call: Call{Free: true}, unit: parse.Requests, want: 0},
		"what the server charged":    {unit: parse.Requests, charged: 5, want: 5},
		"the user's word":            {call: Call{Costs: policy.Costs{parse.Requests: 3}}, unit: parse.Requests, charged: 5, want: 3},
		"a cost that makes no sense": {call: Call{Costs: policy.Costs{parse.Requests: -1}}, unit: parse.Requests, want: 1},
		"a slot":                     {call: Call{Costs: policy.Costs{parse.ConcurrentRequests: 3}}, unit: parse.ConcurrentRequests, want: 1},
		"bytes":                      {call: Call{Length: 900}, unit: parse.ContentBytes, want: 900},
		"a query's points":           {call: Call{Points: 12}, unit: parse.Points, charged: 3, want: 12},
		"a prompt":                   {call: Call{Length: 40_000}, unit: parse.InputTokens, want: 10_000},
		"a cached prompt":            {call: Call{Length: 40_000}, prompt: prompt.Prompt{CachedBytes: 40_000}, unit: parse.Tokens, want: 100},
		"a long answer":              {prompt: prompt.Prompt{MaxTokens: 4000}, unit: parse.Tokens, want: 4000},
		"an answer":                  {call: Call{Length: 40_000}, unit: parse.OutputTokens, want: 100},
	} {
		ticket := Ticket{Call: c.call}
		ticket.prompt = c.prompt
		cost, _ := ticket.costOf(c.unit, c.charged)
		assert.InDelta(t, c.want, cost, c.want/4, name)
	}
	inRig(t, "a route's cost rises at once and falls slowly", Config{}, func(r rig) {
		left := 10_000
		costAfter := func(calls, charged int) float64 {
			for range calls {
				left -= charged
				l := count("core", left, 10_000)
				l.Cost = float64(charged)
				r.call("/a", ok(l))
			}
			t, _ := r.peek("/a")
			return t.Draws[0].Cost
		}
		assert.InDelta(r, 1, costAfter(1, 1), 0.01)
		assert.InDelta(r, 50, costAfter(1, 50), 0.01)
		assert.InDelta(r, 40, costAfter(1, 1), 9)
		assert.Less(r, costAfter(60, 1), 2.0)
	})
}

func TestNearIsToldOnceForEachFall(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		var told []int
		for _, left := range []int{90, 20, 8, 7, 18, 6, 60, 5} {
			time.Sleep(11 * time.Minute)
			if r.call("/a", ok(count("core", left, 100))).Updates[0].Near {
				told = append(told, left)
			}
		}
		assert.Equal(r, []int{8, 5}, told)
	})
}

// The first answer charges the other calls in flight, while their own goroutines may be reading their prompts.
func TestFirstAnswersOfAModelMayComeTogether(t *testing.T) {
	for range 20 {
		r := rig{t, New(Config{Prompts: new(prompt.Reader)})}
		var tickets []*Ticket
		for range 4 {
			req, err := http.NewRequest(http.MethodPost, "https://api.test/chat", nil)
			require.NoError(t, err)
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(`{"model":"m"}`)), nil }
			tickets = append(tickets, r.send(&Ticket{Key: r.Keys().Key(req, "")}))
		}
		var answers sync.WaitGroup
		for _, ticket := range tickets {
			o := ok(count("tokens", 9000, 10_000))
			o.Report.Scope, o.Report.Limits[0].Unit = parse.PerModel, parse.Tokens
			answers.Go(func() { r.Settle(ticket, o, new(Result), moment.Now()) })
		}
		answers.Wait()
		budgets := r.Budgets(nil)
		require.Len(t, budgets, 1)
		assert.Equal(t, "m", budgets[0].Model)
		assert.Zero(t, budgets[0].InFlight)
	}
}
