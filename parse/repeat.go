package parse

import (
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/headroom/headroom/parse/internal/template"
)

// A cachedReport is the reading of a success, kept for the responses that repeat it but for a lower
// count. At hundreds of calls a second, where the cost of reading matters, nearly all do.
type cachedReport struct {
	status  int
	headers *template.Template
	report  Report
}

// missesPerRefresh is how many responses are read in full between attempts to cache one. It keeps the
// cost of those attempts near 2% where responses never repeat.
const missesPerRefresh = 128

// readCached fills in r and reports true, if the response repeats the cached one.
func (p *Parser) readCached(r *Report, status int, header http.Header) bool {
	c := p.cached.Load()
	if c == nil || c.status != status {
		return false
	}
	count := c.headers.Count(header)
	if count == 0 {
		return false
	}
	storage := r.Limits[:0]
	*r = c.report
	r.Limits = slices.Grow(storage, 1)[:1] // The cached slice is shared.
	r.Limits[0] = c.report.Limits[0]
	r.Limits[0].Remaining = float64(count)
	return true
}

// noteMiss now and then caches a response that had to be read in full, to r.
func (p *Parser) noteMiss(r *Report, status int, header http.Header, now time.Time) {
	if p.misses.Add(1)%missesPerRefresh == 0 {
		p.cached.Store(p.cacheable(r, status, header, now))
	}
}

// cacheable returns the entry for a response, or nil if its repeats would not read alike.
func (p *Parser) cacheable(r *Report, status int, header http.Header, now time.Time) *cachedReport {
	if len(r.Limits) != 1 || status/100 != 2 {
		return nil
	}
	want := r.Limits[0]
	// Without a Date, an absolute reset reads differently at each moment.
	if !want.ResetAt.IsZero() && r.Date.IsZero() || want.Remaining < 2 || want.Remaining != math.Trunc(want.Remaining) {
		return nil
	}
	// The template has found the count if lowering that number changes the count and nothing else.
	isRead := func(name string) bool { return p.table.MayKnow(name) && p.roleOf(name) != 0 }
	headers, lowered := template.New(header, isRead, uint64(want.Remaining))
	c := &cachedReport{status: status, headers: headers}
	p.parse(&c.report, status, lowered, now, new([]Ignored))
	want.Remaining--
	if headers == nil || len(c.report.Limits) != 1 || c.report.Limits[0] != want {
		return nil
	}
	return c
}
