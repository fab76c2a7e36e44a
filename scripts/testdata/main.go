// This is a newcomer's first program, which check-install builds in a module of its own.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
)

func main() {
	api, err := mocksrv.New(mocksrv.Limit(10, time.Second))
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(api)
	defer server.Close()

	client := headroom.NewClient()
	for range 25 {
		resp, err := client.Get(server.URL)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			log.Fatal(resp.Status)
		}
	}
	fmt.Printf("%+v\n", api.Stats())
}
