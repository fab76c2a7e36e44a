package redisstore_test

import (
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/mocksrv"
	"github.com/headroom/headroom/policy/redisstore"
)

func ExampleNew() {
	// These two stand in for your Redis and the API.
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	api, err := mocksrv.New(mocksrv.Limit(100, time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer func() { _ = rdb.Close() }()
	store := redisstore.New(rdb, redisstore.WithPrefix("shop"))
	defer func() { _ = store.Close() }()

	client := &http.Client{Transport: headroom.NewTransport(api, headroom.WithStore(store))}
	resp, err := client.Get("https://api.example.com/orders")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}
