package sockettest

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/internal/testkit"
	"github.com/headroom/headroom/retry"
	"github.com/headroom/headroom/transport"
)

// A site is a real server on loopback, with a client for it whose backoff is short.
type site struct {
	*httptest.Server
	fake.Log
	http2    bool
	base     *http.Transport
	client   *http.Client
	requests atomic.Int32
	conns    atomic.Int32
}

// A siteHandler is told which request it has, counted from 1.
type siteHandler func(n int, w http.ResponseWriter, r *http.Request)

// checkLeaks fails the test if a goroutine started from now on outlives its other clean-ups.
func checkLeaks(t *testing.T) {
	running := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, running) })
}

func startSite(t *testing.T, protocol string, handle siteHandler, opts ...headroom.Option) *site {
	checkLeaks(t)
	s := &site{http2: protocol == "HTTP/2"}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, s.http2, r.ProtoMajor == 2)
		handle(int(s.requests.Add(1)), w, r)
	}))
	s.EnableHTTP2 = s.http2
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	s.base, _ = s.Client().Transport.(*http.Transport)
	opts = append([]headroom.Option{testkit.SteadyBackoff(time.Millisecond), headroom.WithHooks(s.Hooks())}, opts...)
	s.client = &http.Client{Transport: headroom.NewTransport(s.base, opts...)}
	return s
}

func onBothProtocols(t *testing.T, f func(t *testing.T, protocol string)) {
	t.Run("HTTP1", func(t *testing.T) { f(t, "HTTP/1.1") })
	t.Run("HTTP2", func(t *testing.T) { f(t, "HTTP/2") })
}

func (s *site) request(t *testing.T, method string, content io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, s.URL+"/items", content)
	require.NoError(t, err)
	return req
}

func (s *site) do(req *http.Request) fake.Result {
	return fake.Send(fake.RoundTripper(s.client.Do), req)
}

func (s *site) call(t *testing.T, method string) fake.Result {
	if method == http.MethodGet {
		return s.do(s.request(t, method, nil))
	}
	return s.do(s.request(t, method, strings.NewReader("amount=5")))
}

func reject(w http.ResponseWriter, status int) {
	w.Header().Set("Retry-After-Ms", "1")
	w.WriteHeader(status)
	fmt.Fprint(w, fake.Text)
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func digest(r io.Reader) string {
	h := sha256.New()
	n, err := io.Copy(h, r)
	return fmt.Sprintf("%d bytes, %x, %v", n, h.Sum(nil), err)
}

func TestResetAfterTheRequest(t *testing.T) {
	dropFirst := func(n int, w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if n == 1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, fake.Text)
	}
	onBothProtocols(t, func(t *testing.T, protocol string) {
		testkit.AssertWhole(t, 200, startSite(t, protocol, dropFirst).call(t, http.MethodPut))

		s := startSite(t, protocol, dropFirst)
		err := s.call(t, http.MethodPost).Err
		assert.True(t, testkit.CallError(t, err).MayHaveRun)
		require.ErrorContains(t, err, "may have reached the server")
		assert.EqualValues(t, 1, s.requests.Load())

		s = startSite(t, protocol, dropFirst, headroom.WithIdempotencyKeys("127.0.0.1"))
		testkit.AssertWhole(t, 200, s.call(t, http.MethodPost))
	})
}

// loopback listens until the test ends, and hands each connection, counted from 1, to serve.
func loopback(t *testing.T, serve func(n int, conn *net.TCPConn)) net.Addr {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for n := 1; ; n++ {
			conn, err := l.AcceptTCP()
			if err != nil {
				return
			}
			wg.Go(func() {
				serve(n, conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = l.Close()
		wg.Wait()
	})
	return l.Addr()
}

// divert makes the first dials of s end as dial has them.
func (s *site) divert(dials int32, dial func(context.Context) (net.Conn, error)) {
	var n atomic.Int32
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if n.Add(1) <= dials {
			return dial(ctx)
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
}

func dialing(addr net.Addr) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	}
}

// closedPort dials the near end of a connection of the test's own: a port where nothing listens,
// and which no other program can take meanwhile.
func closedPort(t *testing.T) func(context.Context) (net.Conn, error) {
	holder, err := dialing(loopback(t, func(_ int, conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) }))(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = holder.Close() })
	return dialing(holder.LocalAddr())
}

