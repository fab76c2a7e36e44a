package sdks_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/google/go-github/v94/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/job"
	"github.com/headroom/headroom/bench/sdks"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy"
)

func newGitHub(t *testing.T, server *mocksrv.Server) *github.Client {
	t.Helper()
	client, err := sdks.GitHub(server, "token", github.WithURLs(&server.URL, &server.URL))
	require.NoError(t, err)
	return client
}

func TestGitHubSearch(t *testing.T) {
	against(t, mocksrv.GitHub(), func(t *testing.T, server *mocksrv.Server) {
		client := newGitHub(t, server)
		bar{calls: 100, floor: 3 * time.Minute, within: 200 * time.Second}.clear(t, server, func(ctx context.Context, i int) error {
			found, _, err := client.Search.Repositories(ctx, fmt.Sprint("topic:", i), nil)
			assert.Equal(t, 1, found.GetTotal())
			return err
		})
		assert.Equal(t, "Bearer token", server.Requests()[0].Header.Get("Authorization"))
	})
}

// The sync spends three hours' quota of each kind, and on the way meets the secondary limits, which
// only a 403 reveals.
func TestGitHubSync(t *testing.T) {
	against(t, mocksrv.GitHub(), func(t *testing.T, server *mocksrv.Server) {
		client := newGitHub(t, server)
		var jobs sync.WaitGroup
		run := func(calls int, call job.Call) {
			jobs.Go(func() {
				result := job.Run(t.Context(), calls, 8, call)
				t.Log(result)
				assert.NoError(t, result.Err)
				assert.Greater(t, result.Took, 2*time.Hour)
				assert.Less(t, result.Took, 185*time.Minute)
			})
		}
		run(3*5000, getRepository(t, client))
		run(3*60*30, func(ctx context.Context, i int) error {
			_, _, err := client.Search.Repositories(ctx, fmt.Sprint("topic:", i), nil)
			return err
		})
		run(3*5000, func(ctx context.Context, _ int) error { return askGraphQL(ctx, client) })
		jobs.Wait()
		t.Logf("%+v", server.Stats())
		assert.Less(t, server.Stats().Rejected, server.Stats().Accepted/100)
	})
}

func getRepository(t *testing.T, client *github.Client) job.Call {
	return func(ctx context.Context, i int) error {
		name := fmt.Sprint("repo-", i)
		repo, _, err := client.Repositories.Get(ctx, "owner", name)
		if err == nil {
			assert.Equal(t, name, repo.GetName())
		}
		return err
	}
}

func askGraphQL(ctx context.Context, client *github.Client) error {
	req, err := client.NewRequest(ctx, http.MethodPost, "graphql", map[string]string{"query": "{viewer{login}}"})
	if err != nil {
		return err
	}
	var answer struct{ Data *struct{} }
	if _, err := client.Do(req, &answer); err != nil || answer.Data != nil {
		return err
	}
	return errors.New("the answer has no data")
}

func TestGitHubBurst(t *testing.T) {
	against(t, failing(mocksrv.GitHub()), func(t *testing.T, server *mocksrv.Server) {
		call := getRepository(t, newGitHub(t, server))
		bar{calls: burst, workers: burst, rejections: hiddenLimitRejections, floor: 2 * time.Minute, within: 10 * time.Minute}.clear(t, server, call)
	})
}

func TestGitHubBurstWithinADeclaredConcurrency(t *testing.T) {
	against(t, mocksrv.GitHub(), func(t *testing.T, server *mocksrv.Server) {
		transport := headroom.NewTransport(server, headroom.WithLimit(policy.Limit{Host: "api.mocksrv.test", Concurrency: 20}))
		client, err := github.NewClient(github.WithTransport(transport), github.WithURLs(&server.URL, &server.URL), github.WithDisableRateLimitCheck())
		require.NoError(t, err)
		bar{calls: burst, workers: burst, rejections: 60, floor: 2 * time.Minute, within: 4 * time.Minute}.clear(t, server, getRepository(t, client))
	})
}

func TestGitHubWrites(t *testing.T) {
	against(t, mocksrv.GitHub(), func(t *testing.T, server *mocksrv.Server) {
		client := newGitHub(t, server)
		bar{calls: 400, rejections: 32, floor: 2 * time.Minute, within: 3 * time.Minute}.clear(t, server, func(ctx context.Context, i int) error {
			_, _, err := client.Git.CreateBlob(ctx, "owner", "repo", github.Blob{Content: fmt.Sprint(i)})
			return err
		})
	})
}

// Once a response shows nothing left, go-github fails the next call itself, and no transport sees it.
func TestGitHubOwnCheck(t *testing.T) {
	cfg := mocksrv.GitHub()
	core := cfg.Policy("core")
	core.Quota, core.Window = 1, 2*time.Second

	second := func(ctx context.Context, t *testing.T, client *github.Client) (time.Duration, error) {
		t.Helper()
		_, resp, err := client.Users.Get(ctx, "octocat")
		require.NoError(t, err)
		require.Zero(t, resp.Rate.Remaining)
		start := time.Now()
		_, _, err = client.Users.Get(ctx, "octocat")
		return time.Since(start), err
	}
	checking := func(t *testing.T, server *mocksrv.Server) *github.Client {
		t.Helper()
		client, err := github.NewClient(github.WithTransport(headroom.NewTransport(server)), github.WithURLs(&server.URL, &server.URL))
		require.NoError(t, err)
		return client
	}
	waits := func(ctx context.Context, t *testing.T, server *mocksrv.Server, client *github.Client) {
		t.Helper()
		took, err := second(ctx, t, client)
		require.NoError(t, err)
		assert.InDelta(t, 2.7, took.Seconds(), 0.8)
		assert.Equal(t, mocksrv.Stats{Requests: 2, Accepted: 2}, server.Stats())
	}

	t.Run("left on", func(t *testing.T) {
		against(t, cfg, func(t *testing.T, server *mocksrv.Server) {
			took, err := second(t.Context(), t, checking(t, server))
			assert.ErrorAs(t, err, new(*github.RateLimitError))
			assert.Zero(t, took)
			assert.Equal(t, 1, server.Stats().Requests)
		})
	})
	t.Run("disabled", func(t *testing.T) {
		against(t, cfg, func(t *testing.T, server *mocksrv.Server) { waits(t.Context(), t, server, newGitHub(t, server)) })
	})
	t.Run("bypassed", func(t *testing.T) {
		against(t, cfg, func(t *testing.T, server *mocksrv.Server) {
			waits(context.WithValue(t.Context(), github.BypassRateLimitCheck, true), t, server, checking(t, server))
		})
	})
}
