package parse_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/parse"
)

type roles = map[string]parse.Role

func TestOwnDialectComesFirst(t *testing.T) {
	t.Parallel()
	acme := parse.Dialect{
		Name: "acme", When: []string{"Acme-Trace"}, Unit: "credits", DefaultPause: time.Hour, RejectsWith: 402,
		Headers: roles{"x-ratelimit-remaining": parse.RoleRemaining, "X-RATELIMIT-RESET": parse.RoleResetMillis},
	}
	p := newParser(t, acme)
	clear(acme.Headers) // The parser keeps nothing that its caller can change.
	const usual = "X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1500"

	r, _ := p.Explain(402, header(usual+" | Acme-Trace: 1"), now)
	assert.Equal(t, []string{"acme[] 0 of ? credits, reset 1.5, window ?"}, described(r))
	assert.True(t, r.Throttled)
	assert.Equal(t, time.Hour, r.DefaultPause)

	r, _ = p.Explain(402, header(usual), now)
	assert.Equal(t, []string{"x-ratelimit[] 0 of ? requests, reset 1500, window ?"}, described(r))
	assert.False(t, r.Throttled)
}

func TestOwnDialectWithOddNames(t *testing.T) {
	t.Parallel()
	p := newParser(t, parse.Dialect{Name: "acme", Headers: roles{"Q": parse.RoleQuota, "Left-{name}-Now": parse.RoleRemaining, "Wait": parse.RoleRetryAfter}})
	r, _ := p.Explain(429, header("Q: 5 | Left-Search-Now: 2 | Left-Now: 1 | Wait: 3"), now)
	assert.Equal(t, []string{"acme[search] 2 of ? requests, reset ?, window ?", "acme[] ? of 5 requests, reset ?, window ?"}, described(r))
	assert.Equal(t, 3*time.Second, r.RetryAfter)
}

func TestBadDialects(t *testing.T) {
	t.Parallel()
	good := roles{"X-Left": parse.RoleRemaining}
	for want, d := range map[string]parse.Dialect{
		"needs a Name":                 {Headers: good},
		"needs Headers":                {Name: "a"},
		"has no valid Role":            {Name: "a", Headers: roles{"X-Left": parse.RoleViolated + 1}},
		`"X Left" is not a header`:     {Name: "a", Headers: roles{"X Left": parse.RoleRemaining}},
		"at most one of":               {Name: "a", Headers: roles{"X-Left-{name}-{unit}": parse.RoleRemaining}},
		"characters before":            {Name: "a", Headers: roles{"X-{name}": parse.RoleRemaining}},
		"in When is not a header name": {Name: "a", Headers: good, When: []string{""}},
		"Windows must be positive":     {Name: "a", Headers: good, Windows: []time.Duration{0}},
		"DefaultPause is negative":     {Name: "a", Headers: good, DefaultPause: -1},
		"not an error status":          {Name: "a", Headers: good, RejectsWith: 200},
		"not a Scope":                  {Name: "a", Headers: good, Scope: 9},
	} {
		_, err := parse.NewParser(d)
		assert.ErrorContains(t, err, want)
	}
}
