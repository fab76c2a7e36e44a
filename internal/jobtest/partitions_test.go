package jobtest

import (
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/mocksrv"
)

// A partitioning makes the spend calls in turn, which use a quota up. Then no held call may go,
// and every free one must.
type partitioning struct {
	name              string
	server            mocksrv.Config
	options           []headroom.Option
	spend, held, free []*http.Request
}

func runPartitionings(t *testing.T, cases []partitioning) {
	t.Helper()
	for _, tc := range cases {
		bubble(t, tc.name, func(t *testing.T) {
			c, _ := serve(t, tc.server, tc.options...)
			for _, req := range tc.spend {
				c.goes(1, req)
			}
			for _, req := range tc.free {
				c.goes(1, req)
			}
			for _, req := range tc.held {
				c.holds(req)
			}
		})
	}
}

func requests(targets ...string) []*http.Request {
	var all []*http.Request
	for _, target := range targets {
		all = append(all, Request(target))
	}
	return all
}

// callers returns a request to one route for each header.
func callers(headers ...string) []*http.Request {
	var all []*http.Request
	for _, header := range headers {
		all = append(all, Request("/items", header))
	}
	return all
}

func by(key func(*http.Request) string, p mocksrv.Policy) mocksrv.Policy {
	p.KeyFunc = key
	return p
}

func header(name string) func(*http.Request) string {
	return func(req *http.Request) string { return req.Header.Get(name) }
}

func oneAccount(dialect mocksrv.Dialect, quota int) mocksrv.Config {
	cfg := Limits(dialect, Keyed(mocksrv.ByAccount, Window(quota, minute)))
	cfg.Accounts = []mocksrv.Account{{Name: "team", Keys: []string{"a", "b"}}}
	return cfg
}

func TestCallersThatShareAQuota(t *testing.T) {
	t.Parallel()
	one, a, b, c := Window(1, minute), Bearer("a"), Bearer("b"), Bearer("c")
	tenants := Limits(xRateLimit, by(header("Tenant"), one))
	byTenant := []headroom.Option{headroom.WithPartition(header("Tenant"))}
	cases := []partitioning{
		{
			name: "origins", server: Limits(xRateLimit, by(func(r *http.Request) string { return r.URL.Scheme + r.URL.Host }, one)),
			spend: requests("/items"), held: requests("https://API.test:443/items"),
			free: requests("https://other.test/items", "https://api.test:8443/items", "http://api.test/items"),
		},
		{
			name: "a key in the query", server: Limits(xRateLimit, Keyed(mocksrv.ByAPIKey, one)),
			spend: requests("/items?access_token=a"), held: requests("/items?page=2&access_token=a"), free: requests("/items?access_token=b"),
		},
		{name: "one policy and pk", server: oneAccount(ietf, 3), spend: callers(a, b, a), held: callers(a, b), free: callers(c)},
		{name: "one policy and pk, draft 12", server: oneAccount(mocksrv.Draft12, 3), spend: callers(a, b, a), held: callers(a, b), free: callers(c)},
		{name: "equal counts and no pk", server: Limits(xRateLimit, Keyed(mocksrv.ByAPIKey, Window(2, minute))), spend: callers(a, b, a), held: callers(a), free: callers(b)},
		{name: "WithPartition splits", server: tenants, options: byTenant, spend: callers("Tenant: a"), held: callers("Tenant: a"), free: callers("Tenant: b")},
		{
			name: "WithPartition joins", server: oneAccount(xRateLimit, 1), spend: callers(a), held: callers(b),
			options: []headroom.Option{headroom.WithPartition(func(*http.Request) string { return "team" })},
		},
		{name: "an empty key leaves the guess", server: oneAccount(xRateLimit, 1), options: byTenant, spend: callers(a), held: callers(a), free: callers(c)},
		{
			name: "Partition beats WithPartition", server: tenants, options: byTenant, spend: callers("Tenant: a"),
			held: []*http.Request{with(Request("/items", "Tenant: b"), headroom.Partition("a"))},
		},
	}
	for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token", "X-Shopify-Access-Token", "Stripe-Account"} {
		cases = append(cases, partitioning{
			name: name, server: Limits(xRateLimit, by(header(name), one)),
			spend: callers(name + ": a"), held: callers(name + ": a"), free: callers(name + ": b"),
		})
	}
	runPartitionings(t, cases)

	bubble(t, "one pk from two origins", func(t *testing.T) {
		report := func(left string) fake.RoundTripper {
			return fake.Answer(200, `RateLimit: "core";t=60;pk=:YQ==:;r=`+left)
		}
		c := newClient(t, fake.NewScript(report("9"), report("0"), report("8")))
		c.goes(1, Request("https://other.test/items"))
		c.goes(1, Request("/items"))
		c.goes(1, Request("https://other.test/items"))
		c.holds(Request("/items"))
	})
}

