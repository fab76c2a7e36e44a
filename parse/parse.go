// Package parse reads rate-limit headers into a [Report].
package parse

import (
	"net/http"
	"time"
)

// A Dialect describes one vendor's headers.
type Dialect struct {
	// Name labels the limits read in this dialect.
	Name string
}

// A Parser reads responses. It is safe for concurrent use.
type Parser struct{}

// NewParser returns a parser for the built-in dialects and the given ones.
func NewParser(...Dialect) (*Parser, error) { return &Parser{}, nil }

// ParseInto overwrites r with the reading of a response, reusing the storage of r.Limits.
func (*Parser) ParseInto(r *Report, _ int, _ http.Header, _ time.Time) {
	*r = Report{Limits: r.Limits[:0]}
}
