package yamlfile

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// maxValues bounds what a small file can expand to through aliases.
const maxValues = 500_000

// A reader keeps the first mistake, and where each value came from.
type reader struct {
	err     *Error
	origins map[string]Value // by folded path
	values  int
}

// A Value is a node, with what is needed to complain about it. A method that meets a mistake records
// it and returns what it can, so that callers check once, with [Value.Err]. The values of one file
// are not safe for concurrent use.
type Value struct {
	// Name is what a complaint calls the value. It starts as its key.
	Name string

	*reader
	node *yaml.Node
	path string
	line int
}

// Err returns the first mistake found anywhere in the file, as an [*Error], or nil.
func (v Value) Err() error {
	if v.err == nil {
		return nil
	}
	return v.err
}

// Fail records a mistake on the value's line, unless the file has one already.
func (v Value) Fail(format string, args ...any) {
	if v.err == nil {
		v.err = &Error{v.line, fmt.Sprintf(format, args...)}
	}
}

func (v Value) of(node *yaml.Node) Value {
	if v.values++; v.values > maxValues {
		v.Fail("the file expands to more than %d values", maxValues)
	}
	v.node = node
	if node.Alias != nil {
		v.node = node.Alias
	}
	return v
}

// As notes that v also stands for one of its own keys, as a short form does.
func (v Value) As(key string) Value { return v.at(v.path + "." + fold(key)) }

// Find returns the value that was read at a path such as Policies[0].Quota, however its keys are
// cased and joined.
func (v Value) Find(path string) (Value, bool) {
	found, ok := v.origins[fold(path)]
	if !ok {
		return Value{reader: v.reader}, false
	}
	return found, true
}

// IsScalar reports whether v is neither a list nor a mapping.
func (v Value) IsScalar() bool { return v.node.Kind == yaml.ScalarNode }

// at notes that v was read at path.
func (v Value) at(path string) Value {
	v.path = path
	v.origins[path] = v
	return v
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

var separators = strings.NewReplacer("_", "", "-", "")

// fold makes retry_after, retry-after and RetryAfter the same.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// Entries returns a mapping's values, each named by its key, with those it merges in (<<) last.
func (v Value) Entries() []Value { return v.appendEntries(nil, map[string]bool{}, 0) }

func (v Value) appendEntries(out []Value, taken map[string]bool, depth int) []Value {
	if v.node.Kind != yaml.MappingNode {
		v.Fail(`%s must be a set of "key: value" pairs`, v.Name)
	}
	if depth > 32 {
		v.Fail("merges (<<) are nested more than 32 deep")
	}
	var merged []Value
	own := map[string]bool{}
	for i := 0; i+1 < len(v.node.Content) && v.err == nil; i += 2 {
		key, entry := v.of(v.node.Content[i]).node, v.of(v.node.Content[i+1])
		entry.Name, entry.line = key.Value, key.Line
		switch {
		case key.Tag == "!!merge":
			merged = append(merged, entry.Items()...)
		case own[key.Value]:
			entry.Fail("the key %q appears twice", key.Value)
		case !taken[key.Value]:
			out = append(out, entry)
		}
		own[key.Value], taken[key.Value] = true, true
	}
	for _, m := range merged {
		out = m.appendEntries(out, taken, depth+1)
	}
	return out
}

// Fields says what to do with each key that a mapping may have.
type Fields map[string]func(Value)

// Read runs the field of each key that has a value, and refuses a key that has no field.
func (v Value) Read(known Fields) {
	seen := map[string]bool{}
	for _, entry := range v.Entries() {
		name, ok := known.find(entry.Name)
		switch {
		case !ok:
			entry.Fail("unknown key %q; the keys here are %s", entry.Name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case seen[name]:
			entry.Fail("the key %q appears twice", entry.Name)
		case !isNull(entry.node):
			known[name](entry.at(strings.TrimPrefix(v.path+"."+fold(name), ".")))
		}
		seen[name] = true
	}
}

func (f Fields) find(key string) (string, bool) {
	if _, ok := f[key]; ok {
		return key, true
	}
	for name := range f {
		if fold(name) == fold(key) {
			return name, true
		}
	}
	return "", false
}

// Peek returns the value of one key, for those that decide how the others are read.
func (v Value) Peek(key string) (Value, bool) {
	for _, entry := range v.Entries() {
		if fold(entry.Name) == key && !isNull(entry.node) {
			return entry, true
		}
	}
	return v, false
}

// Items returns a list's values. Anything else is a list of one.
func (v Value) Items() []Value {
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	var items []Value
	for i := 0; i < len(v.node.Content) && v.err == nil; i++ {
		item := v.of(v.node.Content[i])
		item.Name, item.line = "this entry of "+v.Name, v.node.Content[i].Line
		items = append(items, item)
	}
	return items
}

// Index notes that v is entry i of its list.
func (v Value) Index(i int) Value { return v.at(v.path + "[" + strconv.Itoa(i) + "]") }

// Text reads a single value as it is written.
func (v Value) Text() string {
	if v.node.Kind != yaml.ScalarNode || isNull(v.node) {
		v.Fail("%s must be a single value", v.Name)
	}
	return v.node.Value
}

// Choice reads a name from a fixed set, however it is cased and joined.
func (v Value) Choice() string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(v.Text(), "_", " ")), "-"))
}

