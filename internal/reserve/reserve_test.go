package reserve

import (
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/moment"
	"github.com/stretchr/testify/assert"
)

func withdrawAll(r *Reserve, u *url.URL, now moment.Instant) (n int) {
	for {
		if _, ok := r.Withdraw(u, now, 0); !ok {
			return n
		}
		n++
	}
}

func TestRefill(t *testing.T) {
	r := New()
	u, now := &url.URL{Scheme: "https", Host: "api.test"}, moment.Now()
	assert.Equal(t, 100, withdrawAll(r, u, now))
	assert.Zero(t, withdrawAll(r, &url.URL{Scheme: "https", Host: "API.test:443"}, now), "the same origin")
	assert.Equal(t, 7, withdrawAll(r, u, now.Add(7*time.Second)), "by time")

	now = now.Add(7 * time.Second)
	for range 50 {
		r.Deposit(u, now)
		r.Deposit(&url.URL{Scheme: "https", Host: "other.test"}, now)
	}
	assert.Equal(t, 10, withdrawAll(r, u, now), "by its own successes")

	for range 10_000 {
		r.Deposit(u, now)
	}
	assert.Zero(t, r.allFull.Load(), "successes are free again")
	assert.Equal(t, 100, withdrawAll(r, u, now), "never past full")
}

func TestManyOriginsDoNotDisplaceAFailingOne(t *testing.T) {
	r := New()
	failing, now := &url.URL{Host: "failing.test"}, moment.Now()
	withdrawAll(r, failing, now)
	for i := range 20_000 {
		r.Withdraw(&url.URL{Host: strconv.Itoa(i)}, now, 0)
	}
	assert.InDelta(t, 5000, len(r.full), 4000)
	assert.Zero(t, withdrawAll(r, failing, now))
}

func TestAnEmptyReserveSpacesRetries(t *testing.T) {
	r, u, now := New(), &url.URL{Host: "api.test"}, moment.Now()
	withdrawAll(r, u, now)
	for want := time.Second; want <= 3*time.Second; want += time.Second {
		wait, ok := r.Withdraw(u, now, 3*time.Second)
		assert.True(t, ok)
		assert.Equal(t, want, wait)
	}
	_, ok := r.Withdraw(u, now, 3*time.Second)
	assert.False(t, ok)
}
