package transport_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/retry"
)

const (
	asJSON    = "Content-Type: application/json; charset=utf-8"
	throttled = `{"errors":[{"message":"Throttled"}]}`
	query     = `{"query":"{shop{name}}"}`
	mutation  = `{"query":"mutation{pay{id}}"}`
)

func saying(status int, text string, headers ...string) fake.RoundTripper {
	return func(req *http.Request) (*http.Response, error) {
		return fake.AnswerWith(status, fake.NewBody(text), headers...)(req)
	}
}

func requestTo(ctx context.Context, target, text string) *http.Request {
	method, path, _ := strings.Cut(target, " ")
	req, _ := http.NewRequestWithContext(ctx, method, "https://api.test"+path, strings.NewReader(text))
	return req
}

func TestWhatABodySaysDecidesTheRetry(t *testing.T) {
	t.Parallel()
	const partway = `{"errors":[{"message":"Throttled","path":["pay"]}],"data":null}`
	for name, c := range map[string]struct {
		target, request string
		status          int
		answer          string
		repeated        bool
	}{
		"AWS throttle":          {"POST /", "", 400, `{"__type":"a#ThrottlingException"}`, true},
		"AWS mistake":           {"POST /", "", 400, `{"__type":"a#ValidationException"}`, false},
		"conflict":              {"POST /pay", "", 429, `{"error":{"code":"lock_timeout"}}`, true},
		"partly ran":            {"PUT /orders", "", 429, `{"took":1,"batches":2}`, false},
		"GraphQL":               {"POST /admin/api/graphql.json", mutation, 200, throttled, true},
		"GraphQL by GET":        {"GET /GraphQL?query={a}", "", 200, partway, true},
		"query, partway":        {"POST /gql", query, 200, partway, true},
		"mutation, partway":     {"POST /graphql", mutation, 200, partway, false},
		"persisted, partway":    {"POST /graphql", `{"id":"7"}`, 200, partway, false},
		"GraphQL with data":     {"POST /graphql", query, 200, `{"errors":[{"message":"Throttled"}],"data":{"a":1}}`, false},
		"not GraphQL":           {"POST /search", query, 200, throttled, false},
		"a name like GraphQL's": {"GET /repos/graphql/issues", "", 200, throttled, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := script(saying(c.status, c.answer, asJSON), answerOK)
			r := s.send(requestTo(t.Context(), c.target, c.request))
			if c.repeated {
				testkit.AssertWhole(t, 200, r)
				return
			}
			assert.Equal(t, c.answer, r.Body)
			assert.Len(t, s.Arrivals(), 1)
		})
	}
}

func TestRejectionsThatHoldNobody(t *testing.T) {
	t.Parallel()
	transient := headroom.WithClassifier(func(context.Context, retry.Attempt) retry.Class { return retry.Transient })
	for name, c := range map[string]struct {
		option headroom.Option
		answer string
		holds  bool
	}{
		"throttle":   {nil, `{}`, true},
		"conflict":   {nil, `{"error":{"code":"lock_timeout"}}`, false},
		"final":      {nil, `{"error":{"code":"insufficient_quota"}}`, false},
		"partly ran": {nil, `{"took":1,"batches":2}`, false},
		"overruled":  {transient, `{}`, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := scriptWith(c.option, saying(429, c.answer, "Retry-After: 20"), answerOK)
			once := headroom.ForCall(t.Context(), headroom.MaxAttempts(1))
			assert.Equal(t, c.answer, s.get(once).Body)
			assert.Equal(t, c.holds, s.get(once).Took > 0)
		})
	}
}

func TestShouldRetryIsHonouredWhereSafe(t *testing.T) {
	t.Parallel()
	inBubble(t, "idempotent", func(t *testing.T) {
		testkit.AssertWhole(t, 200, script(fake.Answer(409, "X-Should-Retry: true"), answerOK).get(t.Context()))
	})
	inBubble(t, "not idempotent", func(t *testing.T) {
		s := script(fake.Answer(409, "X-Should-Retry: true"), answerOK)
		testkit.AssertWhole(t, 409, s.send(payment(t.Context())))
		s.ended(t, 1, hooks.Unsafe)
	})
}

func TestRetryAfterCountsOnASuccessCalledAThrottle(t *testing.T) {
	t.Parallel()
	inBubble(t, "classifier", func(t *testing.T) {
		s := scriptWith(headroom.WithClassifier(func(_ context.Context, a retry.Attempt) retry.Class {
			if a.Number == 1 {
				return retry.Throttled
			}
			return retry.Default
		}), fake.Answer(200, "Retry-After: 40"), answerOK)
		assertBetween(t, 40*time.Second, 45*time.Second, s.get(t.Context()).Took)
	})
}