func echo(_ int, w http.ResponseWriter, r *http.Request) {
	content, _ := io.ReadAll(r.Body)
	_, _ = w.Write(content)
}

func TestFailureBeforeTheRequest(t *testing.T) {
	for name, fault := range map[string]func(*testing.T) func(context.Context) (net.Conn, error){
		"refused": closedPort,
		"reset in the handshake": func(t *testing.T) func(context.Context) (net.Conn, error) {
			return dialing(loopback(t, func(_ int, conn *net.TCPConn) { _ = conn.SetLinger(0) }))
		},
		"DNS trouble": func(*testing.T) func(context.Context) (net.Conn, error) {
			return func(context.Context) (net.Conn, error) {
				return nil, &net.OpError{Op: "dial", Err: &net.DNSError{IsTemporary: true}}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, protocol string) {
				s := startSite(t, protocol, echo)
				s.divert(2, fault(t))
				r := s.do(s.request(t, http.MethodPost, fake.NewBody("amount=5")))
				require.NoError(t, r.Err)
				assert.Equal(t, "amount=5", r.Body)
				assert.Equal(t, 3, headroom.StatsOf(r.Response).Attempts)

				// After more failures than these the pacer would space the attempts, in real seconds.
				s = startSite(t, protocol, echo, headroom.WithMaxAttempts(3))
				s.divert(3, fault(t))
				e := testkit.CallError(t, s.call(t, http.MethodPost).Err)
				assert.Equal(t, []any{hooks.MaxAttempts, 3, false}, []any{e.Reason, e.Attempts, e.MayHaveRun})
			})
		})
	}
}

func TestFailedDialAfterAHiddenResendIsNoProof(t *testing.T) {
	s := startSite(t, "HTTP/1.1", func(n int, _ http.ResponseWriter, _ *http.Request) {
		if n == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	var dials atomic.Int32
	refuse := closedPort(t)
	s.base.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			return refuse(ctx)
		}
		return dialing(s.Listener.Addr())(ctx)
	}
	require.NoError(t, s.call(t, http.MethodGet).Err)

	// An entry with no value is not sent, yet has net/http resend on a reused connection.
	s.client.Transport = headroom.NewTransport(fake.RoundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header["Idempotency-Key"] = nil
		return s.base.RoundTrip(req)
	}))
	e := testkit.CallError(t, s.call(t, http.MethodPost).Err)
	assert.Equal(t, []any{hooks.Unsafe, true}, []any{e.Reason, e.MayHaveRun})
}

func TestPermanentErrorsAreTriedOnce(t *testing.T) {
	for want, spoil := range map[string]func(*site, *http.Request){
		"unknown authority": func(s *site, _ *http.Request) { s.base.TLSClientConfig.RootCAs = x509.NewCertPool() },
		"for another name":  func(s *site, _ *http.Request) { s.base.TLSClientConfig.ServerName = "other.test" },
		"expired": func(s *site, _ *http.Request) {
			s.base.TLSClientConfig.Time = func() time.Time { return s.Certificate().NotAfter.Add(time.Hour) }
		},
		"protocol version": func(s *site, _ *http.Request) {
			s.base.TLSClientConfig.MinVersion, s.base.TLSClientConfig.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
		},
		"no such host": func(s *site, _ *http.Request) {
			s.divert(5, func(context.Context) (net.Conn, error) { return nil, &net.DNSError{IsNotFound: true} })
		},
		"invalid header field":        func(_ *site, req *http.Request) { req.Header.Set("Token", "a\nb") },
		"unsupported protocol scheme": func(_ *site, req *http.Request) { req.URL.Scheme = "gopher" },
	} {
		t.Run(want, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, protocol string) {
				s := startSite(t, protocol, echo)
				req := s.request(t, http.MethodGet, nil)
				spoil(s, req)
				e := testkit.CallError(t, s.do(req).Err)
				require.ErrorContains(t, e, want)
				assert.Equal(t, []any{hooks.Permanent, 1}, []any{e.Reason, e.Attempts})
			})
		})
	}
}

