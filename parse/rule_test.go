package parse_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/parse"
)

// A rejection is a response, and its reading as summed up by summary.
type rejection struct {
	status              int
	headers, body, want string
}

// summary lists what a report says of a rejection, leaving out what it does not say.
func summary(r parse.Report) string {
	var parts []string
	add := func(said bool, text string) {
		if said {
			parts = append(parts, text)
		}
	}
	add(r.Verdict != parse.NoVerdict, r.Verdict.String())
	add(r.Rule != "", "("+r.Rule+")")
	add(r.RetryAfter > 0, fmt.Sprint("wait ", r.RetryAfter))
	add(r.DefaultPause > 0, fmt.Sprint("pause ", r.DefaultPause))
	add(r.Global, "global")
	add(r.NoProbe, "no-probe")
	return strings.Join(append(parts, described(r)...), " ")
}

func (c rejection) read(p *parse.Parser, body parse.Body) parse.Report {
	var r parse.Report
	body.Start = []byte(c.body)
	p.ParseBody(&r, c.status, header(c.headers), body, now)
	return r
}

func googleError(details string) string {
	return `{"error":{"code":429,"message":"You exceeded your current quota.","status":"RESOURCE_EXHAUSTED","details":[` + details +
		`,{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"34.07s"}]}}`
}

const (
	problemType = `{"type":"https://iana.org/assignments/http-problem-types#`
	secondary   = `"message":"You have exceeded a secondary rate limit."`
	bucket      = `"throttleStatus":{"maximumAvailable":1000.0,"currentlyAvailable":118,"restoreRate":50.0}}}}`
	shopifyLeft = "shopify[graphql] 118 of 1000 points, reset ?, window 20"
)

