// Package overhead measures the time that a transport adds to a call.
//
//	go test -run '^$' -bench Share ./overhead      # Headroom's added time as a share of failsafe-go's
//	go test -run '^$' -bench Call ./overhead       # each transport alone, for profiles
//	go test -run '^$' -bench Loopback ./overhead   # throughput over sockets
package overhead

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/mocksrv"
)

// takes is how many answers a Replay holds. When they run out it starts again, as a quota resets.
const takes = 1 << 13

// everyday is what an API sends besides its limits. A transport has to look past it.
var everyday = http.Header{
	"Cache-Control": {"no-store"}, "Server": {"api"}, "Vary": {"Accept"}, "X-Request-Id": {"5f0c9a1e"},
	"Strict-Transport-Security": {"max-age=31536000"},
}

// A Replay is a transport that plays back a mock server's answers. Its counts fall from call to call
// as the server's did, but it allocates nothing and formats nothing, so that its own cost hides
// nobody's. It is safe for concurrent use.
type Replay struct {
	names []string
	// values has the value of each name for the first answer, then for the second, and so on.
	values []string
	// played counts the answers given to each credential.
	played  map[string]*atomic.Int64
	answers sync.Pool
}

// Record returns a Replay of cfg's answers to reqs[0]. It answers any of reqs, and keeps a separate
// count for each Authorization header among them.
func Record(cfg mocksrv.Config, reqs ...*http.Request) (*Replay, error) {
	cfg.Record = -1
	server, err := mocksrv.New(cfg)
	if err != nil {
		return nil, err
	}
	defer server.Close()

	r := &Replay{played: make(map[string]*atomic.Int64)}
	for _, req := range reqs {
		r.played[req.Header.Get("Authorization")] = new(atomic.Int64)
	}
	for take := range takes {
		resp, err := server.RoundTrip(reqs[0])
		if err != nil {
			return nil, err
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("answer %d of %d is %s: the quota is too small to record", take+1, takes, resp.Status)
		}
		maps.Copy(resp.Header, everyday)
		if take == 0 {
			r.names = slices.Sorted(maps.Keys(resp.Header))
		}
		for _, name := range r.names {
			r.values = append(r.values, strings.Join(resp.Header[name], ", "))
		}
		Rewind(reqs[0])
	}
	r.pack()
	r.answers.New = func() any { return r.newAnswer() }
	return r, nil
}

// pack lays the values end to end. Scattered over the heap, they would cost whoever reads them
// cache misses that a response fresh from the socket does not.
func (r *Replay) pack() {
	text := strings.Join(r.values, "")
	for i, value := range r.values {
		r.values[i], text = text[:len(value)], text[len(value):]
	}
}

// RoundTrip implements [http.RoundTripper]. The response is reused once its body is closed.
func (r *Replay) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		// A body that cannot be read is the benchmark's own, and changes no answer.
		_, _ = io.Copy(io.Discard, req.Body)
		req.Body.Close()
	}
	take := int(r.played[req.Header.Get("Authorization")].Add(1)-1) % takes
	a := r.answers.Get().(*answer)
	copy(a.values, r.values[take*len(r.names):])
	a.resp.Request, a.resp.Body = req, a
	return &a.resp, nil
}

// An answer is a response and its empty body.
type answer struct {
	resp http.Response
	// values backs the response's header.
	values []string
	pool   *sync.Pool
}

func (r *Replay) newAnswer() *answer {
	a := &answer{values: make([]string, len(r.names)), pool: &r.answers}
	a.resp = http.Response{StatusCode: http.StatusOK, Header: make(http.Header), ContentLength: -1}
	for i, name := range r.names {
		a.resp.Header[name] = a.values[i : i+1 : i+1]
	}
	return a
}

func (a *answer) Read([]byte) (int, error) { return 0, io.EOF }

func (a *answer) Close() error {
	a.pool.Put(a)
	return nil
}