func TestSchemeMismatchKeepsItsExplanation(t *testing.T) {
	checkLeaks(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, err := headroom.NewClient().Get("https://" + server.Listener.Addr().String())
	require.ErrorIs(t, err, http.ErrSchemeMismatch)
}

func TestRetriesReuseTheConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, protocol string) {
		s := startSite(t, protocol, func(n int, w http.ResponseWriter, _ *http.Request) {
			if n%2 == 1 {
				reject(w, []int{429, 503}[n/2%2])
				fmt.Fprint(w, testkit.Numbered([]int{20, 4096, 60_000}[n/2%3]))
			}
		})
		// With no pacer to slow down after each 429.
		s.client.Transport = transport.Retry(testkit.SteadyBackoff(0))(s.base)
		for range 100 {
			assert.Equal(t, 200, s.call(t, http.MethodGet).Status)
		}
		assert.LessOrEqual(t, s.conns.Load(), int32(5))
	})
}

// net/http reads a short body to its end after it is closed, unless the request was cancelled first.
func TestABodyClosedUnreadLeavesItsConnection(t *testing.T) {
	for name, opts := range map[string][]headroom.Option{
		"defaults":           nil,
		"an attempt timeout": {headroom.WithAttemptTimeout(time.Minute)},
		"hedging":            {headroom.WithHedging()},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, "HTTP/1.1", func(_ int, w http.ResponseWriter, r *http.Request) {
				w.Header().Set("ETag", `"resumable"`)
				http.ServeContent(w, r, "", time.Time{}, strings.NewReader(fake.Text))
			}, opts...)
			s.base.MaxConnsPerHost = 1 // The next call then waits for that read, and does not dial.
			const calls = 20
			for range calls {
				resp, err := s.client.Do(s.request(t, http.MethodGet, nil))
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
			}
			assert.Less(t, s.conns.Load(), int32(calls/2))
		})
	}
}

func TestErrorBodyThatNeverEnds(t *testing.T) {
	for name, chunk := range map[string]string{"stalled": "", "endless": testkit.Numbered(4096)} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, protocol string) {
				s := startSite(t, protocol, func(n int, w http.ResponseWriter, r *http.Request) {
					if n > 1 {
						fmt.Fprint(w, fake.Text)
						return
					}
					reject(w, 429)
					flush(w)
					for chunk != "" && r.Context().Err() == nil {
						fmt.Fprint(w, chunk)
					}
					<-r.Context().Done()
				})
				testkit.AssertWhole(t, 200, s.call(t, http.MethodGet))
			})
		})
	}
}

func TestStreamOutlastsTheAttemptTimeout(t *testing.T) {
	const timeout = 300 * time.Millisecond
	want := testkit.Numbered(1 << 20)
	onBothProtocols(t, func(t *testing.T, protocol string) {
		delivered := make(chan struct{})
		s := startSite(t, protocol, func(_ int, w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, want[:100])
			flush(w)
			select {
			case <-delivered:
				fmt.Fprint(w, want[100:])
			case <-r.Context().Done():
			}
		}, headroom.WithAttemptTimeout(timeout))
		resp, err := s.client.Get(s.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		time.AfterFunc(timeout, func() { close(delivered) })
		assert.Equal(t, digest(strings.NewReader(want)), digest(resp.Body))
	})
}

func TestBrokenStreamIsNotRetried(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, protocol string) {
		delivered := make(chan struct{})
		s := startSite(t, protocol, func(_ int, w http.ResponseWriter, _ *http.Request) {
			flush(w)
			<-delivered
			panic(http.ErrAbortHandler)
		})
		resp, err := s.client.Get(s.URL)
		close(delivered)
		require.NoError(t, err)
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		require.Error(t, err)
		assert.EqualValues(t, 1, s.requests.Load())
	})
}

func TestClientTimeout(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, protocol string) {
		s := startSite(t, protocol, func(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		s.client.Timeout = 30 * time.Millisecond
		for range 5 {
			err := s.call(t, http.MethodGet).Err
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.True(t, os.IsTimeout(err))
		}
		assert.Equal(t, slices.Repeat([]hooks.Reason{hooks.Deadline}, 5), s.Reasons())
		assert.Empty(t, fake.Events[hooks.Retry](&s.Log))
	})
}

