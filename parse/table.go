package parse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// A table is a list of dialects made ready for looking up header names. It is read-only.
type table struct {
	exact    map[string]binding // by name in lower case
	patterns []pattern          // the names with a placeholder
	// lengths has, for each hash of a name's opening, a bit for each length that a known name may have.
	lengths [256]uint64
}

type row struct {
	Dialect
	rank   int
	marker uint64 // the bit that stands for When, or zero
}

// A binding is what a header's name alone says about it.
type binding struct {
	name    string // as it was spelled
	role    Role   // that of the first use, or zero
	uses    []use  // in the order of their rows
	markers uint64 // the rows whose When the header satisfies
}

// A use is the part that a header plays in one row.
type use struct {
	row    *row
	role   Role
	bucket string
	unit   Unit
	window time.Duration
}

var builtinTable = sync.OnceValue(func() *table {
	t, err := compile(builtinDialects())
	if err != nil {
		panic(err)
	}
	return t
})

func compile(dialects []Dialect) (*table, error) {
	for _, d := range dialects {
		if err := d.validate(); err != nil {
			return nil, fmt.Errorf("parse: dialect %q: %w", d.Name, err)
		}
	}
	t := &table{exact: map[string]binding{}}
	marker := uint64(1)
	for rank, d := range slices.Concat([]Dialect{standardFields()}, dialects) {
		r := &row{Dialect: d, rank: rank}
		r.Unit, r.Windows = cmp.Or(d.Unit, Requests), slices.Clone(d.Windows)
		if len(d.When) > 0 {
			if marker == 0 {
				return nil, errors.New("parse: more than 64 dialects have a When, counting the built-in ones")
			}
			r.marker, marker = marker, marker<<1
		}
		if err := t.addRow(r); err != nil {
			return nil, fmt.Errorf("parse: dialect %q: %w", d.Name, err)
		}
	}
	return t, nil
}

func (d *Dialect) validate() error {
	switch {
	case d.Name == "":
		return errors.New("it needs a Name")
	case len(d.Headers) == 0:
		return errors.New("it needs Headers")
	case d.DefaultPause < 0:
		return errors.New("its DefaultPause is negative")
	case d.Scope > PerResource:
		return fmt.Errorf("%d is not a Scope", d.Scope)
	case d.RejectsWith != 0 && (d.RejectsWith < 400 || d.RejectsWith > 599):
		return fmt.Errorf("its RejectsWith, %d, is not an error status", d.RejectsWith)
	case len(d.Windows) > 0 && slices.Min(d.Windows) <= 0:
		return errors.New("its Windows must be positive")
	}
	for name, role := range d.Headers {
		if role < RoleQuota || role > RoleRemark {
			return fmt.Errorf("header %q has no valid Role", name)
		}
	}
	return nil
}

func (t *table) addRow(r *row) error {
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		p, err := newPattern(name, use{row: r, role: r.Headers[name], bucket: r.Bucket, unit: r.Unit})
		if err != nil {
			return err
		}
		t.add(p, 0)
	}
	for _, name := range r.When {
		if !isToken(name) {
			return fmt.Errorf("%q in When is not a header name", name)
		}
		t.add(pattern{prefix: strings.ToLower(name), use: use{row: r, role: roleMarker}}, r.marker)
	}
	return nil
}

func (t *table) add(p pattern, marker uint64) {
	lengths := lengthBit(len(p.prefix) + len(p.suffix))
	if p.placeholder == "" {
		b := t.exact[p.prefix]
		t.exact[p.prefix] = binding{uses: append(b.uses, p.use), markers: b.markers | marker}
	} else {
		t.patterns = append(t.patterns, p)
		lengths = ^(lengths - 1)
	}
	t.lengths[opening(p.prefix)] |= lengths
}

const openingLength = 4

// opening hashes the start of a name, which is not empty, without regard to letter case.
func opening(name string) uint8 {
	const fold = 0x20
	return (name[0]|fold)*29 + (name[min(len(name), openingLength)-1] | fold)
}

func lengthBit(n int) uint64 { return 1 << min(n, 63) }

// mayKnow turns away most unrelated names in a few instructions, and never a known one.
func (t *table) mayKnow(name string) bool {
	return name != "" && t.lengths[opening(name)]&lengthBit(len(name)) != 0
}

func (t *table) bind(spelled string) binding {
	name := strings.ToLower(spelled)
	b := t.exact[name]
	b.name, b.uses = spelled, slices.Clone(b.uses)
	for i := range t.patterns {
		if u, ok := t.patterns[i].match(name); ok {
			b.uses = append(b.uses, u)
		}
	}
	// Within a row, an exact name stays ahead of a placeholder. Being named in one row's When does
	// not keep a header from its part in a later row.
	order := func(u use) int {
		if u.role == roleMarker {
			return math.MaxInt
		}
		return u.row.rank
	}
	slices.SortStableFunc(b.uses, func(x, y use) int { return cmp.Compare(order(x), order(y)) })
	if len(b.uses) > 0 {
		b.role = b.uses[0].role
	}
	return b
}

// choose returns the header's use in the first row that applies to a response, or nil.
func (b *binding) choose(markers uint64) *use {
	for i := range b.uses {
		if u := &b.uses[i]; u.row.marker&^markers == 0 {
			return u
		}
	}
	return nil
}
