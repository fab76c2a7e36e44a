package jobtest

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/fake"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

// Members share a budget only if they give it the same key, so these must stay as the first release
// wrote them. A field added to policy.Limit, for one, would change the key of every declared limit.
func TestStoreKeysAreThoseOfFormat1(t *testing.T) {
	t.Parallel()
	everyField := policy.Limit{Path: "/items", Method: "GET", Rate: 2.5, Per: time.Minute, Burst: 7, Unit: parse.Requests, Concurrency: 3, PerPartition: true}
	for name, tt := range map[string]struct {
		limit           policy.Limit
		status          int
		headers         []string
		records, pauses []string
	}{
		"declared rate": {limit: policy.Limit{Rate: 10}, status: 200, records: []string{
			"5337484489f489a9e318e58cf9e374f888234f8e1ab566f8415b0719f457b286",
		}},
		"declared rate and concurrency, for each partition": {limit: everyField, status: 200, records: []string{
			"5bd044c95763d2cd677f6d5ec25752cc521b28b6b6fb6722ddae35401f6835c5",
			"7823506c8eef1776bf7073bf568e1514a26d3796129137e25638696a705525bc",
		}},
		"unnamed quota": {status: 200, headers: []string{"X-RateLimit-Limit: 100", "X-RateLimit-Remaining: 50", "X-RateLimit-Reset: 30"}, records: []string{
			"c29926c80ebe8f1421bcffaf1e3b178516dba74adb252348a4a6c7c4755fc8b8",
		}},
		"named quota": {status: 200, headers: []string{`RateLimit-Policy: "burst";q=100;w=60`, `RateLimit: "burst";r=50;t=30`}, records: []string{
			"e4e7740999a26dc3ade7af84a3e1daed437ab06bbc89553d94d906bbe3146529",
		}},
		"route's pause": {status: 429, headers: []string{"Retry-After: 30"}, pauses: []string{
			"d6f341f525780a62490d9e402ac8b120cc673e5fa9ad4232c3a5d1d045b67028",
		}},
		"spent quota's pause": {status: 429, headers: []string{"Retry-After: 30", "X-RateLimit-Limit: 100", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 30"}, pauses: []string{
			"c29926c80ebe8f1421bcffaf1e3b178516dba74adb252348a4a6c7c4755fc8b8",
			"d6f341f525780a62490d9e402ac8b120cc673e5fa9ad4232c3a5d1d045b67028",
		}},
	} {
		bubble(t, name, func(t *testing.T) {
			store := newMemoryStore()
			opts := []headroom.Option{headroom.WithStore(store), headroom.WithMaxAttempts(1)}
			if tt.limit != (policy.Limit{}) {
				opts = append(opts, Declare(tt.limit))
			}
			transport := headroom.NewTransport(fake.RoundTripper(func(*http.Request) (*http.Response, error) { return fake.Reply(tt.status, tt.headers...), nil }), opts...)
			for range 2 {
				fake.Send(transport, Request("/items/42", Bearer("secret")))
			}
			time.Sleep(time.Second)
			store.set(func() {
				assert.Subset(t, slices.Collect(maps.Keys(store.records)), tt.records)
				assert.Subset(t, store.paused, tt.pauses)
			})
		})
	}
}
