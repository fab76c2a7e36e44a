package mocksrv

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"

	"github.com/headroom/headroom/mocksrv/internal/call"
	"github.com/headroom/headroom/mocksrv/internal/meter"
	"github.com/headroom/headroom/mocksrv/internal/query"
	"github.com/headroom/headroom/mocksrv/internal/quota"
	"github.com/headroom/headroom/mocksrv/internal/route"
	"github.com/headroom/headroom/mocksrv/internal/wire"
)

// A rule is a validated Policy with its defaults filled in. Only its counters change.
type rule struct {
	Policy
	routes, except, weighted route.List
	terms                    quota.Terms
}

func policyNames(policies []Policy) []string {
	names, unnamed := make([]string, len(policies)), 0
	for i := range policies {
		names[i] = policies[i].Name
		if names[i] != "" {
			continue
		}
		names[i] = "default"
		if unnamed++; unnamed > 1 {
			names[i] += "-" + strconv.Itoa(unnamed)
		}
	}
	return names
}

func newRules(policies []Policy, cfg *Config) []*rule {
	rules := make([]*rule, len(policies))
	for i, name := range policyNames(policies) {
		p := policies[i]
		p.Name, p.Algorithm, p.Unit = name, cmp.Or(p.Algorithm, FixedWindow), cmp.Or(p.Unit, Requests)
		p.Tiers, p.Routes, p.Weights = maps.Clone(p.Tiers), slices.Clone(p.Routes), slices.Clone(p.Weights)
		weighted := make([]string, len(p.Weights))
		for j, w := range p.Weights {
			weighted[j] = w.Route
		}
		rules[i] = &rule{
			Policy: p,
			routes: route.NewList(p.Routes), except: route.NewList(p.Except), weighted: route.NewList(weighted),
			terms: p.terms(cfg),
		}
	}
	return rules
}

func (p *Policy) terms(cfg *Config) quota.Terms {
	return quota.Terms{
		Name:       p.Name,
		QuotedName: strconv.Quote(p.Name), // of printable ASCII, also a Structured Field String
		Unit:       string(p.Unit), NewMeter: p.Algorithm.meter(), Reset: p.reset(cfg.Dialect),
		Status: p.Status, Hidden: p.Hidden, ObserveOnly: p.ObserveOnly,
		Queues: p.Algorithm == LeakyBucket, Concurrent: p.Algorithm == Concurrency,
		CountRefused: p.CountRefused, Overdraws: p.Unit == OutputTokens && cfg.Dialect == AnthropicDialect,
		Scope: quota.Scope{
			APIKey: p.Key&ByAPIKey != 0, Method: p.Key&ByMethod != 0, Account: p.Key&ByAccount != 0,
			Route: p.Key&(ByRoute|ByEndpoint) != 0 || p.KeyFunc != nil,
			Other: p.Key&^(ByAPIKey|ByMethod|ByAccount) != 0 || p.KeyFunc != nil,
		},
		MaxKeys: cfg.MaxKeys, Counters: quota.NewCounters(),
	}
}

func (a Algorithm) meter() func() meter.Meter {
	switch a {
	case FixedWindow:
		return meter.FixedWindow
	case CalendarWindow:
		return meter.CalendarWindow
	case SlidingLog:
		return meter.SlidingLog
	case SlidingWindow:
		return meter.SlidingWindow
	case Concurrency:
		return meter.Slots
	default:
		return meter.Bucket
	}
}

// reset returns what the policy's reported reset means: what the policy says, or else its algorithm's usual.
func (p *Policy) reset(d Dialect) quota.Reset {
	switch {
	case p.Algorithm == FixedWindow || p.Algorithm == CalendarWindow:
		return quota.WindowEnd
	case p.Reset == ResetFull:
		return quota.Full
	case p.Reset == ResetNext, p.Algorithm == SlidingLog:
		return quota.Next
	case p.Reset == ResetEffective, p.Algorithm == GCRA && (d == Draft11 || d == Draft12):
		return quota.Effective
	case p.Algorithm == SlidingWindow:
		return quota.CalendarEnd
	default:
		return quota.Full
	}
}

// continues reports whether r counts the same thing as old, and so takes over its counters.
func (r *rule) continues(old *rule) bool {
	return r.Name == old.Name && r.Algorithm == old.Algorithm && r.Key == old.Key && r.Unit == old.Unit
}

func (r *rule) readsBody() bool { return r.Unit != Requests || r.Key&ByModel != 0 }

// covers reports whether the rule applies to c, and through which of its routes.
func (r *rule) covers(c *call.Call) (pattern string, ok bool) {
	if r.except.Find(c.Method, c.Path) >= 0 {
		return "", false
	}
	if i := r.routes.Find(c.Method, c.Path); i >= 0 {
		return r.Routes[i], true
	}
	return "", len(r.routes) == 0
}

func (r *rule) limit(c *call.Call) meter.Limit {
	units := cmp.Or(r.Tiers[c.Tier], r.Quota)
	return meter.Limit{Quota: int64(units), Size: int64(cmp.Or(r.Burst, units)), Window: r.Window}
}

func (r *rule) cost(c *call.Call) int64 {
	n := int64(1)
	switch {
	case r.CostFunc != nil:
		n = int64(max(0, r.CostFunc(c.Request)))
	case r.Unit == ContentBytes:
		n = int64(len(c.Body))
	case r.Unit == InputTokens:
		n = c.Prompt.Input
	case r.Unit == OutputTokens:
		n = c.Prompt.Output
	case r.Unit == Tokens:
		n = c.Prompt.Total
	case r.Unit == QueryPoints:
		n = query.Cost(c.Body)
	}
	if i := r.weighted.Find(c.Method, c.Path); i >= 0 {
		n, _ = meter.MulDiv(n, int64(r.Weights[i].Cost), 0, 1)
	}
	return min(n, meter.MaxUnits)
}

// appendKey appends the name of c's counter. A long name is replaced by its digest,
// so that a caller cannot make a counter large.
func (r *rule) appendKey(b []byte, c *call.Call, pattern string, d *wire.Dialect) []byte {
	start := len(b)
	add := func(on Key, value string) {
		if r.Key&on != 0 {
			b = append(append(b, value...), 0)
		}
	}
	add(ByIP, c.IP)
	add(ByAPIKey, cmp.Or(c.APIKey, c.IP))
	if c.Account != "" {
		add(ByAccount, "") // sets an account apart from a key of the same name
	}
	add(ByAccount, c.Owner())
	add(ByRoute, cmp.Or(pattern, c.Path))
	if pattern == "" {
		add(ByRoute, c.Method)
	}
	add(ByMethod, c.Method)
	add(ByHost, c.Host)
	add(ByModel, c.Prompt.Model)
	if r.Key&ByEndpoint != 0 {
		b = append(d.Endpoint(b, c.Path), 0)
	}
	if r.KeyFunc != nil {
		b = append(b, r.KeyFunc(c.Request)...)
	}
	if len(b)-start > 256 {
		sum := sha256.Sum256(b[start:])
		b = append(b[:start], sum[:]...)
	}
	return b
}
