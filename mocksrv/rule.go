package mocksrv

import (
	"cmp"
	"container/list"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
)

// A rule is a validated Policy with its defaults filled in. Only its counters change.
type rule struct {
	Policy
	routes, except, weighted routes
	quotedName               string
	maxKeys                  int
	counters                 *counters
}

func policyNames(policies []Policy) []string {
	names, unnamed := make([]string, len(policies)), 0
	for i := range policies {
		if names[i] = policies[i].Name; names[i] != "" {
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
		p.Reset = cmp.Or(p.Reset, defaultReset(p.Algorithm, cfg.Dialect))
		p.Tiers, p.Weights = maps.Clone(p.Tiers), slices.Clone(p.Weights)
		weighted := make([]string, len(p.Weights))
		for j, w := range p.Weights {
			weighted[j] = w.Route
		}
		rules[i] = &rule{
			Policy: p,
			routes: parseRoutes(p.Routes), except: parseRoutes(p.Except), weighted: parseRoutes(weighted),
			quotedName: strconv.Quote(name), // of printable ASCII, also a Structured Field String
			maxKeys:    cfg.MaxKeys,
			counters:   &counters{byKey: map[string]*list.Element{}},
		}
	}
	return rules
}

func defaultReset(a Algorithm, d Dialect) Reset {
	switch {
	case a == GCRA && (d == Draft11 || d == Draft12):
		return ResetEffective
	case a == SlidingLog:
		return ResetNext
	case a == SlidingWindow:
		return ""
	default:
		return ResetFull
	}
}

// continues reports whether r counts the same thing as old, and so takes over its counters.
func (r *rule) continues(old *rule) bool {
	return r.Name == old.Name && r.Algorithm == old.Algorithm && r.Key == old.Key && r.Unit == old.Unit
}

func (r *rule) readsBody() bool { return r.Unit != Requests || r.Key&ByModel != 0 }

// covers reports whether the rule applies to c, and through which of its routes.
func (r *rule) covers(c *call) (pattern string, ok bool) {
	if r.except.find(c.method, c.path) >= 0 {
		return "", false
	}
	if i := r.routes.find(c.method, c.path); i >= 0 {
		return r.routes[i].text, true
	}
	return "", len(r.routes) == 0
}

func (r *rule) limit(c *call) limit {
	quota := cmp.Or(r.Tiers[c.account.Tier], r.Quota)
	return limit{quota: int64(quota), size: int64(cmp.Or(r.Burst, quota)), window: r.Window}
}

func (r *rule) cost(c *call) int64 {
	n := int64(1)
	switch {
	case r.CostFunc != nil:
		n = int64(max(0, r.CostFunc(c.request)))
	case r.Unit == ContentBytes:
		n = int64(len(c.body))
	case r.Unit == InputTokens:
		n = c.prompt.input
	case r.Unit == OutputTokens:
		n = c.prompt.output
	case r.Unit == Tokens:
		n = c.prompt.input + c.prompt.output
	}
	if i := r.weighted.find(c.method, c.path); i >= 0 {
		n, _ = mulDiv(n, int64(r.Weights[i].Cost), 0, 1)
	}
	return min(n, maxUnits)
}

// appendKey appends the name of c's counter. A long name is replaced by its digest,
// so that a caller cannot make a counter large.
func (r *rule) appendKey(b []byte, c *call, pattern string) []byte {
	start := len(b)
	add := func(on Key, value string) {
		if r.Key&on != 0 {
			b = append(append(b, value...), 0)
		}
	}
	add(ByIP, c.ip)
	add(ByAPIKey, cmp.Or(c.apiKey, c.ip))
	if c.account.Name != "" {
		add(ByAccount, "") // sets an account apart from a key of the same name
	}
	add(ByAccount, c.owner())
	add(ByRoute, cmp.Or(pattern, c.path))
	if pattern == "" {
		add(ByRoute, c.method)
	}
	add(ByMethod, c.method)
	add(ByHost, c.host)
	add(ByModel, c.prompt.model)
	if r.KeyFunc != nil {
		b = append(b, r.KeyFunc(c.request)...)
	}
	if len(b)-start > 256 {
		sum := sha256.Sum256(b[start:])
		b = append(b[:start], sum[:]...)
	}
	return b
}
