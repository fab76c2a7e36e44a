package moment

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDuration(t *testing.T) {
	assert.Equal(t, 1500*time.Millisecond, Duration(Of(1500*time.Millisecond)))
	assert.Equal(t, time.Nanosecond, Duration(1e-10), "it rounds up, so that no timer fires early")
	assert.Zero(t, Duration(-3))
	assert.Zero(t, Duration(LongAgo))
	assert.InDelta(t, 100, Duration(Never).Hours()/24/365, 1, "never is a century, which does not overflow")
}

func TestTinyOutweighsRoundingAndNoWait(t *testing.T) {
	tenYears := Of(10 * 365 * 24 * time.Hour)
	assert.Greater(t, tenYears+Tiny/8, tenYears, "a few roundings in a process that has run for years")
	assert.Less(t, Duration(Tiny), 5*time.Microsecond, "every alarm is this much late")
}

func TestInstantsFollowTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wall WallClock
		start := Now()
		for _, step := range []time.Duration{0, time.Millisecond, time.Hour} {
			time.Sleep(step)
			assert.True(t, time.Now().Equal(wall.At(Now())))
		}
		assert.Equal(t, time.Hour+time.Millisecond, Now().Sub(start))
	})
	assert.False(t, Now().IsZero())
	assert.Greater(t, Now().Add(math.MaxInt64), Now(), "a wait without end does not overflow")
}

func TestWallClockNoticesAStepWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wall WallClock
		wall.At(Now())
		wall.ahead.Add(int64(time.Hour))
		time.Sleep(100 * time.Millisecond)
		assert.Equal(t, time.Hour, time.Until(wall.At(Now())), "it does not ask the system for every call")
		time.Sleep(400 * time.Millisecond)
		assert.Zero(t, time.Until(wall.At(Now())))
	})
}
