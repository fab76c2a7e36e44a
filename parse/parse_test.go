package parse_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/parse"
)

// now is 1794312450 in Unix time.
var now = time.Date(2026, time.November, 10, 12, 7, 30, 0, time.UTC)

const date = "Date: Tue, 10 Nov 2026 12:07:30 GMT"

// header reads lines of "Name: value" separated by " | ".
func header(text string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(text, " | ") {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

func read(status int, text string) parse.Report {
	return parse.Response(&http.Response{StatusCode: status, Header: header(text)}, now)
}

func only(t *testing.T, r parse.Report) parse.Limit {
	t.Helper()
	require.Len(t, r.Limits, 1)
	return r.Limits[0]
}

func described(r parse.Report) []string {
	var all []string
	for _, l := range r.Limits {
		all = append(all, fmt.Sprintf("%s[%s] %s", l.Dialect, l.Name, figuresOf(l)))
	}
	return all
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, headers string
		want          []string
	}{
		{"a plain trio has no name", "X-RateLimit-Limit: 60 | X-RateLimit-Remaining: 9 | X-RateLimit-Reset: 5", []string{
			"x-ratelimit[] 9 of 60 requests, reset 5, window ?",
		}},
		{"a lone unnamed policy adds no name", "RateLimit-Limit: 60, 60;w=3600 | RateLimit-Remaining: 9", []string{
			"ratelimit[] 9 of 60 requests, reset ?, window 3600",
		}},
		{"draft 3 names the policy that is tightest", `RateLimit-Limit: 500, 10;w=1;name="a, b", 500;w=60 | RateLimit-Remaining: 4 | RateLimit-Reset: 9`, []string{
			"ratelimit[500/60s] 4 of 500 requests, reset 9, window 60", "ratelimit[10/1s] ? of 10 requests, reset ?, window 1",
		}},
		{"a reset picks among policies of one size", "RateLimit: limit=10, remaining=4, reset=30 | RateLimit-Policy: 10;w=1, 10;w=3600, 10;w=60", []string{
			"ietf-07[10/60s] 4 of 10 requests, reset 30, window 60",
			"ietf[10/1s] ? of 10 requests, reset ?, window 1", "ietf[10/3600s] ? of 10 requests, reset ?, window 3600",
		}},
		{"draft 7 may leave out remaining", "RateLimit: limit=10, reset=3", []string{"ietf-07[] ? of 10 requests, reset 3, window ?"}},
		{"stacked limiters on different drafts", `RateLimit: limit=10, remaining=4, reset=3 | RateLimit: "day";r=70;t=900 | RateLimit: "bad`, []string{
			"ietf[day] 70 of ? requests, reset 900, window ?", "ietf-07[] 4 of 10 requests, reset 3, window ?",
		}},
		{"stacked limiters with one name", "RateLimit: a;r=1, a;r=70 | RateLimit-Policy: a;q=5;w=1, a;q=90;w=60", []string{
			"ietf[a] 1 of 5 requests, reset ?, window 1", "ietf[a 90/60s] 70 of 90 requests, reset ?, window 60",
		}},
		{"policies that look alike stay two", "RateLimit: a;r=4;t=1, b;r=4;t=1 | RateLimit-Policy: a;q=5;w=1, b;q=5;w=1", []string{
			"ietf[a] 4 of 5 requests, reset 1, window 1", "ietf[b] 4 of 5 requests, reset 1, window 1",
		}},
		{"a repeated item is one", "RateLimit: a;r=4;t=1 | RateLimit: a;r=4;t=1 | RateLimit-Policy: a;q=5;w=1 | RateLimit-Policy: a;q=5;w=1", []string{
			"ietf[a] 4 of 5 requests, reset 1, window 1",
		}},
		{"one policy over two partitions", "RateLimit: a;r=1;pk=:YQ==:, a;r=2;pk=:Yg==: | RateLimit-Policy: a;q=5;w=1", []string{
			"ietf[a] 1 of 5 requests, reset ?, window 1", "ietf[a] 2 of 5 requests, reset ?, window 1",
		}},
		{"parameters of other drafts", `RateLimit: a;w=60;r=4;a="x";t=9 | RateLimit-Policy: a;l=5;w=60;qu="request"`, []string{
			"ietf[a] 4 of 5 requests, reset 9, window 60",
		}},
		{"a quoted comma", `RateLimit: "a, b=c";r=4`, []string{"ietf[a, b=c] 4 of ? requests, reset ?, window ?"}},
		{"a bad reset is dropped alone", "RateLimit: a;r=4;t=-1, b;r=5;t=999999999999999", []string{
			"ietf[a] 4 of ? requests, reset ?, window ?", "ietf[b] 5 of ? requests, reset ?, window ?",
		}},
		{"a named policy and a trio on a skewed clock", "RateLimit: a;r=4;t=9 | X-RateLimit-Limit: 5 | X-RateLimit-Remaining: 4 | X-RateLimit-Reset: 1794312999", []string{
			"ietf[a] 4 of 5 requests, reset 9, window ?",
		}},
		{"two trios of one size", "RateLimit-Limit: 5, 5, 5 | RateLimit-Remaining: 4, 4, 4 | RateLimit-Reset: 1, 60, 900", []string{
			"ratelimit[] 4 of 5 requests, reset 1, window ?", "ratelimit[5] 4 of 5 requests, reset 60, window ?",
			"ratelimit[5 #3] 4 of 5 requests, reset 900, window ?",
		}},
		{"dates in a list", "X-RateLimit-Remaining: 1, 2 | X-RateLimit-Reset: Tue, 10 Nov 2026 12:07:40 GMT, Tue, 10 Nov 2026 12:07:50 GMT", []string{
			"x-ratelimit[] 1 of ? requests, reset 10, window ?", "x-ratelimit[x-ratelimit] 2 of ? requests, reset 20, window ?",
		}},
		{"GitHub's resource", "X-RateLimit-Limit: 30 | X-RateLimit-Used: 18 | X-RateLimit-Resource: search", []string{
			"github[search] 12 of 30 requests, reset ?, window ?",
		}},
		{"Bitbucket is not GitHub", "X-RateLimit-Limit: 60, 60;w=3600 | X-RateLimit-Remaining: 7 | X-RateLimit-Resource: api | X-RateLimit-NearLimit: true", []string{
			"atlassian[api] 7 of 60 requests, reset ?, window 3600",
		}},
		{"units and windows in names", "x-ratelimit-remaining-project-tokens: 7 | x-ratelimit-remaining-req-10-second: 3 | x-ratelimit-remaining-month: 2", []string{
			"openai[project-tokens] 7 of ? tokens, reset ?, window ?", "openai[req-10-second] 3 of ? requests, reset ?, window 10",
			"kong[month] 2 of ? requests, reset ?, window 2592000",
		}},
		{"Riot's windows", "X-App-Rate-Limit: 20:1,100:120 | X-App-Rate-Limit-Count: 4:1", []string{
			"riot[app/1s] 16 of 20 requests, reset ?, window 1", "riot[app/120s] ? of 100 requests, reset ?, window 120",
		}},
		{"Salesforce's two counts", "Sforce-Limit-Info: api-usage=25/5000; per-app-api-usage=17/250(appName=sample)", []string{
			"salesforce[api-usage] 4975 of 5000 requests, reset ?, window ?", "salesforce[per-app-api-usage] 233 of 250 requests, reset ?, window ?",
		}},
		{"X's daily cap", "x-user-limit-24hour-limit: 17 | x-user-limit-24hour-remaining: 16", []string{
			"twitter[user-day] 16 of 17 requests, reset ?, window 86400",
		}},
		{"a lone usage is not Strava's", "X-RateLimit-Limit: 60 | X-RateLimit-Usage: 20", []string{
			"strava[overall] 40 of 60 requests, reset ?, window ?",
		}},
		{"Azure's placeholders", "x-ratelimit-limit-tokens: -1 | x-ratelimit-remaining-tokens: -1 | x-ratelimit-reset-tokens: 0", nil},
		{"Tyk's unlimited", "X-RateLimit-Limit: -1 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1794312999", nil},
		{"a success under a quota of zero", "X-RateLimit-Limit: 0 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1794312999", nil},
		{"a negative count on a success", "RateLimit-Limit: 20 | RateLimit-Remaining: -8", []string{"ratelimit[] ? of 20 requests, reset ?, window ?"}},
		{"a count too large to be exact", "X-RateLimit-Limit: 9223372036854775807 | X-RateLimit-Remaining: 1e3", nil},
	} {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, described(read(http.StatusOK, c.headers))) })
	}
}

