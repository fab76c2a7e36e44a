package mocksrv

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

func reportDraft03(x *exchange) {
	if ch := x.tightest(); ch != nil {
		x.set("Ratelimit-Limit", itoa(ch.limit.size)+", "+x.unnamedPolicies())
		x.setInt("Ratelimit-Remaining", ch.remaining)
		x.set("Ratelimit-Reset", x.delta(ch.resetAt))
	}
}

func reportDraft06(x *exchange) {
	if ch := x.tightest(); ch != nil {
		x.setQuota(quotaFields{"Ratelimit-Limit", "Ratelimit-Remaining", "Ratelimit-Reset"}, ch, (*exchange).delta)
		x.set("Ratelimit-Policy", x.unnamedPolicies())
	}
}

func reportDraft07(x *exchange) {
	if ch := x.tightest(); ch != nil {
		x.set("Ratelimit", "limit="+itoa(ch.limit.size)+", remaining="+itoa(ch.remaining)+", reset="+x.delta(ch.resetAt))
		x.set("Ratelimit-Policy", x.unnamedPolicies())
	}
}

func (x *exchange) unnamedPolicies() string {
	b := make([]byte, 0, 128)
	for ch := range x.reported {
		quota, seconds := ch.perWholeSeconds()
		b = strconv.AppendInt(nextMember(b), quota, 10)
		b = appendParam(b, ";w=", max(1, seconds))
	}
	return string(b)
}

func reportDraft08(x *exchange) { x.setNamed(";r=", ";t=", false) }

func reportDraft12(x *exchange) {
	x.setNamed(";a=", ";w=", true)
	b := make([]byte, 0, 128)
	for ch := range x.reported {
		if ch.hasDimensions() {
			b = append(nextMember(b), ch.quotedName...)
			for _, d := range dimensions(&x.call) {
				if ch.Key&d.key != 0 {
					b = append(append(b, ';'), d.name...)
				}
			}
		}
	}
	if len(b) > 0 {
		x.set("Ratelimit-Partition", string(b))
	}
}

// setNamed writes RateLimit and RateLimit-Policy as lists of named policies.
func (x *exchange) setNamed(left, reset string, withCost bool) {
	state, policy := make([]byte, 0, 192), make([]byte, 0, 192)
	for ch := range x.reported {
		quota, seconds := ch.perWholeSeconds()
		state = appendParam(append(nextMember(state), ch.quotedName...), left, ch.remaining)
		policy = appendParam(append(nextMember(policy), ch.quotedName...), ";q=", quota)
		if ch.Algorithm == Concurrency {
			policy = append(policy, `;qu="concurrent-requests"`...)
		} else {
			state = appendParam(state, reset, x.secondsUntil(ch.resetAt))
			policy = appendParam(policy, ";w=", seconds)
			if ch.Unit != Requests {
				policy = append(append(append(policy, `;qu="`...), ch.Unit...), '"')
			}
		}
		if withCost {
			state = appendParam(state, ";c=", ch.cost)
		}
		state, policy = append(state, ch.pk...), append(policy, ch.pk...)
	}
	if len(state) > 0 {
		x.set("Ratelimit", string(state))
		x.set("Ratelimit-Policy", string(policy))
	}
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

func nextMember(b []byte) []byte {
	if len(b) > 0 {
		b = append(b, ", "...)
	}
	return b
}

func appendParam(b []byte, name string, value int64) []byte {
	return strconv.AppendInt(append(b, name...), value, 10)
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
