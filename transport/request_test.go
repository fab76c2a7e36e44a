package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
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
)

func oneShot(ctx context.Context, content io.ReadCloser) *http.Request {
	req := fake.Request(ctx, http.MethodPut, nil)
	req.Body = content
	return req
}

func assertBodies(t *testing.T, s *fake.Script, attempts int, want string) {
	t.Helper()
	require.Len(t, s.Arrivals(), attempts)
	for i, a := range s.Arrivals() {
		if a.Body != want {
			t.Errorf("attempt %d carried %d bytes that are not the %d sent", i+1, len(a.Body), len(want))
		}
	}
}

func TestGetBodyReplays(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := script(fake.Answer(429), fake.Answer(429), answerOK)
		req := payment(t.Context())
		original := req.Body
		testkit.AssertWhole(t, 200, s.send(req))
		assertBodies(t, s.Script, 3, "amount=5")
		assert.Equal(t, original, req.Body)
		for _, a := range s.Arrivals() {
			assert.NotNil(t, a.Request.GetBody, "net/http's own retries need it")
			assert.EqualValues(t, 8, a.Request.ContentLength)
		}
	})
}

func TestGetBodyFailure(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]error{"an error": assert.AnError, "no body": nil} {
		inBubble(t, name, func(t *testing.T) {
			s, req := script(fake.Answer(429)), payment(t.Context())
			req.GetBody = func() (io.ReadCloser, error) { return nil, cause }
			testkit.AssertWhole(t, 429, s.send(req))
			s.ended(t, 1, hooks.NotReplayable)
		})
	}
	inBubble(t, "with no response to fall back on", func(t *testing.T) {
		req := fake.Request(t.Context(), http.MethodPut, strings.NewReader("x"))
		req.GetBody = func() (io.ReadCloser, error) { return nil, assert.AnError }
		err := script(fake.Fail(io.EOF)).send(req).Err
		require.ErrorIs(t, err, assert.AnError)
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestOneShotBody(t *testing.T) {
	t.Parallel()
	for size, attempts := range map[int]int{0: 3, 1: 3, 10_000: 3, 1 << 20: 3, 1<<20 + 1: 1, 3 << 20: 1} {
		want := testkit.Numbered(size)
		for _, length := range []int64{0, int64(size)} {
			inBubble(t, fmt.Sprintf("%d bytes declared as %d", size, length), func(t *testing.T) {
				s, content := script(fake.Answer(503), fake.Fail(io.EOF), answerOK), fake.NewBody(want)
				req := oneShot(t.Context(), content)
				req.ContentLength = length
				r := s.send(req)
				assertBodies(t, s.Script, attempts, want)
				assert.Equal(t, 1, content.Closes())
				assert.Equal(t, length, s.Arrivals()[0].Request.ContentLength)
				if attempts == 1 {
					testkit.AssertWhole(t, 503, r)
					s.ended(t, 1, hooks.NotReplayable)
				}
			})
		}
	}
	inBubble(t, "that fails is not sent again", func(t *testing.T) {
		s := script(answerOK)
		err := s.send(oneShot(t.Context(), io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))))).Err
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Equal(t, []hooks.Reason{hooks.NotReplayable}, s.Reasons())
	})
	inBubble(t, "is closed when the call is cancelled between attempts", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		content := fake.NewBody("x")
		script(fake.Answer(429, "Retry-After: 30")).send(oneShot(ctx, content))
		assert.Equal(t, 1, content.Closes())
	})
}

// firstThen answers the first attempt with first, which has the body to itself, and the rest with s.
func firstThen(first fake.RoundTripper, s *fake.Script) http.RoundTripper {
	var started atomic.Bool
	return headroom.NewTransport(fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
		if started.Swap(true) {
			return s.RoundTrip(req)
		}
		return first(req)
	}))
}

func TestOneShotBodyAfterAnEarlyAnswer(t *testing.T) {
	t.Parallel()
	inBubble(t, "is never read ahead of the network", func(t *testing.T) {
		want := testkit.Numbered(3 << 20)
		source, s := strings.NewReader(want), fake.NewScript(answerOK)
		fake.Send(firstThen(func(req *http.Request) (*http.Response, error) {
			_, _ = io.ReadFull(req.Body, make([]byte, 10))
			synctest.Wait()
			assert.Equal(t, len(want)-10, source.Len())
			return fake.Reply(429), req.Body.Close()
		}, s), oneShot(t.Context(), io.NopCloser(source)))
		assertBodies(t, s, 1, want)
	})
	inBubble(t, "of any size is sent again if it was never read", func(t *testing.T) {
		want, s := testkit.Numbered(3<<20), fake.NewScript(answerOK)
		req := oneShot(t.Context(), fake.NewBody(want))
		req.ContentLength = int64(len(want))
		fake.Send(firstThen(func(req *http.Request) (*http.Response, error) { return fake.Reply(429), req.Body.Close() }, s), req)
		assertBodies(t, s, 1, want)
	})
	inBubble(t, "loses nothing to the attempt that is still reading", func(t *testing.T) {
		source, producer := io.Pipe()
		go func() {
			for _, part := range []string{"one ", "two ", "three"} {
				fmt.Fprint(producer, part)
				time.Sleep(time.Minute)
			}
			_ = producer.Close()
		}()
		s, stale := fake.NewScript(answerOK), make(chan error, 1)
		fake.Send(firstThen(func(req *http.Request) (*http.Response, error) {
			go func() {
				defer req.Body.Close()
				_, err := io.Copy(io.Discard, req.Body)
				stale <- err
			}()
			time.Sleep(time.Second)
			return fake.Reply(429), nil
		}, s), oneShot(t.Context(), source))
		assertBodies(t, s, 1, "one two three")
		assert.Error(t, <-stale, "a cut-off attempt must not look complete")
	})
	inBubble(t, "that outgrows its copy during the drain leaves the response whole", func(t *testing.T) {
		r := fake.Send(firstThen(func(req *http.Request) (*http.Response, error) {
			upload := testkit.ReaderFunc(func([]byte) (int, error) {
				defer req.Body.Close()
				_, _ = io.Copy(io.Discard, req.Body)
				return 0, io.EOF
			})
			return fake.AnswerWith(503, io.NopCloser(io.MultiReader(upload, strings.NewReader(fake.Text))))(req)
		}, fake.NewScript(answerOK)), oneShot(t.Context(), fake.NewBody(testkit.Numbered(2<<20))))
		testkit.AssertWhole(t, 503, r)
	})
	inBubble(t, "goes on streaming once the call has returned", func(t *testing.T) {
		var upload io.ReadCloser
		content := fake.NewBody("duplex")
		fake.Send(firstThen(func(req *http.Request) (*http.Response, error) {
			upload = req.Body
			return answerOK(req)
		}, nil), oneShot(t.Context(), content))
		got, err := io.ReadAll(upload)
		require.NoError(t, err)
		assert.Equal(t, "duplex", string(got))
		require.NoError(t, upload.Close())
		assert.Equal(t, 1, content.Closes())
	})
}

