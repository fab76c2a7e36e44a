package scenario_test

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/mocksrv/scenario"
)

const fixture = "testdata/version1.yaml"

func fixtureConfig() mocksrv.Config {
	cfg := mocksrv.GitHub()
	cfg.Dialect, cfg.RoundDown, cfg.Seed, cfg.MaxKeys = mocksrv.Draft12, true, 7, 5000
	cfg.Latency, cfg.Jitter, cfg.ClockSkew = 40*time.Millisecond, 20*time.Millisecond, -2*time.Second
	cfg.Stream = mocksrv.Stream{Events: 3, Interval: 100 * time.Millisecond}
	cfg.Accounts = []mocksrv.Account{{Name: "acme", Tier: "pro", Keys: []string{"key-one", "key-two"}}}
	cfg.Policy("core").Quota = 100
	cfg.Policies = append(cfg.Policies, mocksrv.Policy{
		Name: "exports", Algorithm: mocksrv.TokenBucket, Quota: 1000, Window: 24 * time.Hour, Burst: 50,
		Tiers: map[string]int{"pro": 20000}, Key: mocksrv.ByAccount | mocksrv.ByRoute,
		Routes: []string{"POST /exports/", "GET /exports/{id}"}, Except: []string{"/exports/status"},
		Unit: mocksrv.ContentBytes, Weights: []mocksrv.Weight{{Route: "POST /exports/full", Cost: 10}},
		Reset: mocksrv.ResetNext, Status: 503, Hidden: true, ObserveOnly: true,
	})
	cfg.Script = []mocksrv.Reply{
		{Status: 429},
		{Status: 503, Body: "come back later", RetryAfter: 2 * time.Second, Delay: time.Second, Header: http.Header{"X-Should-Retry": {"true"}}},
		{Status: 200},
	}
	cfg.Faults = []mocksrv.Fault{
		{Rate: 0.05, Reply: mocksrv.Reply{Break: mocksrv.ResetConnection}},
		{After: time.Minute, For: 10 * time.Second, Every: 5 * time.Minute, Reply: mocksrv.Reply{Status: 502}},
	}
	return cfg
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	cfg, err := scenario.Load(fixture)
	require.NoError(t, err)
	assert.Equal(t, fixtureConfig(), cfg)
}

func TestOrdinarySpellingsReadTheSame(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(fixture)
	require.NoError(t, err)
	clean := string(data)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"blank lines":     strings.ReplaceAll(clean, "\n", "\n\n"),
		"markers":         "---\n" + clean + "---\n",
		"keys":            strings.NewReplacer("round_down", "RoundDown", "retry_after", "retry-after", "version:", "VERSION:").Replace(clean),
		"values": strings.NewReplacer("github", "GitHub", "token-bucket", "Token_Bucket", "1d", "24 H", "0.05", "5%", "5000", "5_000",
			"hidden: true", "hidden: Yes", "burst: 50", `burst: "050"`, "[account, route]", "account, route", "[/exports/status]", "/exports/status").Replace(clean),
	} {
		cfg, err := scenario.Parse([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, fixtureConfig(), cfg, name)
	}
}

func TestASickServer(t *testing.T) {
	t.Parallel()
	cfg, err := scenario.Load("testdata/sick.yaml")
	require.NoError(t, err)
	assert.Equal(t, mocksrv.Config{
		Capacity: mocksrv.Capacity{Workers: 8, ServiceTime: 100 * time.Millisecond, Queue: 50, Shed: mocksrv.Reply{Status: 529, RetryAfter: time.Second}},
		Outages:  []mocksrv.Outage{{After: time.Minute, For: 20 * time.Second, Every: 5 * time.Minute}},
		Faults:   []mocksrv.Fault{{Rate: 1, Routes: []string{"GET /reports/"}, Reply: mocksrv.Reply{Status: 500}}},
		Files: []mocksrv.File{
			{Path: "/big.bin", Size: 10_000_000, CutAfter: 64 << 10, ChangeEvery: 3},
			{Path: "/plain.bin", Size: 4096, Validator: mocksrv.LastModified, NoRanges: true},
		},
	}, cfg)
}

func TestHowAVendorCharges(t *testing.T) {
	t.Parallel()
	cfg, err := scenario.Parse([]byte("version: 1\npreset: Shopify GraphQL\nanswer_tokens: 9\npolicies: [{name: points, key: endpoint, count_refused: true}]"))
	require.NoError(t, err)
	want := mocksrv.ShopifyGraphQL()
	want.AnswerTokens, want.Policies[0].Key, want.Policies[0].CountRefused = 9, mocksrv.ByEndpoint, true
	assert.Equal(t, want, cfg)
}

func TestMerges(t *testing.T) {
	t.Parallel()
	cfg, err := scenario.Parse([]byte("version: 1\npolicies:\n- &a {name: a, quota: 1, window: 1s}\n- {name: b, <<: *a, quota: 2}"))
	require.NoError(t, err)
	assert.Equal(t, []mocksrv.Policy{{Name: "a", Quota: 1, Window: time.Second}, {Name: "b", Quota: 2, Window: time.Second}}, cfg.Policies)
}

func TestARateOfZeroSwitchesAnOutageOff(t *testing.T) {
	t.Parallel()
	cfg, err := scenario.Parse([]byte("version: 1\nfaults: [{rate: 0, for: 1h, status: 500}]"))
	require.NoError(t, err)
	srv := mocksrv.InMemory(t, cfg)
	resp, err := srv.Client().Get(srv.URL)
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.Equal(t, http.StatusOK, resp.StatusCode)
}