func TestOnlySomeResponsesWaitForTheirBodies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		target, header string
		status         int
		delay          time.Duration
	}{
		"GraphQL":          {"POST /graphql", asJSON, 200, 250 * time.Millisecond},
		"a 400":            {"GET /", asJSON, 400, 250 * time.Millisecond},
		"a GraphQL stream": {"POST /graphql", "Content-Type: multipart/mixed", 200, 0},
		"a streamed 400":   {"GET /", "Content-Type: text/event-stream", 400, 0},
		"a 200":            {"POST /items", asJSON, 200, 0},
		"a 404":            {"GET /", asJSON, 404, 0},
	} {
		inBubble(t, name, func(t *testing.T) {
			late, server := io.Pipe()
			go func() {
				time.Sleep(time.Minute)
				_, _ = io.WriteString(server, throttled)
				_ = server.Close()
			}()
			r := script(fake.AnswerWith(c.status, late, c.header)).send(requestTo(t.Context(), c.target, query))
			assert.Equal(t, c.delay, r.Took)
			assert.Equal(t, throttled, r.Body)
		})
	}
}

// shopifyAnswer is an answer with about so many bytes of data, and the bucket at its end.
func shopifyAnswer(size int) string {
	return `{"data":{"a":[` + strings.Repeat(`{"id":"gid://shopify/Order/1"},`, size/31) + `{}]},"extensions":{"cost":{"requestedQueryCost":10,` +
		`"throttleStatus":{"maximumAvailable":1000000,"currentlyAvailable":999000,"restoreRate":1000000}}}}`
}

func TestLongGraphQLAnswersArriveWhole(t *testing.T) {
	t.Parallel()
	for size, budgets := range map[int]int{10: 1, 1<<20 - 1000: 1, 1<<20 + 1000: 0} {
		answer := shopifyAnswer(size)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, answer)
		}))
		defer server.Close()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/graphql", strings.NewReader(query))
		require.NoError(t, err)
		assert.Equal(t, answer, fake.Send(headroom.NewTransport(server.Client().Transport), req).Body, size)

		inBubble(t, "counted", func(t *testing.T) {
			s := script(saying(200, answer, asJSON))
			assert.Len(t, s.send(requestTo(t.Context(), "POST /graphql", query)).Body, len(answer))
			assert.Len(t, fake.Events[hooks.BudgetUpdated](&s.Log), budgets, size)
		})
	}
}

func TestCutGraphQLAnswerReachesTheCallerWithItsError(t *testing.T) {
	t.Parallel()
	cut := io.NopCloser(io.MultiReader(strings.NewReader(throttled[:20]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	r := script(fake.AnswerWith(200, cut, asJSON)).send(requestTo(t.Context(), "POST /graphql", query))
	assert.Equal(t, throttled[:20], r.Body)
	assert.ErrorIs(t, r.Err, io.ErrUnexpectedEOF)
}

// BenchmarkBodies times a whole call, body read, beside a like call whose body is not looked into.
func BenchmarkBodies(b *testing.B) {
	mistake := func(size int) string {
		return `{"__type":"a#ValidationException","message":"` + strings.Repeat("x", size) + `"}`
	}
	for _, c := range []struct {
		name, target string
		status       int
		answer       string
	}{
		{"unread/200B", "POST /items", 200, shopifyAnswer(0)},
		{"graphql/200B", "POST /graphql", 200, `{"data":{"a":"` + strings.Repeat("x", 180) + `"}}`},
		{"shopify/200B", "POST /graphql", 200, shopifyAnswer(0)},
		{"unread/64KiB", "POST /items", 200, shopifyAnswer(64 << 10)},
		{"shopify/64KiB", "POST /graphql", 200, shopifyAnswer(64 << 10)},
		{"unread/1MB", "POST /items", 200, shopifyAnswer(1e6)},
		{"shopify/1MB", "POST /graphql", 200, shopifyAnswer(1e6)},
		{"400/100B", "POST /", 400, mistake(50)},
		{"400/1MB", "POST /", 400, mistake(1e6)},
	} {
		b.Run(c.name, func(b *testing.B) {
			rt := headroom.NewTransport(saying(c.status, c.answer, asJSON))
			req := requestTo(b.Context(), c.target, "")
			b.ReportAllocs()
			for b.Loop() {
				resp, err := rt.RoundTrip(req)
				require.NoError(b, err)
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
			}
		})
	}
}
