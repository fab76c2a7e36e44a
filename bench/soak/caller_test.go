package soak

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
)

const (
	callHeader = "X-Call"
	answer     = `{"id":1,"status":"done"}`
	// patience is how long a stalled attempt or body is waited for.
	patience = time.Second
	// regulars is how many credentials are busy throughout. Each holds its last half minute of sending
	// times, so with hundreds of them the heap would rise and fall with the machine's speed.
	regulars = 8
)

var upload = strings.Repeat("x", 64<<10)

// A plan is what one call does. It follows from the call's number, so the server knows what to expect.
type plan struct {
	method, key, body string
	// keyed sends an Idempotency-Key, oneShot leaves out GetBody, and unread closes the answer at once.
	keyed, oneShot, unread bool
	// throttled has the first attempt answered with a 429.
	throttled             bool
	cancelAfter, deadline time.Duration
}

func planOf(i int) plan {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	share := func(s float64) bool { return random.Float64() < s }
	p := plan{method: http.MethodGet, key: "regular-" + strconv.Itoa(random.IntN(regulars)), unread: share(0.005)}
	switch {
	case share(0.001):
		p.key = scarce[random.IntN(len(scarce))].Keys[0]
	case share(0.2):
		// A 429 slows its credential down, so those without cause go to credentials that are used once.
		p.key, p.throttled = "passing-"+strconv.Itoa(i), share(0.01)
	}
	if share(0.2) {
		p.method, p.body, p.keyed, p.oneShot = http.MethodPost, upload[:1+random.IntN(1024)], share(0.3), share(0.5)
		if share(0.02) {
			p.body = upload
		}
	}
	// From a microsecond to a second, so that each stage of a call is sometimes the one interrupted.
	moment := time.Microsecond << random.IntN(21)
	switch luck := random.Float64(); {
	case luck < 0.01:
		p.cancelAfter = moment
	case luck < 0.02:
		p.deadline = moment
	}
	return p
}

// An ending is how a call ended.
type ending string

const (
	succeeded   ending = "succeeded"
	errorStatus ending = "error status"
	broken      ending = "broken connection"
	brokenBody  ending = "broken body"
	stalled     ending = "stalled"
	cancelled   ending = "cancelled"
	pastDue     ending = "past its deadline"
	refused     ending = "refused unsent"
	wrongAnswer ending = "wrong answer"
)

// A caller makes planned calls, and counts what they leave open.
type caller struct {
	client *http.Client
	url    string

	bodies, conns, dials atomic.Int64

	mu      sync.Mutex
	endings map[ending]int
}

// call is given a context that outlives it: cancelling one for each call would clean up after a leak.
func (c *caller) call(ctx context.Context, i int) error {
	p := planOf(i)
	var cancel context.CancelFunc
	switch {
	case p.cancelAfter > 0:
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(p.cancelAfter, cancel).Stop()
	case p.deadline > 0:
		ctx, cancel = context.WithTimeout(ctx, p.deadline)
		defer cancel()
	}
	req, err := c.request(ctx, i, p)
	if err != nil {
		return err
	}
	end := c.send(req, p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endings[end]++
	return nil
}

func (c *caller) request(ctx context.Context, i int, p plan) (*http.Request, error) {
	id := strconv.Itoa(i)
	req, err := http.NewRequestWithContext(ctx, p.method, c.url+"/items/"+id, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set(callHeader, id)
	req.Header.Set("Authorization", "Bearer "+p.key)
	if p.keyed {
		req.Header.Set("Idempotency-Key", id)
	}
	if p.body != "" {
		req.Body = &countedBody{strings.NewReader(p.body), opened(&c.bodies)}
	}
	if p.body != "" && !p.oneShot {
		req.ContentLength = int64(len(p.body))
		req.GetBody = func() (io.ReadCloser, error) {
			return &countedBody{strings.NewReader(p.body), opened(&c.bodies)}, nil
		}
	}
	return req, nil
}

func (c *caller) send(req *http.Request, p plan) ending {
	resp, err := c.client.Do(req)
	switch {
	case errors.As(err, new(*headroom.WaitError)):
		return refused
	case errors.Is(err, headroom.ErrAttemptTimeout):
		return stalled
	case errors.Is(err, context.Canceled):
		return cancelled
	case errors.Is(err, context.DeadlineExceeded):
		return pastDue
	case err != nil:
		return broken
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errorStatus
	}
	if p.unread {
		return succeeded
	}
	defer time.AfterFunc(patience, func() { resp.Body.Close() }).Stop()
	switch text, err := io.ReadAll(resp.Body); {
	case err != nil:
		return brokenBody
	case string(text) != answer:
		return wrongAnswer
	}
	return succeeded
}

func (c *caller) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	c.dials.Add(1)
	return countedConn{conn, opened(&c.conns)}, nil
}

// opened counts one more, and returns what undoes that, however often it is called.
func opened(count *atomic.Int64) (closed func()) {
	count.Add(1)
	return sync.OnceFunc(func() { count.Add(-1) })
}

type countedBody struct {
	io.Reader
	closed func()
}

func (b *countedBody) Close() error {
	b.closed()
	return nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
