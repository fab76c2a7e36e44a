package mocksrv_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/mocksrv"
)

// limitFields returns an answer's header without the fields that every answer has.
func limitFields(a answer) map[string]string {
	fields := map[string]string{}
	for name := range a.header {
		if name != "Date" && name != "Content-Type" {
			fields[name] = a.header.Get(name)
		}
	}
	return fields
}

func TestDialects(t *testing.T) {
	type fields = map[string]string
	trio := func(reset, retryAfter string) fields {
		return fields{"X-Ratelimit-Limit": "2", "X-Ratelimit-Remaining": "0", "X-Ratelimit-Reset": reset, "Retry-After": retryAfter}
	}
	const named, date = `"day";q=100;w=86400, "minute";q=2;w=60`, "Sat, 01 Jan 2000 00:01:01 GMT"
	for dialect, want := range map[mocksrv.Dialect]fields{
		mocksrv.Draft03:          {"Ratelimit-Limit": "2, 100;w=86400, 2;w=60", "Ratelimit-Remaining": "0", "Ratelimit-Reset": "50", "Retry-After": "50"},
		mocksrv.Draft06:          {"Ratelimit-Limit": "2", "Ratelimit-Remaining": "0", "Ratelimit-Reset": "50", "Ratelimit-Policy": "100;w=86400, 2;w=60", "Retry-After": "50"},
		mocksrv.Draft07:          {"Ratelimit": "limit=2, remaining=0, reset=50", "Ratelimit-Policy": "100;w=86400, 2;w=60", "Retry-After": "50"},
		mocksrv.Draft08:          {"Ratelimit": `"day";r=98;t=86390, "minute";r=0;t=50`, "Ratelimit-Policy": named, "Retry-After": "50"},
		mocksrv.Draft11:          {"Ratelimit": `"day";r=98;t=86390, "minute";r=0;t=50`, "Ratelimit-Policy": named, "Retry-After": "50"},
		mocksrv.Draft12:          {"Ratelimit": `"day";a=98;w=86390;c=1, "minute";a=0;w=50;c=1`, "Ratelimit-Policy": named, "Retry-After": "50"},
		mocksrv.XRateLimit:       trio("946684861", "50"),
		mocksrv.XRateLimitDelta:  trio("50", "50"),
		mocksrv.XRateLimitMillis: trio("946684860250", "50"),
		mocksrv.XRateLimitISO:    trio("2000-01-01T00:01:01Z", "50"),
		mocksrv.XRateLimitDate:   trio(date, date),
		mocksrv.RetryAfterOnly:   {"Retry-After": "50"},
		mocksrv.NoHeaders:        {},
	} {
		cfg := mocksrv.Config{Dialect: dialect, Policies: []mocksrv.Policy{
			{Name: "day", Quota: 100, Window: 24 * time.Hour},
			{Name: "minute", Quota: 2, Window: time.Minute},
		}}
		bubble(t, string(dialect), cfg, func(t *testing.T, srv *mocksrv.Server) {
			time.Sleep(250 * time.Millisecond)
			assert.Equal(t, 2, drain(t, srv, "/"))
			time.Sleep(10500 * time.Millisecond)
			a := get(t, srv, "/")
			assert.Equal(t, http.StatusTooManyRequests, a.status)
			assert.Equal(t, want, limitFields(a))
		})
	}
}

func TestRoundDownAndClockSkew(t *testing.T) {
	cfg := mocksrv.Limit(1, 1500*time.Millisecond)
	cfg.Dialect, cfg.RoundDown, cfg.ClockSkew = mocksrv.XRateLimit, true, -time.Minute
	bubble(t, "", cfg, func(t *testing.T, srv *mocksrv.Server) {
		get(t, srv, "/")
		h := get(t, srv, "/").header
		assert.Equal(t, "Fri, 31 Dec 1999 23:59:00 GMT", h.Get("Date"))
		assert.Equal(t, "946684741", h.Get("X-RateLimit-Reset"))
		assert.Equal(t, "1", h.Get("Retry-After"))
	})
}

func TestDraft12Partitions(t *testing.T) {
	cfg := mocksrv.Config{Dialect: mocksrv.Draft12, Accounts: []mocksrv.Account{{Name: "acme", Keys: []string{"secret"}}}, Policies: []mocksrv.Policy{
		{Name: `a "b"\`, Quota: 5, Window: 100 * time.Millisecond, Key: mocksrv.ByAccount | mocksrv.ByMethod},
		{Name: "key", Quota: 900, Window: time.Minute, Key: mocksrv.ByAPIKey, Unit: mocksrv.ContentBytes},
		{Name: "ip", Algorithm: mocksrv.Concurrency, Quota: 2, Key: mocksrv.ByIP},
	}}
	bubble(t, "", cfg, func(t *testing.T, srv *mocksrv.Server) {
		h := post(t, srv, "/", "12345", "X-Api-Key", "secret").header
		assert.Equal(t, `"a \"b\"\\";method;user_id, "key";client_id`, h.Get("RateLimit-Partition"))
		param := func(field string, member int, name string) any {
			list, err := httpsfv.UnmarshalList(h.Values(field))
			require.NoError(t, err)
			value, _ := list[member].(httpsfv.Item).Params.Get(name)
			return value
		}
		assert.Equal(t, []byte("POST\x1facme"), param("RateLimit", 0, "pk"))
		assert.EqualValues(t, 50, param("RateLimit-Policy", 0, "q"), "restated over a whole second")
		assert.EqualValues(t, 5, param("RateLimit", 1, "c"))
		assert.Equal(t, "content-bytes", param("RateLimit-Policy", 1, "qu"))
		assert.NotContains(t, string(param("RateLimit", 1, "pk").([]byte)), "secret")
		assert.Equal(t, "concurrent-requests", param("RateLimit-Policy", 2, "qu"))
	})
}
