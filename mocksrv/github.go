package mocksrv

import (
	"net/http"
	"path"
	"strings"
	"time"
)

// GitHub returns a Config that behaves like GitHub's API for signed-in users. Each account has
// the reported policies "core" (5,000 an hour), "search" (30 a minute) and "graphql" (5,000 an hour),
// and the hidden secondary limits "points" (900 a minute, a write costing 5) and "concurrent" (100).
// Refusals are 403s, with Retry-After only from a hidden policy.
func GitHub() Config {
	// Clients set up for GitHub Enterprise Server add these prefixes.
	search, graphql := []string{"/search/", "/api/v3/search/"}, []string{"/graphql", "/api/graphql"}
	writes := []Weight{{"POST /", 5}, {"PUT /", 5}, {"PATCH /", 5}, {"DELETE /", 5}}
	return Config{Dialect: GitHubDialect, Policies: []Policy{
		{
			Name: "core", Quota: 5000, Window: time.Hour, Key: ByAccount, Except: append(search, graphql...),
			Weights: []Weight{{"/rate_limit", 0}, {"/api/v3/rate_limit", 0}},
		},
		{Name: "search", Quota: 30, Window: time.Minute, Key: ByAccount, Routes: search},
		{Name: "graphql", Quota: 5000, Window: time.Hour, Key: ByAccount, Routes: graphql},
		{Name: "points", Quota: 900, Window: time.Minute, Key: ByAccount, Except: graphql, Weights: writes, Hidden: true},
		{Name: "concurrent", Algorithm: Concurrency, Quota: 100, Key: ByAccount, Hidden: true},
	}}
}

func reportGitHub(x *exchange) {
	if ch := x.tightest(); ch != nil {
		x.setTrio(ch, epoch)
		x.setInt("X-Ratelimit-Used", ch.limit.size-ch.remaining)
		x.set("X-Ratelimit-Resource", ch.Name)
	}
}

func refuseGitHub(x *exchange) {
	// SDKs tell a secondary limit by the end of this address.
	const docs = `"documentation_url":"https://docs.github.com/rest/overview/rate-limits-for-the-rest-api`
	if x.refusal.Hidden {
		x.setRetryAfter(delta)
		x.answerJSON(http.StatusForbidden, `{"message":"You have exceeded a secondary rate limit.",`, docs, `#about-secondary-rate-limits"}`)
		return
	}
	x.answerJSON(http.StatusForbidden, `{"message":"API rate limit exceeded.",`, docs, `"}`)
}

func failGitHub(x *exchange, status int, message string) {
	x.writeString(`{"message":`, message)
	x.writeInt(`,"documentation_url":"https://docs.github.com/rest","status":"`, int64(status))
	x.answerJSON(status, `"}`)
}

// answerGitHub gives each endpoint the kind of JSON value that a typed client expects of it.
func answerGitHub(x *exchange) {
	p := strings.TrimPrefix(x.path, "/api/v3")
	switch {
	case p == "/graphql" || p == "/api/graphql":
		x.answerJSON(http.StatusOK, `{"data":{}}`)
	case strings.HasPrefix(p, "/search/"):
		x.answerJSON(http.StatusOK, `{"total_count":1,"incomplete_results":false,"items":[{"id":1}]}`)
	case x.method == http.MethodDelete:
		x.status = http.StatusNoContent
	case x.method == http.MethodPost:
		x.writeInt(`{"id":`, x.serial)
		x.answerJSON(http.StatusCreated, `}`)
	case isGitHubList(p):
		x.answerJSON(http.StatusOK, `[{"id":1}]`)
	default:
		x.writeString(`{"id":1,"name":`, path.Base(p))
		x.answerJSON(http.StatusOK, `}`)
	}
}

func isGitHubList(p string) bool {
	root, rest, _ := strings.Cut(p[min(1, len(p)):], "/")
	depth := strings.Count(rest, "/")
	if root == "repos" && depth < 2 || (root == "users" || root == "orgs") && rest != "" && depth < 1 {
		return false // the last segment is a name, whatever it spells
	}
	switch path.Base(p) {
	case "assignees", "branches", "collaborators", "comments", "commits", "contributors", "deployments", "events",
		"files", "followers", "following", "forks", "gists", "hooks", "issues", "keys", "labels", "members",
		"milestones", "notifications", "orgs", "pulls", "releases", "repos", "repositories", "reviews",
		"stargazers", "starred", "statuses", "subscribers", "tags", "teams", "users":
		return true
	}
	return false
}