func TestResets(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	for value, want := range map[string]struct {
		wait, precision time.Duration
		absolute        bool
	}{
		"7":                               {7000 * ms, time.Second, false},
		"7.000":                           {7000 * ms, ms, false},
		"0.0004":                          {400 * time.Microsecond, ms, false},
		"1m7s":                            {67000 * ms, time.Second, false},
		"20ms":                            {20 * ms, ms, false},
		"999999999":                       {999999999 * time.Second, time.Second, false},
		"1794312457":                      {7000 * ms, time.Second, true},
		"1794312457.25":                   {7250 * ms, ms, true},
		"1794312457000":                   {7000 * ms, ms, true},
		"1000000000":                      {0, time.Second, true},
		"2026-11-10T12:07:37.123456Z":     {7123456 * time.Microsecond, ms, true},
		"2026-11-10T13:07:37+0100":        {7000 * ms, time.Second, true},
		"2026-11-10 12:07:37 UTC":         {7000 * ms, time.Second, true},
		"Tue, 10 Nov 2026 07:07:37 -0500": {7000 * ms, time.Second, true},
		"Tue, 10 Nov 2026 12:07:37 EST":   {parse.Unknown, 0, false},
		"9999-12-31T23:59:59Z":            {parse.Unknown, 0, false},
		"99999999999":                     {parse.Unknown, 0, false},
		"9999999h":                        {parse.Unknown, 0, false},
		"-1s":                             {parse.Unknown, 0, false},
	} {
		r := read(http.StatusOK, date+" | X-RateLimit-Remaining: 1 | X-RateLimit-Reset: "+value)
		l := only(t, r)
		assert.Equal(t, want.wait, l.Reset, value)
		assert.Equal(t, want.precision, l.Precision, value)
		assert.Equal(t, want.absolute, !l.ResetAt.IsZero(), value)
		if want.absolute {
			assert.Equal(t, now, r.Date, value)
			assert.Equal(t, want.wait, max(0, l.ResetAt.Sub(r.Date)), value)
		}
	}
}

