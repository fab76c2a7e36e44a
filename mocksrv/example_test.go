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

func ExampleScript() {
	srv, err := mocksrv.New(mocksrv.Script(429, 503, 200))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		resp, err := srv.Client().Get(srv.URL)
		if err != nil {
			log.Fatal(err)
		}
		_ = resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 429 Too Many Requests
	// 503 Service Unavailable
	// 200 OK
}

func ExampleGitHub() {
	cfg := mocksrv.GitHub()
	cfg.Policy("core").Quota = 1
	srv, err := mocksrv.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range []string{"/user", "/user", "/search/issues"} {
		resp, err := srv.Client().Get(srv.URL + path)
		if err != nil {
			log.Fatal(err)
		}
		_ = resp.Body.Close()
		fmt.Println(resp.StatusCode, resp.Header.Get("X-RateLimit-Resource"), resp.Header.Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 core 0
	// 403 core 0
	// 200 search 29
}
