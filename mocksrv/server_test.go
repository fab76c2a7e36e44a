package mocksrv_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

func TestScript(t *testing.T) {
	cfg := mocksrv.Limit(1, time.Hour)
	cfg.Script = []mocksrv.Reply{
		{Status: 429, RetryAfter: 2 * time.Second},
		{Status: 503, Body: "later", Header: http.Header{"x-should-retry": {"false"}}},
		{Status: 204},
		{Status: 200},
	}
	bothWays(t, "", cfg, func(t *testing.T, srv *mocksrv.Server) {
		a := get(t, srv, "/")
		assert.Equal(t, "429 2", fmt.Sprint(a.status, " ", a.header.Get("Retry-After")))
		a = get(t, srv, "/")
		assert.Equal(t, "503 later false", fmt.Sprint(a.status, " ", a.body, " ", a.header.Get("X-Should-Retry")))
		assert.Equal(t, http.StatusNoContent, get(t, srv, "/").status)
		assert.JSONEq(t, `{"ok":true}`, get(t, srv, "/").body)
		assert.Equal(t, 1, drain(t, srv, "/"))
		assert.Equal(t, mocksrv.Stats{Requests: 6, Accepted: 1, Rejected: 1, Injected: 4}, srv.Stats())
	})
}

func TestLatency(t *testing.T) {
	cfg := mocksrv.Config{Latency: 400 * time.Millisecond, Script: []mocksrv.Reply{{Delay: time.Second}}}
	bubble(t, "counted halfway", cfg, func(t *testing.T, srv *mocksrv.Server) {
		start := time.Now()
		get(t, srv, "/")
		assert.Equal(t, 1400*time.Millisecond, time.Since(start))
		assert.Equal(t, 200*time.Millisecond, srv.Requests()[0].Time.Sub(start))
	})
	bubble(t, "jitter", mocksrv.Config{Latency: time.Second, Jitter: time.Second}, func(t *testing.T, srv *mocksrv.Server) {
		answered := together(t, srv, 200)
		assert.InDelta(t, 1.1, answered[0].Seconds(), 0.1)
		assert.InDelta(t, 1.9, answered[199].Seconds(), 0.1)
	})
}

func TestFaults(t *testing.T) {
	luck := func(seed uint64) string {
		srv := mocksrv.InMemory(t, mocksrv.Config{Seed: seed, Faults: []mocksrv.Fault{{Rate: 0.2, Reply: mocksrv.Reply{Status: 500}}}})
		var statuses strings.Builder
		for range 1000 {
			fmt.Fprintln(&statuses, get(t, srv, "/").status)
		}
		assert.InDelta(t, 200, srv.Stats().Injected, 50)
		return statuses.String()
	}
	first := luck(1)
	assert.Equal(t, first, luck(1))
	assert.NotEqual(t, first, luck(2))

	outage := mocksrv.Fault{After: 2 * time.Second, For: 2 * time.Second, Every: 5 * time.Second, Reply: mocksrv.Reply{Status: 503}}
	bubble(t, "outage", mocksrv.Config{Faults: []mocksrv.Fault{outage}}, func(t *testing.T, srv *mocksrv.Server) {
		var statuses []int
		for range 10 {
			statuses = append(statuses, get(t, srv, "/").status)
			time.Sleep(time.Second)
		}
		assert.Equal(t, []int{200, 200, 503, 503, 200, 200, 200, 503, 503, 200}, statuses)
	})
}

