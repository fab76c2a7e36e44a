package sdks_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/oauth2"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/bench/sdks"
	"github.com/headroom/headroom/mocksrv"
)

// Each user has 30 searches a minute. With one budget for all three, the job would take 8 minutes.
func TestLastingTokensGetABudgetEach(t *testing.T) {
	against(t, mocksrv.GitHub(), func(t *testing.T, server *mocksrv.Server) {
		shared := headroom.NewTransport(server)
		var users []job.Call
		for _, token := range []string{"first", "second", "third"} {
			client := sdks.LastingToken(shared, oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}))
			users = append(users, job.Get(client, server.URL+"/search/code"))
		}
		bar{calls: 270, floor: 2 * time.Minute, within: 135 * time.Second}.clear(t, server, func(ctx context.Context, i int) error {
			return users[i%len(users)](ctx, i)
		})
	})
}

// An issuer gives out tokens that last half a minute, and that spell their own expiry.
type issuer struct{}

func (issuer) Token() (*oauth2.Token, error) {
	expiry := time.Now().Add(30 * time.Second)
	return &oauth2.Token{AccessToken: expiry.Format(time.RFC3339Nano), Expiry: expiry}, nil
}

// checkingExpiry is GitHub with one account for every token, which refuses those that have expired.
func checkingExpiry() mocksrv.Config {
	cfg := mocksrv.GitHub()
	cfg.Policy("search").Key = 0
	cfg.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expiry, err := time.Parse(time.RFC3339Nano, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if err != nil || time.Now().After(expiry) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	return cfg
}

func TestExpiringTokenIsTakenAfterTheWait(t *testing.T) {
	against(t, checkingExpiry(), func(t *testing.T, server *mocksrv.Server) {
		search := job.Get(sdks.ExpiringToken(server, issuer{}), server.URL+"/search/code")
		bar{calls: 100, floor: 3 * time.Minute, within: 200 * time.Second}.clear(t, server, search)
	})
}

// This is why the two set-ups differ.
func TestTokenTakenBeforeTheWaitExpires(t *testing.T) {
	against(t, checkingExpiry(), func(t *testing.T, server *mocksrv.Server) {
		client := sdks.LastingToken(headroom.NewTransport(server), oauth2.ReuseTokenSource(nil, issuer{}))
		result := job.Run(t.Context(), 31, 1, job.Get(client, server.URL+"/search/code"))
		assert.ErrorContains(t, result.Err, "401")
	})
}
