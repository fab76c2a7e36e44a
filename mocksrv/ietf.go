package mocksrv

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"
)

func reportDraft03(x *exchange) {
	if ch := x.tightest(); ch != nil {
		x.endField("Ratelimit-Limit", x.appendPolicies(append(appendInt(x.values, ch.limit.size), ", "...)))
		x.setInt("Ratelimit-Remaining", ch.remaining)
		x.setTime("Ratelimit-Reset", delta, ch.resetAt)
	}
}

func reportDraft06(x *exchange) {
	if ch := x.tightest(); ch != nil {
		x.setQuota(quotaFields{"Ratelimit-Limit", "Ratelimit-Remaining", "Ratelimit-Reset"}, ch, delta)
		x.endField("Ratelimit-Policy", x.appendPolicies(x.values))
	}
}

func reportDraft07(x *exchange) {
	if ch := x.tightest(); ch != nil {
		b := appendParam(x.values, "limit=", ch.limit.size)
		b = appendParam(b, ", remaining=", ch.remaining)
		x.endField("Ratelimit", appendParam(b, ", reset=", x.secondsUntil(ch.resetAt)))
		x.endField("Ratelimit-Policy", x.appendPolicies(x.values))
	}
}

// appendPolicies appends the unnamed policies of drafts before 08.
func (x *exchange) appendPolicies(b []byte) []byte {
	start := len(b)
	for ch := range x.reported {
		quota, seconds := ch.perWholeSeconds()
		b = appendParam(appendInt(nextMember(b, start), quota), ";w=", max(1, seconds))
	}
	return b
}

func reportDraft08(x *exchange) {
	x.setNamed("Ratelimit", func(b []byte, ch *charge) []byte {
		return append(x.appendState(b, ch, ";r=", ";t="), ch.pk...)
	})
	x.setNamed("Ratelimit-Policy", appendNamedPolicy)
}

func reportDraft12(x *exchange) {
	x.setNamed("Ratelimit", func(b []byte, ch *charge) []byte {
		return append(appendParam(x.appendState(b, ch, ";a=", ";w="), ";c=", ch.cost), ch.pk...)
	})
	x.setNamed("Ratelimit-Policy", appendNamedPolicy)
	x.setNamed("Ratelimit-Partition", func(b []byte, ch *charge) []byte {
		for _, d := range dimensions(&x.call) {
			if ch.Key&d.key != 0 && ch.hasDimensions() {
				b = append(append(b, ';'), d.name...)
			}
		}
		return b
	})
}

// setNamed sets a field that lists by name the reported policies for which params appends something.
func (x *exchange) setNamed(name string, params func([]byte, *charge) []byte) {
	b, start := x.values, len(x.values)
	for ch := range x.reported {
		named := append(nextMember(b, start), ch.quotedName...)
		if member := params(named, ch); len(member) > len(named) {
			b = member
		}
	}
	if len(b) > start {
		x.endField(name, b)
	}
}

func (x *exchange) appendState(b []byte, ch *charge, left, reset string) []byte {
	b = appendParam(b, left, ch.remaining)
	if ch.Algorithm == Concurrency {
		return b
	}
	return appendParam(b, reset, x.secondsUntil(ch.resetAt))
}

func appendNamedPolicy(b []byte, ch *charge) []byte {
	quota, seconds := ch.perWholeSeconds()
	b = appendParam(b, ";q=", quota)
	if ch.Algorithm == Concurrency {
		return append(append(b, `;qu="concurrent-requests"`...), ch.pk...)
	}
	b = appendParam(b, ";w=", seconds)
	if ch.Unit != Requests {
		b = append(append(append(b, `;qu="`...), ch.Unit...), '"')
	}
	return append(b, ch.pk...)
}

// perWholeSeconds restates the quota over whole seconds, the only windows that the drafts can name.
func (ch *charge) perWholeSeconds() (quota, seconds int64) {
	window := ch.limit.window
	seconds = int64((window + time.Second - 1) / time.Second)
	if window%time.Second == 0 {
		return ch.limit.quota, seconds
	}
	quota, _ = mulDiv(ch.limit.quota, seconds*int64(time.Second), 0, int64(window))
	return min(quota, maxUnits), seconds
}

// nextMember separates the members of a list that begins at start.
func nextMember(b []byte, start int) []byte {
	if len(b) > start {
		b = append(b, ", "...)
	}
	return b
}

func appendParam(b []byte, name string, value int64) []byte {
	return appendInt(append(b, name...), value)
}

func pkParam(pk string) string { return ";pk=:" + base64.StdEncoding.EncodeToString([]byte(pk)) + ":" }

// digest stands in for text that may be a credential, which must not be sent back.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

func opaquePartitionKey(ch *charge, _ *call) string { return pkParam(digest(string(ch.key))) }

type dimension struct {
	key         Key
	name, value string
}

// dimensions returns draft 12's dimensions, sorted by name as a partition key has them.
func dimensions(c *call) [3]dimension {
	return [...]dimension{{ByAPIKey, "client_id", c.apiKey}, {ByMethod, "method", c.method}, {ByAccount, "user_id", c.owner()}}
}

// hasDimensions reports whether draft 12 has a name for every part of the rule's key.
func (r *rule) hasDimensions() bool {
	return r.Key != 0 && r.Key&^(ByAPIKey|ByMethod|ByAccount) == 0 && r.KeyFunc == nil
}

func draft12PartitionKey(ch *charge, c *call) string {
	if !ch.hasDimensions() {
		return opaquePartitionKey(ch, c)
	}
	var values []string
	for _, d := range dimensions(c) {
		switch {
		case ch.Key&d.key == 0:
		case d.key == ByMethod || d.key == ByAccount && c.account.Name != "":
			values = append(values, d.value)
		case d.value == "":
			values = append(values, digest(c.ip))
		default:
			values = append(values, digest(d.value))
		}
	}
	return pkParam(strings.Join(values, "\x1f"))
}