func TestUnixTimesOnTheClockOfSynctest(t *testing.T) {
	t.Parallel()
	start := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, value := range []string{"946684860", "946684860000"} {
		r := parse.Response(&http.Response{Header: header("X-RateLimit-Reset: " + value)}, start)
		assert.Equal(t, time.Minute, only(t, r).Reset, value)
	}
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	for headers, want := range map[string][2]string{
		"RateLimit: a;r=1;pk=:YWI=:":                                                 {"ab", ""},
		"RateLimit: a;r=1;pk=:YWI:":                                                  {"ab", ""},
		"RateLimit: a;r=1;t=1 | RateLimit-Policy: a;q=2;pk=:YQ:":                     {"a", ""},
		"RateLimit: a;a=1 | RateLimit-Partition: A;user_id;method=GET":               {"", "GET"},
		"RateLimit: a;a=1 | RateLimit-Partition: b;method=GET":                       {"", ""},
		"RateLimit: a;a=1;w=1;pk=:R0VUH2Fs: | RateLimit-Partition: a;user_id;method": {"GET\x1fal", "GET"},
		"RateLimit: a;a=1;pk=:YWI=: | RateLimit-Partition: a;method":                 {"ab", ""},
	} {
		l := only(t, read(http.StatusOK, headers))
		assert.Equal(t, want, [2]string{l.Key, l.Method}, headers)
	}
}

func TestCostsAndRefills(t *testing.T) {
	t.Parallel()
	for headers, want := range map[string][2]float64{
		"RateLimit: a;a=9;c=5":                                                                  {5, 0},
		"RateLimit: a;a=9;w=1;c=0":                                                              {0, 0},
		"X-Rate-Limit-Remaining: 9 | X-Request-Cost: 0.25":                                      {0.25, 0},
		"X-RateLimit-Complexity-Remaining: 9 | X-Complexity: 66":                                {66, 0},
		"x-ratelimit-remaining-tokens-minute: 9 | x-ratelimit-tokens-query-cost: 310":           {310, 0},
		"x-ratelimit-remaining-req-minute: 9 | x-ratelimit-tokens-query-cost: 310":              {parse.Unknown, 0},
		"x-amzn-RateLimit-Limit: 0.5":                                                           {parse.Unknown, 0.5},
		"X-RateLimit-Remaining: 3 | X-RateLimit-FillRate: 10 | X-RateLimit-Interval-Seconds: 5": {parse.Unknown, 2},
	} {
		l := only(t, read(http.StatusOK, headers))
		assert.Equal(t, want, [2]float64{l.Cost, l.Refill}, headers)
	}
}