func TestBreaks(t *testing.T) {
	for _, c := range []struct {
		how      mocksrv.Break
		answered bool
		counted  int
		want     error
	}{
		{mocksrv.ResetConnection, false, 0, syscall.ECONNRESET},
		{mocksrv.LoseAnswer, false, 1, syscall.ECONNRESET},
		{mocksrv.CutBody, true, 1, io.ErrUnexpectedEOF},
		{mocksrv.Stall, false, 0, context.Canceled},
		{mocksrv.StallBody, true, 1, context.Canceled},
	} {
		var handled atomic.Int32
		for kind, cfg := range map[string]mocksrv.Config{
			"whole":  {},
			"stream": {Stream: mocksrv.Stream{Events: 2, Interval: time.Millisecond}},
			"handler": {Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				handled.Add(1)
				fmt.Fprint(w, "hello")
			})},
		} {
			arrived := make(chan context.CancelFunc, 1)
			cfg.Script = []mocksrv.Reply{{Break: c.how}}
			if c.how == mocksrv.Stall {
				cfg.OnRequest = func(mocksrv.Request) { (<-arrived)() }
			}
			bothWays(t, string(c.how)+"/"+kind, cfg, func(t *testing.T, srv *mocksrv.Server) {
				ctx, giveUp := context.WithCancel(t.Context())
				defer giveUp()
				if c.how == mocksrv.Stall {
					arrived <- giveUp
				}
				resp, err := srv.Client().Do(newRequest(t, http.MethodPost, srv.URL, "body").WithContext(ctx))
				require.Equal(t, c.answered, err == nil, err)
				if c.answered {
					defer resp.Body.Close()
					_, err = resp.Body.Read(make([]byte, 1))
					require.NoError(t, err)
					if c.how == mocksrv.StallBody {
						giveUp()
					}
					_, err = io.ReadAll(resp.Body)
				}
				if runtime.GOOS == "windows" { // has its own number for a reset
					require.Error(t, err)
				} else {
					require.ErrorIs(t, err, c.want)
				}
				assert.Equal(t, c.counted, srv.Stats().Accepted)
				assert.Equal(t, c.how, srv.Requests()[0].Break)
			})
		}
		assert.EqualValues(t, 2*c.counted, handled.Load(), c.how)
	}
}

func TestAStallLastsUntilTheClientGivesUp(t *testing.T) {
	for _, how := range []mocksrv.Break{mocksrv.Stall, mocksrv.StallBody} {
		bubble(t, string(how), mocksrv.Config{Script: []mocksrv.Reply{{Break: how}}}, func(t *testing.T, srv *mocksrv.Server) {
			client, start := srv.Client(), time.Now()
			client.Timeout = time.Hour
			resp, err := client.Get(srv.URL)
			if err == nil {
				defer resp.Body.Close()
				_, err = io.ReadAll(resp.Body)
			}
			require.Error(t, err)
			assert.Equal(t, time.Hour, time.Since(start))
		})
	}
}

func TestCloseEndsStalls(t *testing.T) {
	bothWays(t, "", mocksrv.Config{Script: []mocksrv.Reply{{Break: mocksrv.StallBody}}}, func(t *testing.T, srv *mocksrv.Server) {
		resp, err := srv.Client().Get(srv.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		srv.Close()
		_, err = io.ReadAll(resp.Body)
		require.Error(t, err)
		_, err = srv.RoundTrip(newRequest(t, http.MethodGet, srv.URL, ""))
		require.Error(t, err)
	})
}

func TestHandler(t *testing.T) {
	large := strings.Repeat("0123456789", 100_000)
	for _, unit := range []mocksrv.Unit{mocksrv.Requests, mocksrv.ContentBytes} { // the second reads the body before the handler does
		cfg := mocksrv.Config{Policies: []mocksrv.Policy{{Quota: 1, Window: time.Hour}, {Quota: 1e9, Window: time.Hour, Unit: unit}}}
		cfg.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Trailer", "Uri")
			w.WriteHeader(http.StatusAccepted)
			_, _ = w.Write(body)
			w.Header().Set("Uri", r.RequestURI)
		})
		bothWays(t, string(unit), cfg, func(t *testing.T, srv *mocksrv.Server) {
			resp, err := srv.Client().Post(srv.URL+"/echo?a=1", "text/plain", strings.NewReader(large))
			require.NoError(t, err)
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			assert.True(t, large == string(body))
			assert.Equal(t, "/echo?a=1", resp.Trailer.Get("Uri"))
			assert.Contains(t, resp.Header.Get("RateLimit"), "r=0")
			assert.Equal(t, http.StatusTooManyRequests, get(t, srv, "/").status)
			record := srv.Requests()[0]
			assert.Equal(t, http.StatusAccepted, record.Status)
			assert.Equal(t, large[:4096], string(record.Body))
		})
	}
}