func TestFileBody(t *testing.T) {
	t.Parallel()
	content := testkit.Numbered(2 << 20)
	inBubble(t, "is replayed from where it stood", func(t *testing.T) {
		f := testkit.TempFile(t, content)
		_, err := f.Seek(100, io.SeekStart)
		require.NoError(t, err)
		s := script(fake.Answer(503), answerOK)
		testkit.AssertWhole(t, 200, s.send(oneShot(t.Context(), f)))
		assertBodies(t, s.Script, 2, content[100:])
		require.ErrorIs(t, f.Close(), os.ErrClosed)
	})
	inBubble(t, "is not replayed once it has changed", func(t *testing.T) {
		f := testkit.TempFile(t, content)
		time.AfterFunc(time.Second, func() { assert.NoError(t, os.Truncate(f.Name(), 5)) })
		s := script(fake.Answer(503, "Retry-After: 2"), answerOK)
		testkit.AssertWhole(t, 503, s.send(oneShot(t.Context(), f)))
		s.ended(t, 1, hooks.NotReplayable)
		require.ErrorIs(t, f.Close(), os.ErrClosed)
	})
	t.Run("that is a pipe is copied", func(t *testing.T) {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		fmt.Fprint(w, "piped")
		require.NoError(t, w.Close())
		s := scriptWith(testkit.SteadyBackoff(0), fake.Answer(503), answerOK)
		s.send(oneShot(t.Context(), r))
		assertBodies(t, s.Script, 2, "piped")
	})
}

func TestPlainRequestPassesUntouched(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, req := script(fake.Answer(503), answerOK), oneShot(t.Context(), http.NoBody)
		s.send(req)
		require.Len(t, s.Arrivals(), 2)
		for _, a := range s.Arrivals() {
			assert.Equal(t, http.NoBody, a.Request.Body)
		}
	})
}

func TestSignerRunsAfreshAfterEachWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := fake.NewScript(fake.Answer(429, "Retry-After: 5"), fake.Answer(503), answerOK)
		sign := fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Add("Nonce", time.Now().String())
			return s.RoundTrip(req)
		})
		req := fake.Request(t.Context(), http.MethodGet, nil)
		testkit.AssertWhole(t, 200, fake.Send(headroom.NewTransport(sign), req))
		for _, a := range s.Arrivals() {
			assert.Equal(t, []string{a.At.String()}, a.Request.Header["Nonce"])
		}
		assert.Empty(t, req.Header)
	})
}

// stuckBody makes Close wait for Read, as some bodies do.
type stuckBody struct{ release chan struct{} }

func (b *stuckBody) Read([]byte) (int, error) {
	<-b.release
	return 0, io.EOF
}

func (b *stuckBody) Close() error {
	<-b.release
	return nil
}

func TestDiscardedResponses(t *testing.T) {
	t.Parallel()
	inBubble(t, "are closed before the wait", func(t *testing.T) {
		first := fake.NewBody("busy")
		time.AfterFunc(time.Second, func() { assert.Equal(t, 1, first.Closes()) })
		script(fake.AnswerWith(503, first, "Retry-After: 5"), answerOK).get(t.Context())
	})
	inBubble(t, "are read no further than 64 KiB", func(t *testing.T) {
		source := strings.NewReader(testkit.Numbered(1 << 20))
		testkit.AssertWhole(t, 200, script(fake.AnswerWith(429, io.NopCloser(source)), answerOK).get(t.Context()))
		assert.Equal(t, 1<<20-(64<<10+1), source.Len())
	})
	inBubble(t, "cannot hold the call by stalling", func(t *testing.T) {
		stuck := &stuckBody{release: make(chan struct{})}
		defer close(stuck.release)
		r := script(fake.AnswerWith(429, stuck, "Retry-After: 1"), answerOK).get(t.Context())
		testkit.AssertWhole(t, 200, r)
		assert.Less(t, r.Took, 2*time.Second)
	})
}

func TestLookLeavesABodysErrorToTheCaller(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		broken := io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)))
		r := scriptWith(headroom.WithMaxAttempts(1), fake.AnswerWith(429, broken)).get(t.Context())
		assert.Equal(t, "half", r.Body)
		require.ErrorIs(t, r.Err, io.ErrUnexpectedEOF)
	})
}