// Expect records, unless ok, what the value must be. It quotes the value, so it is not for secrets.
func (v Value) Expect(ok bool, what string) {
	if !ok {
		v.Fail("%s is %q, but must be %s", v.Name, v.node.Value, what)
	}
}

// Whole reads decimal numbers only: YAML would take 010 for 8. It refuses 1.000, which may be a thousand.
func (v Value) Whole() int {
	n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(v.Text()), "_", ""))
	v.Expect(err == nil, "a whole number, such as 5000")
	return n
}

// Bytes reads a size. It refuses 1,5MB and 1.000, in which the mark may stand for a decimal point or part the thousands.
func (v Value) Bytes() int {
	text := strings.ReplaceAll(v.Text(), "_", "")
	if !strings.ContainsFunc(text, unicode.IsLetter) {
		return v.Whole()
	}
	n, err := humanize.ParseBytes(text)
	v.Expect(err == nil && n <= math.MaxInt && !strings.Contains(text, ","), "a size, such as 4096, 64KiB or 10MB")
	return int(n)
}

// Share reads a fraction or a percentage.
func (v Value) Share() float64 {
	text, percent := strings.CutSuffix(v.Text(), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if percent {
		n /= 100
	}
	v.Expect(err == nil && n >= 0 && n <= 1, "a share from 0 to 1, such as 0.05 or 5%")
	return n
}

// Flag reads true or false, yes or no, on or off.
func (v Value) Flag() bool {
	text := v.Choice()
	yes := text == "true" || text == "yes" || text == "on"
	v.Expect(yes || text == "false" || text == "no" || text == "off", "true or false")
	return yes
}

// Duration reads a time with its unit, which may be days.
func (v Value) Duration() time.Duration {
	text, scale := strings.ToLower(strings.ReplaceAll(v.Text(), " ", "")), 1
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "-.0123456789") == "" {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	v.Expect(err == nil && d.Abs() < math.MaxInt64/24, "a time with a unit, such as 250ms, 30s, 1m, 1h or 1d")
	return d * time.Duration(scale)
}

// Into returns a field that stores what read makes of its value.
func Into[T any](p *T, read func(Value) T) func(Value) { return func(v Value) { *p = read(v) } }

// Named returns a field that stores a [Value.Choice].
func Named[T ~string](p *T) func(Value) { return func(v Value) { *p = T(v.Choice()) } }

// List returns a field that stores what read makes of each of its items.
func List[T any](p *[]T, read func(Value) T) func(Value) {
	return func(v Value) {
		*p = nil
		for i, item := range v.Items() {
			*p = append(*p, read(item.Index(i)))
		}
	}
}
