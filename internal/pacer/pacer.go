// Package pacer decides when each attempt may be sent. It predicts which budgets a call draws on, and
// has package queue hold it until all of them can pay. It sees keys and outcomes, never requests.
//
// For each attempt, fill in a [Ticket] and call [Pacer.Enter], then [Pacer.Await] if the call is held,
// and then [Pacer.Settle] unless either returned an error.
//
// docs/pacing.md explains the rules, and docs/architecture.md the words used here.
package pacer

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/headroom/headroom/internal/declared"
	"github.com/headroom/headroom/internal/lease"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/moment"
	"github.com/headroom/headroom/internal/prompt"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/reqkey"
	"github.com/headroom/headroom/policy"
)

type seconds = moment.Seconds

// A Config holds what a [Pacer] cannot learn from responses. The options of package headroom
// document its fields, and the zero Config is valid.
type Config struct {
	Limits        []policy.Limit
	Reserve       float64
	NearAt        float64
	MaxWaiters    int
	MaxPartitions int
	StartJitter   time.Duration
	ObserveOnly   bool
	Store         policy.Store
	// Prompts is used outside the lock, and only for APIs that keep a quota for each model.
	Prompts *prompt.Reader
}

// The documented defaults.
const (
	defaultMaxPartitions = 10_000
	defaultNearAt        = 0.1
)

// A Pacer keeps the budgets of one transport. It is safe for concurrent use and starts no goroutine.
type Pacer struct {
	cfg  Config
	keys *reqkey.Hasher

	// queue has the lock, which guards the rest.
	queue queue.Queue
	table
	limits declared.Table
	// fleet is nil without a store.
	fleet *lease.Fleet
	// start holds the first calls for the jittered start. It is nil once that has passed.
	start *queue.Budget
}

// New returns a pacer with no budgets yet. The limits of cfg must be valid.
func New(cfg Config) *Pacer {
	cfg.MaxPartitions = cmp.Or(cfg.MaxPartitions, defaultMaxPartitions)
	cfg.NearAt = cmp.Or(cfg.NearAt, defaultNearAt)
	p := &Pacer{cfg: cfg, keys: reqkey.NewHasher(), table: newTable()}
	p.queue.MaxWaiters, p.queue.ObserveOnly = cfg.MaxWaiters, cfg.ObserveOnly
	p.limits = declared.Table{Queue: &p.queue, Keys: p.keys}
	p.limits.Replace(cfg.Limits, 0)
	if cfg.StartJitter > 0 {
		delay := limiter.NewDelay(rand.N(cfg.StartJitter).Seconds())
		p.start = &queue.Budget{Limiter: delay, Role: queue.Start, Digest: reqkey.DigestOf("start")}
	}
	if cfg.Store != nil && !cfg.ObserveOnly {
		p.fleet = lease.New(cfg.Store, &p.queue, cfg.Reserve)
		p.queue.Flush = p.fleet.Flush
		p.limits.Share = p.share
		p.fleet.Watch()
	}
	return p
}

// Keys returns the hasher that makes the keys of this pacer's calls.
func (p *Pacer) Keys() *reqkey.Hasher { return p.keys }
