package plain_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/hooks/internal/plain"
)

func ExampleText() {
	fmt.Println(plain.Text(`"größe";r=5`))
	fmt.Println(plain.Text("a\nb\x1b[2J\u202e\xff"))
	// Output:
	// "größe";r=5
	// a\nb\x1b[2J\u202e\xff
}

func TestLongTextIsCutBetweenCharacters(t *testing.T) {
	assert.Equal(t, strings.Repeat("€", 86)+"…", plain.Text(strings.Repeat("€", 1000)))
}

func FuzzText(f *testing.F) {
	f.Add("a\r\n\u009b")
	f.Add(strings.Repeat("\x80", 5000))
	f.Fuzz(func(t *testing.T, s string) {
		got := plain.Text(s)
		assert.True(t, utf8.ValidString(got))
		assert.False(t, strings.ContainsFunc(got, func(r rune) bool { return !strconv.IsPrint(r) }))
		assert.Less(t, len(got), 1100)
	})
}