func TestRoutesThatShareAQuota(t *testing.T) {
	t.Parallel()
	one, two := Window(1, minute), Window(2, minute)
	github, discord, openAI := mocksrv.GitHub(), mocksrv.Discord(), mocksrv.OpenAI()
	github.Policy("search").Quota, discord.Policy("route").Quota, openAI.Policy("requests").Quota = 2, 1, 2
	chat := func(model string) *http.Request { return prompt("/v1/chat/completions", model, 100, 100) }
	xyz := func(dialect mocksrv.Dialect) mocksrv.Config {
		return Limits(dialect, Named("first", Window(3, minute), "/x", "/y"), Named("second", Window(5, minute), "/z"))
	}
	runPartitionings(t, []partitioning{
		{
			name: "ids are folded", server: Limits(xRateLimit, Named("user", one, "/users/{id}")), spend: requests("/users/1"), free: requests("/teams/1"),
			held: requests("/users/22?full=1", "/users/3f2504e0-4f89-11d3-9a0c-0305e82c3301", "/users/5d41402abc4b2a76b9719d911017c592"),
		},
		{name: "methods", server: Limits(xRateLimit, Keyed(mocksrv.ByMethod, one)), spend: requests("/items"), held: requests("/items"), free: requests("POST /items")},
		{name: "named policies", server: xyz(ietf), spend: requests("/y", "/z", "/x", "/x"), held: requests("/x", "/y"), free: requests("/z")},
		{name: "Discord's buckets", server: xyz(mocksrv.DiscordDialect), spend: requests("/y", "/z", "/x", "/x"), held: requests("/x", "/y"), free: requests("/z")},
		{name: "unnamed counters", server: xyz(xRateLimit), spend: requests("/y", "/z", "/x", "/x"), held: requests("/x", "/y"), free: requests("/z")},
		{
			name: "one name and two pks", server: Limits(ietf, Keyed(mocksrv.ByRoute, two)),
			spend: requests("/x", "/y", "/x"), held: requests("/x"), free: requests("/y"),
		},
		{
			name: "one name and two counters, split by a key", server: Limits(mocksrv.GitHubDialect, Keyed(mocksrv.ByRoute, two)),
			options: []headroom.Option{headroom.WithPartition(func(req *http.Request) string { return req.URL.Path })},
			spend:   requests("/x", "/y", "/x"), held: requests("/x"), free: requests("/y"),
		},
		{
			name: "GitHub's resources", server: github, spend: requests("/user", "/repos/a/b", "/search/code", "/search/issues"),
			held: requests("/search/code", "/search/issues"), free: requests("/user", "/repos/a/b", "/user"),
		},
		{
			name: "GitHub's resources, with names in paths", server: github, free: requests("/repos/ox/hen"),
			spend: requests("/repos/cat/dog", "/repos/elk/emu", "/repos/fox/owl", "/search/code", "/search/issues"),
		},
		{
			name: "Discord's major ids", server: discord, spend: requests("/channels/100/messages/1"),
			held: requests("/channels/100/messages/2"), free: requests("/channels/200/messages/1"),
		},
		{
			name: "models", server: openAI, spend: []*http.Request{chat("large"), chat("large")},
			held: []*http.Request{chat("large")}, free: []*http.Request{chat("small")},
		},
		{name: "an unseen route, beside one", server: Limits(ietf, Named("x", one, "/x")), spend: requests("/x"), held: requests("/x"), free: requests("/new")},
		{name: "an unseen route, beside several", server: Limits(ietf, Window(4, minute)), spend: requests("/w", "/x", "/y", "/z"), held: requests("/new")},
		{name: "an unseen route, beside several unnamed", server: Limits(xRateLimit, Window(4, minute)), spend: requests("/w", "/x", "/y", "/z"), held: requests("/new")},
	})

	bubble(t, "a call waits only behind those that need its budget", func(t *testing.T) {
		c, _ := serve(t, GlobalAndSearch(ietf))
		c.goes(1, Request("/items"))
		c.goes(20, Request("/search"))
		searches := c.start(10, Request("/search"))
		c.goes(50, Request("/items"))
		succeed(t, searches())
	})
	bubble(t, "a policy that stops being reported is forgotten", func(t *testing.T) {
		c, srv := serve(t, mocksrv.Limit(2, minute))
		c.goes(2, Request("/items"))
		assert.NoError(t, srv.SetPolicies())
		between(t, minute, minute+5*second, succeed(t, c.start(200, Request("/items"))()))
		c.goes(200, Request("/items"))
	})
	bubble(t, "a body is not looked at until the dialect calls for it", func(t *testing.T) {
		c, req := newClient(t, fake.Answer(200, left(50)...)), chat("large")
		req.GetBody = func() (io.ReadCloser, error) {
			t.Error("GetBody was called")
			return http.NoBody, nil
		}
		for range 3 {
			assert.NoError(t, fake.Send(c, req).Err)
		}
	})
}

func TestPartitionEviction(t *testing.T) {
	t.Parallel()
	// The server pauses a caller for as many seconds as the query says.
	server := fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
		if pause := req.URL.RawQuery; pause != "" {
			return fake.Reply(429, "Retry-After: "+pause), nil
		}
		return fake.Reply(200, left(50)...), nil
	})
	as := func(who string) *http.Request { return Request("/items", Bearer(who)) }
	pause := func(c client, who string, seconds int) {
		c.rejected(429, Request("/items?"+strconv.Itoa(seconds), Bearer(who)))
	}
	bubble(t, "idle partitions go first", func(t *testing.T) {
		c := newClient(t, server, headroom.WithMaxPartitions(10))
		pause(c, "paused", 60)
		for i := range 1000 {
			c.goes(1, as(Word(i)))
		}
		assert.LessOrEqual(t, len(c.Budgets()), 10)
		c.holds(as("paused"))
	})
	bubble(t, "then the pause that ends soonest", func(t *testing.T) {
		c := newClient(t, server, headroom.WithMaxPartitions(3))
		for _, seconds := range []int{300, 100, 200, 400} {
			pause(c, Word(seconds), seconds)
		}
		for _, seconds := range []int{200, 300, 400} {
			c.holds(as(Word(seconds)))
		}
		c.goes(1, as(Word(100)))
	})
	bubble(t, "never one with waiters", func(t *testing.T) {
		c := newClient(t, server, headroom.WithMaxPartitions(2))
		pause(c, "waiting", 10)
		wait := c.start(1, as("waiting"))
		for i := range 100 {
			pause(c, Word(i), 500)
		}
		c.holds(as("waiting"))
		between(t, 10*second, 12*second, succeed(t, wait()))
	})
}