func TestMistakesGetTheirLineAndCause(t *testing.T) {
	t.Parallel()
	const policy = "version: 1\npolicies:\n  - quota: 5\n    window: 1s\n"
	wide := "[" + strings.Repeat("/a,", 2000) + "]"
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{"# nothing\n", 0, "the file is empty"},
		{"latency: 1s", 1, "the version is missing"},
		{"new_key: 1\nversion: 2", 2, `the version is "2", but this release reads only version 1`},
		{"- 1", 1, `the file must be a set of "key: value" pairs`},
		{"version: 1\nlatency: 1s\n\tjitter: 1s", 3, "indent with spaces"},
		{policy + "  - quota: 2\n   window: 1s\nseed: 1\n", 6, "invalid YAML"},
		{policy + "    routes: [GET /a/{id}]\n    name: a\n", 5, "put a route with a {name} in quotes"},
		{"```yaml\nversion: 1\n```", 1, "Markdown fence"},
		{"version: 1\nseed:\u00a01\nlatency: 1s", 2, "no-break space"},
		{"version: 1\r\nseed: *x\r\nlatency: 1s\r\n", 2, "unknown anchor"},
		{"version: 1\n# caf\xe9 noir\nseed: 1\n", 2, "UTF-8"},
		{"version: 1\n---\nversion: 1", 2, "a second document"},
		{"version: 1\npolices: []", 2, `unknown key "polices"; the keys here are accounts, answer_tokens, capacity, clock_skew`},
		{"version: 1\n\"\\e[2J\": 1", 2, `unknown key "\x1b[2J"`},
		{"version: 1\nseed: 1\nseed: 2", 3, `the key "seed" appears twice`},
		{"version: 1\nseed: 1\nSeed: 2", 3, `the key "Seed" appears twice`},
		{"version: 1\npreset: gitlab", 2, `preset is "gitlab", but must be one of anthropic, discord`},
		{"version: 1\n\ndialect: draft-99", 3, `dialect is "draft-99", but must be one of draft-03`},
		{"version: 1\nlatency: 50", 2, `latency is "50", but must be a time with a unit`},
		{"version: 1\nlatency: [1s]", 2, "latency must be a single value"},
		{"version: 1\nscript:\n- 200\n- 42", 4, "this entry of script must be from 200 to 599"},
		{"version: 1\nfaults:\n- status: 500", 3, "rate is required"},
		{"version: 1\nfaults:\n- rate: 5", 3, "a share from 0 to 1"},
		{"version: 1\nfaults:\n- rate: 1\n  break: snap", 4, `break is "snap"`},
		{"version: 1\npreset: openai\npolicies:\n- name: tokens\n  quota: 0", 5, "quota must be at least 1"},
		{"version: 1\npreset: openai\npolicies:\n- name: token\n  quota: 5", 4, "window is required"},
		{"version: 1\ncapacity:\n  workers: 2", 2, "service_time is required"},
		{"version: 1\ncapacity:\n  workers: 2\n  service_time: 1s\n  shed: 42", 5, "shed must be from 200 to 599"},
		{"version: 1\noutages:\n- after: 1s", 3, "for is required"},
		{"version: 1\nfiles:\n- path: /a\n  size: 1,5MB", 4, "must be a size"},
		{"version: 1\nfiles: [{path: /a, size: 1.000}]", 2, "must be a whole number"},
		{policy + "    burst: 3", 5, "burst applies only to token-bucket"},
		{policy + "    burst: 1.000", 5, "must be a whole number"},
		{policy + "    key: user", 5, `the key "user" is not one of ip, api-key`},
		{policy + "    hidden: maybe", 5, "true or false"},
		{policy + "    routes:\n    - /a\n    - /b/*", 7, `this entry of routes is "/b/*"`},
		{policy + "    weights: [{route: /a}]", 5, "cost is required"},
		{policy + "  - quota: 5", 5, "window is required"},
		{"&a {version: 1, <<: *a}", 1, "nested more than 32 deep"},
		{"version: 1\npolicies: [{routes: &r " + wide + "}" + strings.Repeat(",{routes: *r}", 300) + "]", 2, "expands to more than"},
		{strings.Repeat("#", 1<<20+1), 0, "larger than 1 MiB"},
	} {
		_, err := scenario.Parse([]byte(c.text))
		var mistake *scenario.Error
		require.ErrorAs(t, err, &mistake, c.cause)
		assert.Contains(t, mistake.Cause, c.cause)
		assert.Equal(t, c.line, mistake.Line, c.cause)
	}
}

func FuzzParse(f *testing.F) {
	data, err := os.ReadFile(fixture)
	require.NoError(f, err)
	f.Add(data)
	f.Add([]byte("version: 1\npolicies: [&a {quota: 1, window: 1s}, {<<: [*a]}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cfg, err := scenario.Parse(data)
		if err != nil {
			require.ErrorAs(t, err, new(*scenario.Error))
			require.NotRegexp(t, `[\x00-\x1f]`, err.Error())
			return
		}
		_, err = mocksrv.New(cfg)
		require.NoError(t, err)
	})
}

func ExampleParse() {
	cfg, err := scenario.Parse([]byte("version: 1\npolicies:\n  - {quota: 100, window: 1m}"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Policies[0].Quota, "in", cfg.Policies[0].Window)

	_, err = scenario.Parse([]byte("version: 1\npolicies:\n  - quota: 100"))
	fmt.Println(err)
	// Output:
	// 100 in 1m0s
	// line 3: window is required
}
