package transport_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/policy"
)

// progress is enough bytes to renew a download's attempts, and trickle is a tenth of that.
const progress, trickle = 70_000, 7_000

var archive = testkit.Numbered(4 * progress)

// cutWith returns a step that serves the archive, and fails a body with err after so many bytes.
func cutWith(size int, err error) fake.RoundTripper {
	return func(req *http.Request) (*http.Response, error) {
		rec := httptest.NewRecorder()
		testkit.ServeContent(rec, req, `"v1"`, archive)
		resp := rec.Result()
		if rec.Body.Len() > size {
			cut := io.MultiReader(io.LimitReader(resp.Body, int64(size)), iotest.ErrReader(err))
			resp.Body = &fake.Body{Reader: iotest.DataErrReader(cut)}
		}
		return resp, nil
	}
}

func cutAfter(size int) fake.RoundTripper { return cutWith(size, syscall.ECONNRESET) }

var uncut = cutAfter(len(archive))

func TestProgressRenewsADownloadsAttempts(t *testing.T) {
	t.Parallel()
	for name, assemble := range retryingAssemblies {
		inBubble(t, name, func(t *testing.T) {
			var events fake.Log
			s := fake.NewScript(cutAfter(progress))
			req := fake.Request(t.Context(), http.MethodGet, nil)
			r := fake.Send(assemble(s, oneSlot, headroom.WithMaxAttempts(2), headroom.WithHooks(events.Hooks())), req)
			require.NoError(t, r.Err)
			testkit.AssertText(t, archive, r.Body)
			assert.Len(t, s.Arrivals(), 4)
			assert.Equal(t, s.Arrivals()[0].At, time.Now(), "a download that is getting somewhere does not back off")
			assert.Empty(t, req.Header)

			assert.Equal(t, []string{"attempt 1: 200", "done 1: 200 answered", "retry 1: 0connection", "attempt 2: 206", "retry 1: 0connection"}, outline(&events)[:5])
			assert.Len(t, events.Reasons(), 1)
			assert.True(t, fake.Events[hooks.Retry](&events)[0].Resume)
			for i, e := range fake.Events[hooks.Attempt](&events) {
				assert.Equal(t, i > 0, e.Resume)
			}
			assert.Error(t, s.Arrivals()[3].Request.Context().Err(), "no resume's context outlives the body")
		})
	}
}

func TestWhenADownloadIsGivenUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		option headroom.CallOption
		steps  []fake.RoundTripper
		sent   int
		bytes  int
	}{
		"too little progress":    {headroom.MaxAttempts(4), []fake.RoundTripper{cutAfter(trickle)}, 4, 4 * trickle},
		"none at all":            {headroom.Idempotent(), []fake.RoundTripper{cutAfter(0)}, 5, 0},
		"the server stays down":  {headroom.MaxAttempts(3), []fake.RoundTripper{cutAfter(progress), fake.Answer(503)}, 3, progress},
		"the link has expired":   {headroom.MaxAttempts(3), []fake.RoundTripper{cutAfter(progress), fake.Answer(403)}, 2, progress},
		"retries are off":        {headroom.MaxAttempts(1), []fake.RoundTripper{cutAfter(progress)}, 1, progress},
		"the call will not wait": {headroom.NoWait(), []fake.RoundTripper{cutAfter(trickle)}, 1, trickle},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := script(c.steps...)
			r := s.get(headroom.ForCall(t.Context(), c.option))
			assert.Equal(t, syscall.ECONNRESET, r.Err, "the error is the one that a plain client gives")
			testkit.AssertText(t, archive[:c.bytes], r.Body)
			s.ended(t, c.sent, hooks.Answered)
			assertAtRest(t, s.Budgets())
		})
	}
	for name, err := range map[string]error{"middleware's own error": assert.AnError, "a body that middleware shortened": io.EOF} {
		inBubble(t, name, func(t *testing.T) {
			s := script(cutWith(progress, err))
			assert.Len(t, s.get(t.Context()).Body, progress)
			assert.Len(t, s.Arrivals(), 1)
		})
	}
	inBubble(t, "not a GET", func(t *testing.T) {
		s := script(cutAfter(progress))
		require.Error(t, s.send(fake.Request(t.Context(), http.MethodPost, nil)).Err)
		assert.Len(t, s.Arrivals(), 1)
	})
}