func TestRedirects(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, protocol string) {
		for status, want := range map[int][]string{
			307: {"POST /items amount=5", "POST /new amount=5", "POST /new amount=5"},
			303: {"POST /items amount=5", "GET /new ", "GET /new "},
		} {
			seen := make(chan string, 10)
			s := startSite(t, protocol, func(n int, w http.ResponseWriter, r *http.Request) {
				content, _ := io.ReadAll(r.Body)
				seen <- fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, content)
				if r.URL.Path == "/items" {
					http.Redirect(w, r, "/new", status)
				} else if n == 2 {
					reject(w, 429)
				}
			})
			r := s.call(t, http.MethodPost)
			require.Equal(t, 200, r.Status)
			assert.Equal(t, want, []string{<-seen, <-seen, <-seen})
			assert.Equal(t, 2, headroom.StatsOf(r.Response).Attempts)

			s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
			assert.Equal(t, status, s.call(t, http.MethodPost).Status)
			assert.EqualValues(t, 4, s.requests.Load())
		}
	})
}

func TestTrailers(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, protocol string) {
		s := startSite(t, protocol, func(_ int, w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Trailer", "Echo")
			reject(w, 429)
			w.Header().Set("Echo", r.Trailer.Get("Sum"))
		}, headroom.WithAttemptTimeout(time.Minute), headroom.WithIdempotencyKeys("127.0.0.1"))
		trailer := http.Header{"Sum": nil}
		req := s.request(t, http.MethodPost, io.MultiReader(strings.NewReader("data"), testkit.ReaderFunc(func([]byte) (int, error) {
			trailer.Set("Sum", "42")
			return 0, io.EOF
		})))
		req.Trailer = trailer
		r := s.do(req)
		testkit.AssertWhole(t, 429, r)
		assert.Equal(t, "42", r.Response.Trailer.Get("Echo"))
		assert.Equal(t, []hooks.Reason{hooks.NotReplayable}, s.Reasons())
	})
}

// upgradeToEcho rejects the first request, and turns the next one's connection into an echo.
func upgradeToEcho(n int, w http.ResponseWriter, _ *http.Request) {
	if n == 1 {
		reject(w, 503)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffered)
}

func assertEchoes(t *testing.T, client *http.Client, target string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	require.NoError(t, err)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := client.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	conn, ok := resp.Body.(io.ReadWriter)
	require.True(t, ok, "the body is not the connection")
	fmt.Fprintln(conn, "ping")
	line, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "ping\n", line)
}

func TestUpgrade(t *testing.T) {
	s := startSite(t, "HTTP/1.1", upgradeToEcho, headroom.WithAttemptTimeout(time.Minute),
		headroom.WithClassifier(func(context.Context, retry.Attempt) retry.Class { return retry.Transient }))
	assertEchoes(t, s.client, s.URL)
	assert.EqualValues(t, 2, s.requests.Load())
}

func (s *site) behindProxy(t *testing.T) *httptest.Server {
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: s.client.Transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
	})
	t.Cleanup(proxy.Close)
	return proxy
}

func TestUnderReverseProxy(t *testing.T) {
	want := testkit.Numbered(200_000)
	onBothProtocols(t, func(t *testing.T, protocol string) {
		proxy := startSite(t, protocol, func(n int, w http.ResponseWriter, r *http.Request) {
			if got := digest(r.Body); n%2 == 0 {
				fmt.Fprint(w, got)
			} else {
				reject(w, 503)
			}
		}).behindProxy(t)
		for _, content := range []io.Reader{strings.NewReader(want), fake.NewBody(want)} {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy.URL, content)
			require.NoError(t, err)
			assert.Equal(t, digest(strings.NewReader(want)), fake.Send(proxy.Client().Transport, req).Body)
		}
	})
	t.Run("upgrade", func(t *testing.T) {
		proxy := startSite(t, "HTTP/1.1", upgradeToEcho).behindProxy(t)
		assertEchoes(t, proxy.Client(), proxy.URL)
	})
}
