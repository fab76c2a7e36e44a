package jobtest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/headroom/headroom/mocksrv"
)

func TestJobsOverManyRoutes(t *testing.T) {
	mixed := InTurn("/cheap", "/cheap", "/cheap", "/dear")
	RunJobs(t, []Job{
		{Name: "one unnamed quota over many routes", Server: Limits(xRateLimit, Window(100, minute)), Calls: 1000, Request: FortyRoutes, Bar: FullReport},
		{Name: "one unnamed bucket over many routes", Server: Limits(xRateLimit, Bucket(100, minute)), Calls: 1000, Request: FortyRoutes, Bar: PartialReport},
		{Name: "names in paths", Server: Limits(ietf, Window(100, minute)), Calls: 1000, Request: NamedPaths, Bar: FullReport},
		// Four calls cost 8 units, so 1,000 cost 2,000.
		{Name: "weights, bucket", Server: Limits(ietf, Weighted(Bucket(200, minute))), Calls: 1000, Request: mixed, Bar: PartialReport, Best: 9 * minute},
		{Name: "weights, unnamed quota", Server: Limits(xRateLimit, Weighted(Bucket(200, minute))), Calls: 1000, Request: mixed, Bar: PartialReport, Best: 9 * minute},
	})
}

// threeKeys is a job whose calls go round three credentials, each with a quota of its own.
func threeKeys(name string, sign func(key string, i int) *http.Request) Job {
	return Job{
		Name: name, Server: Limits(xRateLimit, Keyed(mocksrv.ByAPIKey, Window(20, minute))), Calls: 300, Bar: FullReport, Best: 4 * minute,
		Request: func(i int) *http.Request { return sign("key"+Word(i%3), i) },
	}
}

func TestCredentials(t *testing.T) {
	RunJobs(t, []Job{
		threeKeys("bearer", func(key string, _ int) *http.Request { return Request("/items", Bearer(key)) }),
		threeKeys("header", func(key string, _ int) *http.Request { return Request("/items", "X-Api-Key: "+key) }),
		threeKeys("query", func(key string, i int) *http.Request {
			return Request(fmt.Sprintf("/items?page=%d&api_key=%s", i, key))
		}),
		threeKeys("SigV4", func(key string, i int) *http.Request {
			return Request("/items", fmt.Sprintf(
				"Authorization: AWS4-HMAC-SHA256 Credential=%s/2000010%d/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=%064x", key, 1+i/150, i))
		}),
		threeKeys("OAuth 1", func(key string, i int) *http.Request {
			return Request("/items", fmt.Sprintf(
				`Authorization: OAuth oauth_consumer_key="app", oauth_nonce="%d", oauth_signature="%x", oauth_token="%s"`, i, i*7919, key))
		}),
	})
}
