package mocksrv_test

import (
	"fmt"
	"log"
	"time"

	"github.com/headroom/headroom/mocksrv"
)

func Example() {
	srv, err := mocksrv.New(mocksrv.Limit(2, time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		resp, err := srv.Client().Get(srv.URL)
		if err != nil {
			log.Fatal(err)
		}
		_ = resp.Body.Close()
		fmt.Println(resp.StatusCode, resp.Header.Get("RateLimit-Policy"))
	}
	fmt.Println("rejected:", srv.Stats().Rejected)
	// Output:
	// 200 "default";q=2;w=3600
	// 200 "default";q=2;w=3600
	// 429 "default";q=2;w=3600
	// rejected: 1
}
