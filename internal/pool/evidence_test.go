package pool

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/policy"
)

func TestTurnsNeededToJoinMembers(t *testing.T) {
	for quota, want := range map[float64]int{2: 3, 18: 6, 5000: 12} {
		assert.Equal(t, want, new(kinship).turnsNeeded(quota), "of a quota of %v", quota)
	}
}

func TestMistakesAskForMoreEvidenceUntilNoRunCouldHoldIt(t *testing.T) {
	m := new(member)
	p := &pool{members: []*member{m}}
	for range 100 {
		m.kin = "a"
		p.part(m)
	}
	assert.Greater(t, p.turnsNeeded(1), 2*longestRun)
	assert.Less(t, p.turnsNeeded(1), 1000)
}

func TestMembersMustEachHaveATurnWithinTheOthers(t *testing.T) {
	a, b, c := new(member), new(member), new(member)
	assert.True(t, takeTurns([]*member{a, c, b, a, c, b}, a, b))
	assert.False(t, takeTurns([]*member{a, c, a, b, c, a}, a, b))
}

func TestMemberThatCostsCallsIsShunnedForHalfAMinute(t *testing.T) {
	m := &member{memberSpec: new(memberSpec)}
	for range costlyEvidence {
		m.costCall(1)
	}
	assert.Equal(t, shunned, m.rank(20))
	assert.Equal(t, primary, m.rank(60))
}

func TestSizeOfAPool(t *testing.T) {
	var members []policy.Member
	for i := range 65 {
		members = append(members, policy.Member{Name: fmt.Sprint("m", i), BaseURL: fmt.Sprintf("https://m%d.test", i)})
	}
	_, err := NewSpec("api.test", members[:64])
	require.NoError(t, err)
	_, err = NewSpec("api.test", members)
	assert.EqualError(t, err, "65 members is not from 1 to 64")
}
