package parse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

// readIETF reads RateLimit, RateLimit-Policy and RateLimit-Partition. Each line is parsed alone,
// since stacked limiters write one each, perhaps to different drafts.
func (rd *reading) readIETF(fields []field) {
	var (
		storage     [4]*policy
		policies    = storage[:0]
		policyField *field
	)
	eachLine(fields, rolePolicy, func(i int, line string) {
		policyField = &fields[i]
		pl := rd.loadPolicies(policyField, line)
		for j := range pl.policies {
			policies = append(policies, &pl.policies[j])
		}
	})
	// Named counts take their policies by name. The policies left over are added next, so that the
	// unnamed counts of draft 7 and of the trios can find theirs by size.
	eachLine(fields, roleState, func(i int, line string) {
		if !isDraft07(line) {
			policies = rd.readStates(&fields[i], line, policies)
		}
	})
	rd.addPolicies(policyField, policies)
	eachLine(fields, roleState, func(i int, line string) {
		if isDraft07(line) {
			rd.readDraft07(&fields[i], line)
		}
	})
	eachLine(fields, rolePartition, func(i int, line string) { rd.readPartitions(&fields[i], line) })
}

// eachLine passes an index, since a pointer passed to a func value would move fields to the heap.
func eachLine(fields []field, role Role, read func(field int, line string)) {
	for i := range fields {
		if fields[i].role == role {
			for _, line := range fields[i].lines {
				read(i, trim(line))
			}
		}
	}
}

// isDraft07 tells a Dictionary from a List, whose first "=" can only come in a parameter or a String.
func isDraft07(line string) bool {
	for i := range len(line) {
		switch line[i] {
		case '=':
			return true
		case ';', '"':
			return false
		}
	}
	return false
}

// readStates reads a line of drafts 8 to 12, and returns the policies that it did not take.
func (rd *reading) readStates(f *field, line string, policies []*policy) []*policy {
	// Most lines hold one item, which httpsfv parses with fewer allocations than a list of one.
	if strings.IndexByte(line, ',') < 0 {
		if item, err := httpsfv.UnmarshalItem([]string{line}); err == nil {
			return rd.readState(f, item, policies)
		}
	}
	list, ok := readList(line)
	if !ok {
		rd.ignore(f, notStructured)
	}
	for _, member := range list {
		item, _ := member.(httpsfv.Item)
		policies = rd.readState(f, item, policies)
	}
	return policies
}

func (rd *reading) readState(f *field, item httpsfv.Item, policies []*policy) []*policy {
	name, ok := itemName(item)
	if !ok {
		rd.ignore(f, "an item names no policy")
		return policies
	}
	var (
		l     Limit
		reset any
	)
	l.begin(ietfDialect, name, Requests)
	for _, key := range item.Params.Names() {
		switch value, _ := item.Params.Get(key); key {
		case "r", "a":
			if l.Remaining < 0 {
				l.Remaining = bareCount(value)
			}
		case "t":
			reset = value
		case "w": // Beside t, it can only be the policy's window.
			if reset == nil {
				reset = value
			}
		case "c":
			l.Cost = bareCount(value)
		case "pk":
			l.Key, _ = bareText(value)
		}
	}
	if l.Remaining < 0 {
		rd.ignore(f, "an item has no valid count left (r, or a in draft 12)")
		return policies
	}
	rd.readBareReset(f, &l, reset)
	policies = rd.joinPolicy(&l, policies)
	if len(rd.Limits) > 0 && slices.Contains(rd.Limits, l) {
		return policies
	}
	if reason := rd.addApart(&l); reason != "" {
		rd.ignore(f, reason)
	}
	return policies
}

// joinPolicy gives l the terms of its policy, and returns the other policies.
func (rd *reading) joinPolicy(l *Limit, policies []*policy) []*policy {
	i := slices.IndexFunc(policies, func(p *policy) bool { return p.named && p.Name == l.Name && p.Key == l.Key })
	if i < 0 {
		i = slices.IndexFunc(policies, func(p *policy) bool { return p.named && p.Name == l.Name && (p.Key == "" || l.Key == "") })
	}
	if i >= 0 {
		l.takeTerms(&policies[i].Limit)
		l.Key = cmp.Or(l.Key, policies[i].Key)
		return append(policies[:i], policies[i+1:]...)
	}
	// One policy may govern several partitions, and an earlier one has taken it.
	if i = slices.IndexFunc(rd.Limits, func(earlier Limit) bool { return earlier.Name == l.Name }); i >= 0 {
		l.takeTerms(&rd.Limits[i])
		l.Key = cmp.Or(l.Key, rd.Limits[i].Key)
	}
	return policies
}

func (l *Limit) takeTerms(from *Limit) {
	l.Quota, l.Window, l.Unit = from.Quota, from.Window, from.Unit
}

func (rd *reading) readBareReset(f *field, l *Limit, value any) {
	if value == nil {
		return
	}
	if m, ok := bareMoment(value, rd.now); !ok || !rd.setReset(l, m) {
		rd.ignore(f, "its reset is not a wait or a time")
	}
}

func (rd *reading) readDraft07(f *field, line string) {
	dictionary, err := httpsfv.UnmarshalDictionary([]string{line})
	if err != nil {
		rd.ignore(f, notStructured)
		return
	}
	value := func(key string) any {
		member, _ := dictionary.Get(key)
		item, _ := member.(httpsfv.Item)
		return item.Value
	}
	var d draft
	d.begin(f.use)
	d.Dialect = draft07Dialect
	d.Quota, d.Remaining = bareCount(value("limit")), bareCount(value("remaining"))
	if d.Quota < 0 && d.Remaining < 0 {
		rd.ignore(f, "neither its limit nor its remaining is a count")
		return
	}
	rd.readBareReset(f, &d.Limit, value("reset"))
	rd.finishItem(f, &d)
}

func (rd *reading) readPartitions(f *field, line string) {
	pl := rd.parser.scopes.load(line, readPartitions)
	if pl.problem != "" {
		rd.ignore(f, pl.problem)
	}
	for _, p := range pl.partitions {
		for i := range rd.Limits {
			if l := &rd.Limits[i]; strings.EqualFold(l.Name, p.policy) {
				l.Method = p.methodOf(l.Key)
			}
		}
	}
}
