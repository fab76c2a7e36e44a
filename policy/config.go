package policy

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/headroom/headroom/parse"
)

// A Config holds what a [Pacer] cannot learn from responses. The zero Config is valid.
type Config struct {
	// Limits are declared limits. They apply together with what servers report.
	Limits []Limit
	// Reserve is the fraction of each quota, below 1, that only calls of [High] priority may spend.
	Reserve float64
	// NearAt is the fraction of a quota left at which a limit is near. Zero means 0.1.
	NearAt float64
	// MaxWaiters bounds the calls in line for one budget. Zero means no bound.
	MaxWaiters int
	// MaxPartitions bounds the pairs of credential and route that are remembered. Zero means 10,000.
	MaxPartitions int
	// StartJitter holds the first calls for a random time up to this long.
	StartJitter time.Duration
	// ObserveOnly lets every call go at once, while still reporting what would have held it.
	ObserveOnly bool
	// Store shares budgets and pauses with other processes. Nil means none.
	Store Store
	// Model returns the model that a request names, for APIs that keep a quota for each. It is
	// called outside locks, and only for those APIs. Nil means that no request names one.
	Model func(*http.Request) string
}

// A Limit is a limit that the user declares, for an API that does not report it. It needs a rate,
// a concurrency, or both.
type Limit struct {
	// Host is the host that it covers, in any letter case. With no port it covers every port.
	Host string
	// Path narrows it to this path and those below it: "/v1/search" covers "/v1/search/code" but
	// not "/v1/searches". Empty means every path.
	Path string
	// Method narrows it to one method. Empty means every method.
	Method string

	// Rate is the number of units allowed in each period.
	Rate float64
	// Per is that period. Zero means a second.
	Per time.Duration
	// Burst is how many units may go at once, as in a token bucket. Zero means 1, which spaces
	// calls evenly, as in a leaky bucket.
	Burst float64
	// Unit is what Rate and Burst count. Empty means requests.
	Unit parse.Unit

	// Concurrency is the most calls in progress. A call is in progress until its response body
	// ends or is closed. Zero means any number.
	Concurrency int

	// PerPartition gives each credential, or partition key, a limit of its own. Otherwise all
	// calls share one.
	PerPartition bool
}

// Validate reports what is wrong with l, if anything.
func (l Limit) Validate() error {
	amount := func(v float64) bool { return v >= 0 && !math.IsInf(v, 0) }
	switch {
	case l.Host == "" || strings.ContainsAny(l.Host, "/@ *"):
		return errors.New(`the Host must be a host name such as "api.example.com", with no scheme, path or wildcard`)
	case l.Path != "" && l.Path[0] != '/':
		return errors.New(`the Path must begin with "/"`)
	case !amount(l.Rate) || !amount(l.Burst) || l.Per < 0 || l.Concurrency < 0:
		return fmt.Errorf("the Rate (%v), Per (%v), Burst (%v) and Concurrency (%d) must be finite and not negative",
			l.Rate, l.Per, l.Burst, l.Concurrency)
	case l.Rate == 0 && (l.Concurrency == 0 || l.Per != 0 || l.Burst != 0):
		return errors.New("the Rate must be set, unless the limit is on Concurrency alone")
	}
	return nil
}

func (l *Limit) covers(req *http.Request) bool {
	if !strings.EqualFold(l.Host, req.URL.Host) && !strings.EqualFold(strings.Trim(l.Host, "[]"), req.URL.Hostname()) &&
		!strings.EqualFold(l.Host, req.URL.Hostname()+defaultPort(req.URL)) {
		return false
	}
	if l.Method != "" && !strings.EqualFold(l.Method, methodOf(req)) {
		return false
	}
	rest, under := strings.CutPrefix(req.URL.Path, strings.TrimSuffix(l.Path, "/"))
	return under && (l.Path == "" || rest == "" || rest[0] == '/')
}

// A Priority orders the calls in line. Calls of equal priority go in the order that they came.
type Priority int8

// The priorities.
const (
	// Low calls go only when no other call is waiting for the same budget.
	Low Priority = iota - 1
	// Normal is the default.
	Normal
	// High calls go first, and may spend the reserve.
	High
)

// Costs gives what a call costs in each unit, such as {parse.Tokens: 1200}. Units that it leaves
// out are learned from the responses. A cost that is negative or not a number is ignored.
type Costs map[parse.Unit]float64