func TestHandlerStreamsUntilTheClientHangsUp(t *testing.T) {
	ended := make(chan struct{}, 1)
	cfg := mocksrv.Config{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		ended <- struct{}{}
	})}
	for name, start := range map[string]func(mocksrv.TB, mocksrv.Config) *mocksrv.Server{"memory": mocksrv.InMemory, "socket": mocksrv.Start} {
		srv := start(t, cfg)
		resp, err := srv.Client().Get(srv.URL)
		require.NoError(t, err, name)
		_, err = io.ReadFull(resp.Body, make([]byte, 5))
		require.NoError(t, err, name)
		require.NoError(t, resp.Body.Close())
		<-ended
	}
}

func TestCloseEndsAHandlerThatNobodyReads(t *testing.T) {
	cfg := mocksrv.Config{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})}
	// The bubble fails if the handler is left waiting.
	bubble(t, "", cfg, func(t *testing.T, srv *mocksrv.Server) {
		_, err := srv.Client().Get(srv.URL)
		require.NoError(t, err)
	})
}

func TestHandlerPanicInMemory(t *testing.T) {
	cfg := one(mocksrv.Policy{Algorithm: mocksrv.Concurrency, Quota: 1})
	cfg.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("oops") })
	srv := mocksrv.InMemory(t, cfg)
	for range 2 {
		_, err := srv.Client().Get(srv.URL)
		require.ErrorContains(t, err, "the handler panicked: oops")
	}
}

type watchedBody struct {
	io.Reader
	closed atomic.Bool
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return nil
}

func TestRoundTripClosesTheRequestBody(t *testing.T) {
	for name, cfg := range map[string]mocksrv.Config{
		"accepted": {}, "refused": mocksrv.Script(429), "reset": {Script: []mocksrv.Reply{{Break: mocksrv.ResetConnection}}},
		"handler": {Handler: http.NotFoundHandler()}, "prompt": mocksrv.OpenAI(),
	} {
		for _, content := range []io.Reader{strings.NewReader(chat), iotest.ErrReader(io.ErrClosedPipe)} {
			srv, body := mocksrv.InMemory(t, cfg), &watchedBody{Reader: content}
			if resp, err := srv.Client().Post(srv.URL, "text/plain", body); err == nil {
				resp.Body.Close()
			}
			assert.True(t, body.closed.Load(), name)
		}
	}
}

func TestRecords(t *testing.T) {
	cfg := mocksrv.Limit(4, time.Hour)
	cfg.Record = 2
	bothWays(t, "", cfg, func(t *testing.T, srv *mocksrv.Server) {
		var early []mocksrv.Request
		for n := range strings.SplitSeq("12345", "") {
			post(t, srv, "/"+n, "body "+n, "N", n)
			if early == nil {
				early = srv.Requests()
			}
		}
		var got []string
		for _, r := range append(early, srv.Requests()...) {
			got = append(got, fmt.Sprintf("%s %s %s %s %s %d %s", r.Method, r.URL.Path, r.Header.Get("N"), r.Body, r.Outcome, r.Status, r.Policy))
		}
		assert.Equal(t, []string{"POST /1 1 body 1 accepted 200 ", "POST /4 4 body 4 accepted 200 ", "POST /5 5 body 5 rejected 429 default"}, got)
	})
	srv := mocksrv.InMemory(t, mocksrv.Config{Record: -1})
	get(t, srv, "/")
	assert.Empty(t, srv.Requests())
}

func TestAnswersOutliveLaterRequests(t *testing.T) {
	srv := mocksrv.InMemory(t, mocksrv.GitHub())
	resp, err := srv.Client().Get(srv.URL + "/users/first")
	require.NoError(t, err)
	get(t, srv, "/users/second")
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":1,"name":"first"}`, string(body))

	require.NoError(t, resp.Body.Close())
	require.NoError(t, resp.Body.Close())
	get(t, srv, "/users/third")
	assert.Equal(t, "4999", resp.Header.Get("X-RateLimit-Remaining"))
	_, err = resp.Body.Read(body)
	require.ErrorIs(t, err, http.ErrBodyReadAfterClose)
}
