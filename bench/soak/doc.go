// Package soak sends a million calls through one transport, over loopback sockets and with every kind
// of fault, and checks that the heap, goroutines and connections stay flat.
//
//	go test -v ./soak               # a million calls
//	go test -v ./soak -short        # 50,000
//	go test -v ./soak -calls 200000
package soak
