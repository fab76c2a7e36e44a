package limiter

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHistoryOfOneAnswerAllowsForSlowerOnes(t *testing.T) {
	var h History
	h.Add(1, 2)
	assert.InDelta(t, 1.6, h.Tail(), 0.4)
}

func TestHistoryTailCoversTheSlowAnswers(t *testing.T) {
	var h History
	for i := range 100 {
		sent := float64(1 + i)
		h.Add(sent, sent+[]seconds{0.8, 1.2}[i%2])
	}
	assert.InDelta(t, 1, h.Usual(), 0.05)
	assert.InDelta(t, 1.7, h.Tail(), 0.5)
}

func TestWhenACallIsOverdue(t *testing.T) {
	var h History
	assert.False(t, h.IsOverdue(10, 100), "nothing is known of the server")
	h.Add(1, 2)
	assert.False(t, h.IsOverdue(10, 11.1), "its deadline was too short")
	assert.True(t, h.IsOverdue(10, 14))
	h.Add(12, 13)
	assert.False(t, h.IsOverdue(10, 14), "a later call was quick")
	h.Add(20.5, 24)
	assert.True(t, h.IsOverdue(20, 24), "a later call was nearly as slow")
}

func TestOverdueIsJudgedByTheServerAtItsBest(t *testing.T) {
	var h History
	h.Add(1, 11)
	for i := range 50 {
		h.Add(20+float64(i), 20.1+float64(i))
	}
	assert.True(t, h.IsOverdue(100, 102), "its first answer was slow")
}
