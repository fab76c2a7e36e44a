package sdks_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDocsShowTheCodeThatIsTested(t *testing.T) {
	find := func(path, pattern string) (found []string) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r\n", "\n"), -1) {
			found = append(found, match[1])
		}
		require.NotEmpty(t, found, path)
		return found
	}
	assert.Equal(t, find("setup.go", `(?ms)^(func .*?^}\n)`), find("../../docs/sdks.md", "(?ms)^```go\n(.*?)^```"))
}