func TestSignals(t *testing.T) {
	t.Parallel()
	const spent = "X-RateLimit-Remaining: 0"
	nineSeconds := parse.Report{HasRetryAfter: true, RetryAfter: 9 * time.Second}
	throttle := func(r parse.Report) parse.Report {
		r.Verdict, r.Throttled = parse.Throttle, true
		return r
	}
	for _, c := range []struct {
		status  int
		headers string
		want    parse.Report
	}{
		{403, spent + " | X-RateLimit-Resource: core", throttle(parse.Report{DefaultPause: time.Minute})},
		{403, "X-RateLimit-Remaining: 7 | X-RateLimit-Resource: core", parse.Report{DefaultPause: time.Minute}},
		{429, "X-GitHub-Request-Id: 1", throttle(parse.Report{DefaultPause: time.Minute})},
		{403, "Retry-After: 9", throttle(nineSeconds)},
		{420, "Retry-After: 9", throttle(nineSeconds)},
		{503, "Retry-After: 9", nineSeconds},
		{503, spent + " | Retry-After: 9", nineSeconds},
		{404, spent + " | Retry-After: 9", nineSeconds},
		{429, spent, throttle(parse.Report{})},
		{400, spent, parse.Report{}},
		{400, "X-RateLimit-Requests-Remaining: 0", throttle(parse.Report{})},
		{429, "Retry-After: 9 | Retry-After-Ms: 250", throttle(parse.Report{HasRetryAfter: true, RetryAfter: 250 * time.Millisecond})},
		{429, "Retry-After: 2 | Retry-After: 9", throttle(nineSeconds)},
		{429, "Retry-After: -5", throttle(parse.Report{})},
		{429, "X-RateLimit-Global: true", throttle(parse.Report{Global: true, Scope: parse.PerResource})},
		{429, "X-RateLimit-Scope: global", throttle(parse.Report{Global: true, Scope: parse.PerResource})},
		{429, "X-RateLimit-Scope: shared", throttle(parse.Report{Scope: parse.PerResource})},
		{200, "X-RateLimit-Bucket: abc | " + spent, parse.Report{Scope: parse.PerResource}},
		{200, "x-ratelimit-remaining-tokens: 1", parse.Report{Scope: parse.PerModel}},
		{200, "anthropic-ratelimit-requests-remaining: 1", parse.Report{Scope: parse.PerModel}},
		{200, "X-RateLimit-Remaining-Minute: 1", parse.Report{}},
		{409, "X-Should-Retry: true", parse.Report{Advice: parse.DoRetry}},
		{500, "Stripe-Should-Retry: False | X-Should-Retry: true", parse.Report{Advice: parse.DoNotRetry}},
		{403, "Age: 3 | Retry-After: 9", throttle(nineSeconds)},
		{403, "Age: 3 | " + spent, parse.Report{Cached: true}},
		{200, "Age: 3 | Retry-After: 9", parse.Report{Cached: true}},
		{200, "Age: soon | X-From-Cache: 0", parse.Report{}},
	} {
		got := read(c.status, c.headers)
		got.Limits = nil
		assert.Equal(t, c.want, got, "%d %s", c.status, c.headers)
	}
}

func TestBounds(t *testing.T) {
	t.Parallel()
	items := func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = fmt.Sprintf(`"p,%d";r=1`, i)
		}
		return "RateLimit: " + strings.Join(list, ",")
	}
	assert.Len(t, read(200, items(64)).Limits, 64)
	assert.Empty(t, read(200, items(65)).Limits)
	assert.Empty(t, read(200, items(33)+" | "+items(32)).Limits)

	padded := func(size int) string {
		return `RateLimit: a;r=1;x="` + strings.Repeat("x", size-len(`a;r=1;x=""`)) + `"`
	}
	assert.Len(t, read(200, padded(8192)).Limits, 1)
	r := read(429, padded(8193)+" | Retry-After: 3")
	assert.Empty(t, r.Limits)
	assert.Equal(t, 3*time.Second, r.RetryAfter, "other fields are still read")

	h := header("Retry-After: 3")
	for i := range 5000 {
		h.Set(fmt.Sprint("X-Ms-RateLimit-Remaining-", i), "1")
	}
	r = parse.Response(&http.Response{StatusCode: 429, Header: h}, now)
	assert.Len(t, r.Limits, 64)
	assert.Equal(t, 3*time.Second, r.RetryAfter)
}

func TestOddHeaderMaps(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	for _, h := range []http.Header{nil, {"": {"1"}}, {"Retry-After": nil, "Age": {}, "Date": {}, "Ratelimit": {""}}} {
		r := read(429, "Retry-After: 1 | RateLimit: a;r=1")
		p.ParseInto(&r, 503, h, now)
		assert.Equal(t, parse.Report{Limits: []parse.Limit{}}, r)
	}
}

func TestOneParserServesManyHosts(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			var r parse.Report
			for i := range 600 { // more policies and dates than the parser remembers
				n := 1 + (i+worker)%500
				p.ParseInto(&r, 200, http.Header{
					"Ratelimit-Policy": {fmt.Sprintf("%d;w=900", n)},
					"Ratelimit-Limit":  {fmt.Sprint(n)},
					"Ratelimit-Reset":  {fmt.Sprint(now.Unix())},
					"Date":             {now.Add(-time.Duration(n) * time.Second).Format(http.TimeFormat)},
				}, now)
				if !assert.Equal(t, []string{fmt.Sprintf("ietf[] ? of %d requests, reset %d, window 900", n, n)}, described(r)) {
					return
				}
			}
		})
	}
	wg.Wait()
}
