package jobtest

import (
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/fake"
)

func TestCachedResponses(t *testing.T) {
	t.Parallel()
	for name, stale := range map[string]string{
		"old Date": "Date: Fri, 31 Dec 1999 00:00:00 GMT", "large Age": "Age: 86400", "cache marker": "X-From-Cache: 1",
	} {
		bubble(t, "a cached response is ignored: "+name, func(t *testing.T) {
			now := "Date: " + time.Now().UTC().Format(http.TimeFormat)
			reset := "X-Ratelimit-Reset: " + strconv.FormatInt(time.Now().Unix()+3, 10)
			c := newClient(t, fake.NewScript(fake.Answer(200, now, "X-Ratelimit-Limit: 100", "X-Ratelimit-Remaining: 50", reset), fake.Answer(200, left(0, stale)...),
				fake.Answer(200, now, "X-Ratelimit-Limit: 100", "X-Ratelimit-Remaining: 0", reset)))
			c.goes(3, Request("/items"))
			between(t, 2*second, 4*second, c.holds(Request("/items")).Wait)
		})
	}
}

func TestAnswerWithoutAReportCostsOneUnit(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]fake.RoundTripper{"404": fake.Answer(404), "502": fake.Answer(502), "network error": fake.Fail(io.ErrUnexpectedEOF)} {
		bubble(t, name, func(t *testing.T) {
			c := newClient(t, fake.NewScript(fake.Answer(200, left(50)...), step, fake.Answer(200, left(48)...)))
			req := Request("POST /items")
			c.goes(1, req)
			c.send(req)
			c.goes(1, req)
		})
	}
}
