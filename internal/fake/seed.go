package fake

import (
	"flag"
	"testing"
)

// SeedRapid fixes the seed of t's property tests, unless the -rapid.seed flag has chosen one.
func SeedRapid(t *testing.T) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
		t.Cleanup(func() { _ = seed.Set("0") })
	}
}
