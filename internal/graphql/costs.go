package graphql

import (
	"hash/maphash"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/parse"
)

// maxQueries bounds the memory of [Costs], at about 40 KiB. Programs have far fewer kinds of query.
const maxQueries = 1024

// Costs remembers how many points each query needs to be let in. Shopify admits a query by the most
// that it could cost and then charges what it did cost, so only a throttle shows what to wait for.
// It holds only seeded hashes. The zero Costs is empty, and is safe for concurrent use.
type Costs struct {
	used   atomic.Bool // so that no request is read until one has been throttled
	mu     sync.Mutex
	seed   maphash.Seed
	points map[uint64]float64
}

// Learn notes the points that a throttled request was found to need.
func (c *Costs) Learn(req *http.Request, throttle *parse.Report) {
	for _, l := range throttle.Limits {
		if l.Unit != parse.Points || l.Cost <= 0 {
			continue
		}
		if shape := shapeOf(req); shape != "" {
			c.set(shape, l.Cost)
		}
	}
}

func (c *Costs) set(shape string, points float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.points == nil || len(c.points) >= maxQueries {
		c.seed, c.points = maphash.MakeSeed(), map[uint64]float64{}
	}
	c.points[maphash.String(c.seed, shape)] = points
	c.used.Store(true)
}

// Of returns the points that a request like this one last needed, or zero.
func (c *Costs) Of(req *http.Request) float64 {
	if !c.used.Load() {
		return 0
	}
	return c.lookUp(req)
}

func (c *Costs) lookUp(req *http.Request) float64 {
	shape := shapeOf(req)
	if shape == "" {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.points[maphash.String(c.seed, shape)]
}

var stringLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// shapeOf returns a request's host and query, or nothing if it has no query. It leaves out the
// query's strings, which hold ids and cursors that do not change the cost.
func shapeOf(req *http.Request) string {
	if !IsRequest(req) {
		return ""
	}
	text := queryOf(req)
	if text == "" {
		return ""
	}
	return req.URL.Host + " " + stringLiteral.ReplaceAllString(text, "")
}