func TestPartsOfTheWrongLength(t *testing.T) {
	t.Parallel()
	part := func(last int, content string) fake.RoundTripper {
		return fake.AnswerWith(206, fake.NewBody(content), `ETag: "v1"`, fmt.Sprintf("Content-Range: bytes %d-%d/%d", progress, last, len(archive)))
	}
	for name, short := range map[string]fake.RoundTripper{
		"the server caps ranges": part(2*progress-1, archive[progress:2*progress]),
		"a part ends early":      part(len(archive)-1, archive[progress:2*progress]),
	} {
		inBubble(t, name, func(t *testing.T) {
			r := script(cutAfter(progress), short, uncut).get(t.Context())
			require.NoError(t, r.Err)
			testkit.AssertText(t, archive, r.Body)
		})
	}
	inBubble(t, "a part runs past its range", func(t *testing.T) {
		r := script(cutAfter(progress), part(progress+9, archive[progress:progress+10]+"extra")).get(t.Context())
		require.ErrorContains(t, r.Err, "more bytes than its Content-Range")
		assert.True(t, strings.HasPrefix(archive, r.Body))
	})
}

func TestResumeIsPacedAndRetried(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := scriptWith(headroom.WithLimit(policy.Limit{Host: "api.test", Rate: 1, Per: 10 * time.Second}),
			cutAfter(progress), fake.Fail(syscall.ECONNREFUSED), fake.Answer(429, "Retry-After: 30"), uncut)
		r := s.get(t.Context())
		require.NoError(t, r.Err)
		testkit.AssertText(t, archive, r.Body)
		require.Len(t, s.Gaps(), 3)
		assert.GreaterOrEqual(t, s.Gaps()[0], 10*time.Second)
		assert.GreaterOrEqual(t, s.Gaps()[2], 30*time.Second)
	})
}

func TestDownloadRidesOutARestart(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(40 * time.Second)
		s := script(cutAfter(progress), func(req *http.Request) (*http.Response, error) {
			if time.Now().Before(back) {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return uncut(req)
		})
		r := s.get(t.Context())
		require.NoError(t, r.Err)
		testkit.AssertText(t, archive, r.Body)
	})
}

func TestThrottlesLeaveADownloadItsAttempts(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		throttles := slices.Repeat([]fake.RoundTripper{fake.Answer(429, "Retry-After: 1")}, 6)
		cut := []fake.RoundTripper{cutAfter(trickle)}
		r := script(slices.Concat(throttles, cut, throttles, cut, []fake.RoundTripper{uncut})...).get(t.Context())
		require.NoError(t, r.Err)
		testkit.AssertText(t, archive, r.Body)
	})
}

func TestResumeEndsWithTheCallersInterest(t *testing.T) {
	t.Parallel()
	slowLimit := headroom.WithLimit(policy.Limit{Host: "api.test", Rate: 1, Per: time.Minute})
	for name, c := range map[string]struct {
		option headroom.Option
		first  fake.RoundTripper
	}{
		"in the backoff": {testkit.SteadyBackoff(time.Minute), cutAfter(trickle)},
		"in line":        {slowLimit, cutAfter(progress)},
		"in flight":      {oneSlot, cutAfter(progress)},
	} {
		for _, how := range []string{"Close", "cancel"} {
			inBubble(t, how+" "+name, func(t *testing.T) {
				s := scriptWith(c.option, c.first, fake.Hang)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp, err := s.Transport.RoundTrip(fake.Request(ctx, http.MethodGet, nil))
				require.NoError(t, err)
				stop, want := func() { _ = resp.Body.Close() }, error(syscall.ECONNRESET)
				if how == "cancel" {
					stop, want = cancel, context.Canceled
				}
				start := time.Now()
				time.AfterFunc(time.Second, stop)
				_, err = io.ReadAll(resp.Body)
				require.ErrorIs(t, err, want)
				assert.Equal(t, time.Second, time.Since(start))
				assertAtRest(t, s.Budgets())
			})
		}
	}
	inBubble(t, "Close as the rest arrives", func(t *testing.T) {
		var resp *http.Response
		var rest *fake.Body
		s := script(cutAfter(progress), func(req *http.Request) (*http.Response, error) {
			_ = resp.Body.Close()
			part, err := cutAfter(progress)(req)
			rest, _ = part.Body.(*fake.Body)
			return part, err
		})
		resp, _ = s.Transport.RoundTrip(fake.Request(t.Context(), http.MethodGet, nil))
		got, err := io.ReadAll(resp.Body)
		require.Error(t, err)
		assert.Len(t, got, progress)
		assert.Equal(t, 1, rest.Closes())
	})
}
