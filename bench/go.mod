module github.com/headroom/headroom/bench

go 1.26.0

require (
	github.com/headroom/headroom v0.0.0-00010101000000-000000000000
	github.com/stretchr/testify v1.12.1
	golang.org/x/sync v0.25.0
)

require (
	github.com/dunglas/httpsfv v1.1.2 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)

replace github.com/headroom/headroom => ../
