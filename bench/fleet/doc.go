// Package fleet tests separate processes that share one quota through a real Redis.
//
// The tests need Linux and redis-server 7 or later. HEADROOM_REDIS_SERVER names another program to
// run in its place, such as valkey-server.
package fleet