// The formats are the vendors', and the values are invented.
var rejections = []rejection{
	{429, "", ``, "throttle"},
	{429, "", `<html>Too Many Requests</html>`, "throttle"},
	{429, "Retry-After: 60 | Age: 1", ``, "throttle wait 1m0s"},
	{429, "x-rate-limit-reset-tokens: 55 | x-rate-limit-reset-requests: 70", ``, "throttle pause 55s openai[requests] ? of ? requests, reset 70, window ? openai[tokens] ? of ? tokens, reset 55, window ?"},

	{429, "", googleError(`{"violations":[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel-FreeTier","quotaValue":"10"}]}`),
		"throttle (Google: rate limit) wait 34.07s google[minute] ? of 10 requests, reset ?, window 60"},
	{429, "Retry-After: 40", "[" + googleError(`{"violations":[{"quotaId":"RequestsPerMinute","quotaValue":"10"},{"quotaId":"TokensPerMinute","quotaValue":"9000"}]}`) + "]",
		"throttle (Google: rate limit) wait 40s"},
	{429, "", googleError(`{"violations":[{"quotaId":"RequestsPerMinute"},{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}`), "final (Google: daily quota)"},
	{429, "", googleError(`{"metadata":{"quota_limit":"DailyRequests"}}`), "final (Google: daily quota)"},
	{403, "", `{"error":{"errors":[{"domain":"usageLimits","reason":"dailyLimitExceeded"}]}}`, "final (Google: daily quota)"},
	{403, "", `{"error":{"errors":[{"domain":"usageLimits","reason":"userRateLimitExceeded"}]}}`, "throttle (Google: rate limit)"},
	{403, "", `{"error":{"errors":[{"domain":"global","reason":"insufficientFilePermissions"}]}}`, ""},

	{429, "", `{"error":{"message":"Request too large for m: Limit 30000, Requested 36278.","type":"tokens","code":"rate_limit_exceeded"}}`, "final (OpenAI: request larger than the quota)"},
	{429, "", `{"error":{"message":"Rate limit reached for m.","type":"tokens","code":"rate_limit_exceeded"}}`, "throttle"},
	{429, "", `{"error":{"type":"insufficient_quota"}}`, "final (credit is gone)"},
	{429, "", `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`, "final (credit is gone)"},
	{429, "", `Insufficient Balance`, "final (credit is gone)"},
	{500, "", `insufficient_quota`, ""},
	{429, "anthropic-ratelimit-unified-5h-status: rejected | anthropic-ratelimit-unified-5h-reset: 1794312510 | anthropic-ratelimit-unified-7d-status: allowed | anthropic-ratelimit-unified-7d-reset: 1794912510", ``, "throttle wait 1m0s"},
	{429, "anthropic-ratelimit-unified-7d-status: rejected | anthropic-ratelimit-unified-7d-reset: 1794398850", ``, "throttle wait 24h0m0s"},

	{403, "", `{` + secondary + `}`, "throttle (GitHub: secondary limit) pause 1m0s no-probe"},
	{403, "X-GitHub-Request-Id: 1 | Retry-After: 7", ``, "throttle (GitHub: secondary limit) wait 7s pause 1m0s no-probe"},
	{403, "", `{"message":"API rate limit exceeded for user ID 1."}`, "throttle (rate-limit message)"},
	{403, "", `{"message":"Resource not accessible by integration"}`, ""},
	{400, "", `rate limit exceeded`, ""},

	{400, "", `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`, "throttle (AWS: throttling)"},
	{400, "x-amzn-ErrorType: ThrottlingException:http://internal.test/", ``, "throttle (AWS: throttling)"},
	{503, "x-amz-retry-after: 1500", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<Error>\r\n <Code>SlowDown</Code></Error>", "throttle (AWS: throttling) wait 1.5s"},
	{503, "", `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`, "throttle (AWS: throttling)"},
	{400, "", `<ErrorResponse xmlns="x"><Error><Code>PriorRequestNotComplete</Code></Error></ErrorResponse>`, "conflict (AWS: earlier request in progress)"},
	{400, "", `{"__type":"com.amazonaws.dynamodb.v20120810#TransactionInProgressException"}`, "conflict (AWS: earlier request in progress)"},
	{400, "", `{"__type":"a#ValidationException","message":"ThrottlingException"}`, ""},
	{400, "", `{"__type":"a#ItemCollectionSizeLimitExceededException"}`, ""},
	{502, "", `<Error><Code>SlowDown</Code></Error>`, ""},
	{503, "", `{"message":"upstream said SlowDown: rate limit exceeded"}`, ""},

	{429, "", `{"errcode":"M_LIMIT_EXCEEDED","retry_after_ms":2000}`, "throttle wait 2s"},
	{429, "", `{"ok":false,"error_code":429,"parameters":{"retry_after":35}}`, "throttle wait 35s"},
	{429, "", `{"retry_after":64.57,"global":true}`, "throttle wait 1m4.57s global"},
	{429, "", `{"retry_after":-1,"global":false}`, "throttle"},
	{429, "", `{"errorType":"RATE_LIMIT","policyName":"DAILY"}`, "final (HubSpot: daily quota)"},
	{429, "", `{"errorType":"RATE_LIMIT","policyName":"TEN_SECONDLY_ROLLING"}`, "throttle"},
	{429, "", `{"title":"UsageCapExceeded","type":"https://api.x.com/2/problems/usage-capped"}`, "final (X: monthly cap)"},
	{429, "", `{"error":{"code":"lock_timeout"}}`, "conflict (Stripe: object locked)"},
	{429, "Stripe-Rate-Limited-Reason: global-rate", ``, "throttle (Stripe: account limit) global"},
	{429, "Stripe-Rate-Limited-Reason: endpoint-rate", ``, "throttle"},
	{429, "RateLimit-Reason: jira-per-issue-on-write | Retry-After: 2", ``, "conflict (Jira: writes to one issue) wait 2s"},
	{429, "RateLimit-Reason: jira-quota-tenant-based", ``, "throttle (Jira: hourly quota) global"},
	{429, "", `{"details":{"causes":[{"reason":"DisruptionBudget"}],"retryAfterSeconds":10}}`, "conflict (Kubernetes: disruption budget) wait 10s"},
	{429, "", `{"took":7402,"updated":4000,"batches":5,"failures":[{"id":"` + strings.Repeat("x", 9000), "partly-ran (Elasticsearch: update, delete or reindex cut short)"},
	{429, "", `{"updated":4000,"failures":[{"status":429}]}`, "partly-ran (Elasticsearch: update, delete or reindex cut short)"},
	{429, "", `{"error":{"type":"es_rejected_execution_exception"},"status":429}`, "throttle"},
	{403, "", `[{"errorCode":"REQUEST_LIMIT_EXCEEDED","message":"TotalRequests Limit exceeded."}]`, "final (Salesforce: daily quota)"},
	{403, "", `[{"errorCode":"REQUEST_LIMIT_EXCEEDED","message":"ConcurrentPerOrgLongTxn Limit exceeded"}]`, "throttle (Salesforce: request limit)"},
	{403, "", `{"error":{"type":"OAuthException","code":4}}`, "throttle (Meta: app limit) pause 1m0s global no-probe"},
	{400, `X-Business-Use-Case-Usage: {"17":[{"estimated_time_to_regain_access":0},{"estimated_time_to_regain_access":19}]}`,
		`{"error":{"type":"OAuthException","code":80004}}`, "throttle (Meta: rate limit) wait 19m0s pause 1m0s no-probe"},
	{400, "", `{"error":{"type":"OAuthException","code":190}}`, ""},
	{418, "Retry-After: 120", ``, "throttle (Binance: ban) wait 2m0s global no-probe"},
	{418, "", `I am a teapot`, ""},
	{429, "", `{"code":-1003,"msg":"Too many requests."}`, "throttle (Binance: request weight) global no-probe"},
	{429, "X-MBX-USED-WEIGHT-1M: 5990", ``, "throttle (Binance: rate limit) no-probe"},
	{430, "", ``, "throttle (Shopify: suspected abuse)"},
	{429, "cf-mitigated: challenge", ``, "final (Cloudflare: browser challenge)"},
	{429, "", `{"errors":[{"code":971,"message":"Please wait and consider throttling your request speed"}]}`, "throttle (Cloudflare API: rate limit) no-probe"},
	{429, `Ratelimit-Policy: "default";q=1200;w=300`, ``, "throttle (Cloudflare API: rate limit) no-probe ietf[default] ? of 1200 requests, reset ?, window 300"},
	{429, "x-ms-ratelimit-microsoft.costmanagement-qpu-retry-after: 45 | x-ms-ratelimit-microsoft.consumption-retry-after: 30", ``, "throttle wait 45s"},
	{429, "x-ms-user-quota-remaining: 0 | x-ms-user-quota-resets-after: 00:01:03", ``, "throttle azure[user] 0 of ? requests, reset 63, window ?"},

	{429, "RateLimit-Policy: daily;q=9;w=86400, burst;q=5;w=1", problemType + `quota-exceeded","violated-policies":["Daily","other"]}`,
		"throttle (IETF: quota exceeded) ietf[daily] 0 of 9 requests, reset ?, window 86400 ietf[burst] ? of 5 requests, reset ?, window 1"},
	{503, "RateLimit: a;r=3;t=20", problemType + `temporary-reduced-capacity","violated-policies":["a"]}`,
		"throttle (IETF: reduced capacity) pause 20s ietf[a] 3 of ? requests, reset 20, window ?"},
	{429, "", problemType + `abnormal-usage-detected"}`, "throttle (IETF: abnormal usage)"},

	{200, "", `{"errors":[{"type":"RATE_LIMITED"}]}`, ""},
	{202, "", `{"code":110000,"retry_after":2}`, ""},
}

var graphQLAnswers = []rejection{
	{200, "", `{"data":{"viewer":null}}`, ""},
	{200, "X-RateLimit-Remaining: 0", `{"errors":[{"type":"RATE_LIMITED"}]}`, "throttle (GitHub: GraphQL quota) pause 1m0s x-ratelimit[] 0 of ? requests, reset ?, window ?"},
	{200, "", `{"data":null,"errors":[{"type":"RATE_LIMIT","code":"graphql_rate_limit"}]}`, "throttle (GitHub: GraphQL quota) pause 1m0s"},
	{200, "Retry-After: 90", `{"errors":[{` + secondary + `}]}`, "throttle (GitHub: secondary limit) wait 1m30s pause 1m0s no-probe"},
	{200, "", `{"errors":[{"message":"Throttled"}]}`, "throttle (Shopify: throttled)"},
	{200, "", `{"errors":[{"extensions":{"code":"THROTTLED"}}],"extensions":{"cost":{"requestedQueryCost":218,"actualQueryCost":null,` + bucket,
		"throttle (Shopify: throttled) pause 2s " + shopifyLeft},
	{200, "", `{"errors":[{"extensions":{"code":"THROTTLED"}}],"extensions":{"cost":{"requestedQueryCost":1001,` + bucket,
		"final (the request costs more than the whole quota) " + shopifyLeft},
	{200, "", `{"data":{"extensions":{"a":"` + strings.Repeat("x", 9000) + `"},"b":{"extensions":1}},` + "\n" + `"extensions":{"cost":{` + bucket, shopifyLeft},
	{200, "", `{"extensions":{"cost":{` + bucket[:len(bucket)-1] + `,"data":{"a":"` + strings.Repeat("x", 9000) + `"}}`, shopifyLeft},
	{200, "", `{"data":{"shop":{"extensions":{"cost":{` + bucket + `}}`, ""},
	{200, "Age: 9", `{"data":{},"extensions":{"cost":{` + bucket, ""},

	// Whatever has, or may have, data is never to be repeated.
	{200, "", `{"errors":[{"type":"RATE_LIMITED"}],"data":{"a":null}}`, ""},
	{200, "", `[{"errors":[{"type":"RATE_LIMITED"}]},{"data":{"a":1}}]`, ""},
	{200, "", `{"errors":[{"type":"RATE_LIMITED"}]} {"data":{"a":1}}`, ""},
	{200, "", `{"errors":[{"type":"RATE_LIMITED"}]`, ""},
	{200, "", `{"errors":[{"type":"RATE_LIMITED","message":"` + strings.Repeat("x", 9000) + `"}],"data":{"a":1}}`, ""},
	{200, "", `{"errors":[{"message":"Throttled","path":["pay"]}],"data":null}`, "partly-ran (GraphQL: execution had begun)"},
	{429, "", `{"data":{"a":1}}`, "partly-ran (GraphQL: execution had begun)"},
	{403, "", `{"data":null,"errors":[{"type":"FORBIDDEN","path":["a"]}]}`, ""},
}

func TestRules(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	for graphQL, cases := range map[bool][]rejection{false: rejections, true: graphQLAnswers} {
		for _, c := range cases {
			r := c.read(p, parse.Body{GraphQL: graphQL})
			assert.Equal(t, c.want, summary(r), "%d %s %.200s", c.status, c.headers, c.body)
			assert.Equal(t, r.Verdict == parse.Throttle, r.Throttled)
		}
	}
}

func TestQueryThatFailedPartwayIsAThrottle(t *testing.T) {
	t.Parallel()
	c := rejection{status: 200, body: `{"errors":[{"message":"Throttled","path":["orders"]}],"data":null}`}
	assert.True(t, c.read(newParser(t), parse.Body{GraphQL: true, ReadOnly: true}).Throttled)
}

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var packed bytes.Buffer
	w := newWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestCompressedBodies(t *testing.T) {
	t.Parallel()
	p, wait := newParser(t), `{"retry_after":3,"padding":"`
	for _, c := range []rejection{
		{429, "Content-Encoding: GZIP", compressed(gzip.NewWriter, wait), "throttle wait 3s"},
		{429, "Content-Encoding: deflate", compressed(zlib.NewWriter, wait), "throttle wait 3s"},
		{429, "Content-Encoding: gzip", wait, "throttle wait 3s"},
		{429, "Content-Encoding: br", "\x1b\x03\x00", "throttle"},
		{429, "Content-Encoding: gzip", compressed(gzip.NewWriter, strings.Repeat(" ", 8<<10)+"insufficient_quota"), "throttle"},
	} {
		assert.Equal(t, c.want, summary(c.read(p, parse.Body{})), c.headers)
	}
}

func TestBodyLimit(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	for status, want := range map[int]int{200: 0, 201: 0, 304: 0, 400: 8 << 10, 404: 0, 418: 0, 429: 8 << 10, 500: 0, 503: 8 << 10} {
		assert.Equal(t, want, p.BodyLimit(status, false), status)
	}
	assert.Equal(t, 1<<20, p.BodyLimit(200, true))
	assert.Zero(t, p.BodyLimit(201, true))
}

func TestDeepBodyIsReadOnlyToItsBound(t *testing.T) {
	t.Parallel()
	p := newParser(t)
	for depth, want := range map[int]string{10: "throttle wait 3s", 100: "throttle"} {
		c := rejection{status: 429, body: `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `,"retry_after":3}`}
		assert.Equal(t, want, summary(c.read(p, parse.Body{})), depth)
	}
}

func TestOwnRulesComeFirst(t *testing.T) {
	t.Parallel()
	p, err := parse.NewParser(parse.Dialect{Name: "acme", When: []string{"Acme-Trace"}, Rules: []parse.Rule{
		{Name: "busy", Statuses: []int{409}, Match: map[string]string{"fault.kind": "busy"}, Verdict: parse.Throttle,
			Values: map[string]parse.Role{"fault.back_in_ms": parse.RoleRetryAfterMillis}},
		{Name: "topping up", Statuses: []int{429}, Phrases: []string{"Insufficient Credit"}, Verdict: parse.Throttle, DefaultPause: time.Hour},
	}})
	require.NoError(t, err)
	for _, c := range []rejection{
		{409, "Acme-Trace: 1", `{"fault":{"kind":"busy","back_in_ms":1500}}`, "throttle (busy) wait 1.5s"},
		{409, "Acme-Trace: 1", `{"fault":{"kind":"not busy"}}`, ""},
		{429, "Acme-Trace: 1", `insufficient credit`, "throttle (topping up) pause 1h0m0s"},
		{429, "", `insufficient credit`, "final (credit is gone)"},
	} {
		assert.Equal(t, c.want, summary(c.read(p, parse.Body{})), c.body)
	}
	assert.Positive(t, p.BodyLimit(http.StatusConflict, false))
}

func TestBadRules(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*parse.Rule){
		"needs a Name":             func(r *parse.Rule) { r.Name = "" },
		"needs Statuses":           func(r *parse.Rule) { r.Statuses = nil },
		"neither 200 nor an error": func(r *parse.Rule) { r.Statuses = []int{202} },
		"Verdict, or Values":       func(r *parse.Rule) { r.Verdict = parse.NoVerdict },
		"valid Verdict":            func(r *parse.Rule) { r.Verdict = 9 },
		"DefaultPause is negative": func(r *parse.Rule) { r.DefaultPause = -1 },
		"a phrase is empty":        func(r *parse.Rule) { r.Phrases = []string{""} },
		"unexpected )":             func(r *parse.Rule) { r.Match = map[string]string{"code": "a)|(b"} },
		"with no index":            func(r *parse.Rule) { r.Match = map[string]string{"errors[0].code": "a"} },
		"names no valid header":    func(r *parse.Rule) { r.Values = map[string]parse.Role{"header:": parse.RoleRetryAfter} },
		"has no valid Role":        func(r *parse.Rule) { r.Values = map[string]parse.Role{"wait": 0} },
	} {
		rule := parse.Rule{Name: "a", Statuses: []int{429}, Verdict: parse.Final}
		spoil(&rule)
		_, err := parse.NewParser(parse.Dialect{Name: "acme", Rules: []parse.Rule{rule}})
		assert.ErrorContains(t, err, `dialect "acme": rule number 1: `, want)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParseBody(f *testing.F) {
	for graphQL, cases := range map[bool][]rejection{false: rejections, true: graphQLAnswers} {
		for _, c := range cases {
			f.Add(c.status, c.headers, c.body[:min(len(c.body), 400)], graphQL)
		}
	}
	p := newParser(f)
	f.Fuzz(func(t *testing.T, status int, headers, body string, graphQL bool) {
		r := rejection{status: status, headers: headers, body: body}.read(p, parse.Body{GraphQL: graphQL})
		require.GreaterOrEqual(t, min(r.RetryAfter, r.DefaultPause), time.Duration(0))
		for _, l := range r.Limits {
			requireSound(t, l)
		}
		if r.Throttled && status < 400 {
			var answer struct{ Data *json.RawMessage }
			if json.Unmarshal([]byte(body), &answer) == nil && strings.Count(strings.ToLower(body), "data") == strings.Count(body, "data") {
				require.Nil(t, answer.Data, "an answer with data was taken for a throttle")
			}
			require.True(t, graphQL && status == http.StatusOK)
		}
	})
}
