package parse

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"
)

// A policyList is the reading of a list of policies: a line of RateLimit-Policy, or the RateLimit-Limit
// of drafts 1 to 3.
type policyList struct {
	policies []policy
	problem  string // why some or all of it was dropped
	quotas   string // the live quotas, as a plain list, if this is a RateLimit-Limit
}

type policy struct {
	Limit
	named bool // as from draft 8 on; before, a policy was known by its size
}

func readPolicies(text string) policyList {
	list, ok := readList(text)
	if !ok {
		return policyList{problem: notStructured}
	}
	var pl policyList
	var bare []string
	for _, member := range list {
		p, ok := readPolicy(member)
		if !ok {
			pl.problem = "a policy has no valid quota, window or unit"
			continue
		}
		pl.policies = append(pl.policies, p)
		if !p.named && p.Window < 0 {
			bare = append(bare, strconv.FormatFloat(p.Quota, 'f', -1, 64))
		}
	}
	if len(bare) == 0 && len(pl.policies) > 0 {
		bare = append(bare, strconv.FormatFloat(pl.policies[0].Quota, 'f', -1, 64))
	}
	pl.quotas = strings.Join(bare, ",")
	return pl
}

func readPolicy(member httpsfv.Member) (policy, bool) {
	item, ok := member.(httpsfv.Item)
	if !ok {
		return policy{}, false
	}
	name, named := itemName(item)
	p := policy{named: named}
	p.begin(ietfDialect, name, Requests)
	if p.Quota = bareCount(item.Value); named {
		p.Quota = bareCount(param(item, "q", "l")) // A revision between drafts 7 and 8 wrote l.
	}
	if w := param(item, "w", "window"); w != nil {
		if p.Window = period(bareCount(w)); p.Window < 0 {
			return p, false
		}
	}
	if qu := param(item, "qu"); qu != nil {
		unit, _ := bareText(qu)
		switch p.Unit = Unit(strings.ToLower(unit)); p.Unit {
		case "":
			return p, false
		case "bytes": // as draft 8 wrote it
			p.Unit = ContentBytes
		case "request":
			p.Unit = Requests
		default:
		}
	}
	p.Key, _ = bareText(param(item, "pk"))
	return p, p.Quota >= 0
}

func (rd *reading) loadPolicies(f *field, text string) *policyList {
	pl := rd.parser.policies.load(trim(text), readPolicies)
	if pl.problem != "" {
		rd.ignore(f, pl.problem)
	}
	return pl
}

// addPolicies adds policies that no count is joined to yet. A server with several unnamed ones
// reports on whichever is tightest, so each gets a name that shows which that was.
func (rd *reading) addPolicies(f *field, policies []*policy) {
	for _, p := range policies {
		l := p.Limit
		if !p.named && len(policies) > 1 {
			l.Name = rd.parser.label("", l.Quota, l.Window)
		}
		if f.row.rank > 0 {
			l.Dialect, l.Unit = f.row.Name, f.unit
		}
		if reason := rd.add(&l); reason != "" {
			rd.ignore(f, reason)
		}
	}
}

// readInlinePolicies reads a quota header such as "10, 10;w=1, 500;w=60", and returns its live quotas.
func (rd *reading) readInlinePolicies(f *field, text string) string {
	pl := rd.loadPolicies(f, text)
	if pl.quotas == "" {
		first, _ := cutItem(text)
		return first
	}
	var storage [4]*policy
	windowed := storage[:0]
	for i := range pl.policies {
		if p := &pl.policies[i]; p.Window > 0 {
			windowed = append(windowed, p)
		}
	}
	rd.addPolicies(f, windowed)
	return pl.quotas
}

// A partitionList is the reading of RateLimit-Partition.
type partitionList struct {
	partitions []partition
	problem    string
}

// A partition says how the requests under one policy are divided by method.
type partition struct {
	policy     string
	method     string // the only method that the policy covers, if it names one
	dimensions int
	methodAt   int // the place of the method among the values of pk, or -1
}

func readPartitions(text string) partitionList {
	list, ok := readList(text)
	if !ok {
		return partitionList{problem: notStructured}
	}
	var pl partitionList
	for _, member := range list {
		item, _ := member.(httpsfv.Item)
		name, ok := itemName(item)
		if !ok {
			pl.problem = "an item names no policy"
			continue
		}
		dimensions := slices.Sorted(slices.Values(item.Params.Names()))
		method, _ := bareText(param(item, "method"))
		pl.partitions = append(pl.partitions, partition{
			policy: name, method: strings.ToUpper(method),
			dimensions: len(dimensions), methodAt: slices.Index(dimensions, "method"),
		})
	}
	return pl
}

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
}

// methodOf returns the only method that the quota with this partition key covers, or nothing.
func (p *partition) methodOf(key string) string {
	if p.method != "" || p.methodAt < 0 {
		return p.method
	}
	if values := strings.Split(key, "\x1f"); len(values) == p.dimensions {
		// The rest of a key is secret, so nothing but a known method is taken from it.
		if i := slices.Index(methods, values[p.methodAt]); i >= 0 {
			return methods[i]
		}
	}
	return ""
}
