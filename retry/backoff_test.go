package retry_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/retry"
)

func TestBackoffRanges(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		backoff   retry.Backoff
		attempt   retry.Attempt
		low, high time.Duration
	}{
		"full, first":          {retry.FullJitter(s, 30*s), retry.Attempt{Number: 1}, 0, s},
		"full, fourth":         {retry.FullJitter(s, 30*s), retry.Attempt{Number: 4}, 0, 8 * s},
		"full, capped":         {retry.FullJitter(s, 30*s), retry.Attempt{Number: 6}, 0, 30 * s},
		"equal, third":         {retry.EqualJitter(s, 30*s), retry.Attempt{Number: 3}, 2 * s, 4 * s},
		"equal, capped":        {retry.EqualJitter(s, 30*s), retry.Attempt{Number: 99}, 15 * s, 30 * s},
		"decorrelated, first":  {retry.DecorrelatedJitter(s, 30*s), retry.Attempt{Number: 1}, s, 3 * s},
		"decorrelated, later":  {retry.DecorrelatedJitter(s, 30*s), retry.Attempt{Number: 2, Previous: 4 * s}, s, 12 * s},
		"decorrelated, capped": {retry.DecorrelatedJitter(s, 30*s), retry.Attempt{Number: 2, Previous: time.Hour}, s, 30 * s},
	} {
		t.Run(name, func(t *testing.T) {
			delays := make([]time.Duration, 2000)
			for i := range delays {
				delays[i] = c.backoff(c.attempt)
			}
			least, most, slack := slices.Min(delays), slices.Max(delays), (c.high-c.low)/20
			assert.True(t, c.low < least && least < c.low+slack, "least %v", least)
			assert.True(t, c.high-slack < most && most <= c.high, "most %v", most)
		})
	}
}

func TestBackoffNeverOverflows(t *testing.T) {
	for _, jitter := range []func(base, limit time.Duration) retry.Backoff{retry.FullJitter, retry.EqualJitter, retry.DecorrelatedJitter} {
		for _, bounds := range [][2]time.Duration{{1, 1}, {time.Second, 30 * time.Second}, {3, math.MaxInt64}, {math.MaxInt64, math.MaxInt64}} {
			backoff := jitter(bounds[0], bounds[1])
			var a retry.Attempt
			for a.Number = 0; a.Number <= 10_000; a.Number++ {
				if a.Previous = backoff(a); a.Previous <= 0 || a.Previous > bounds[1] {
					t.Fatalf("attempt %d within %v waits %v", a.Number, bounds, a.Previous)
				}
			}
		}
	}
}

func TestInvalidBackoffPanics(t *testing.T) {
	assert.PanicsWithValue(t, "retry: FullJitter(0s, 1s): the base must be positive and no more than the limit",
		func() { retry.FullJitter(0, time.Second) })
	assert.Panics(t, func() { retry.EqualJitter(time.Minute, time.Second) })
	assert.Panics(t, func() { retry.DecorrelatedJitter(-1, time.Second) })
}

func TestDelay(t *testing.T) {
	const s = time.Second
	spent := parse.Report{DefaultPause: time.Minute, Limits: []parse.Limit{
		{Remaining: 0, Reset: 10 * s}, {Remaining: 0, Reset: 20 * s}, {Remaining: 5, Reset: time.Hour},
	}}
	for name, c := range map[string]struct {
		attempt          retry.Attempt
		class            retry.Class
		backoff          time.Duration
		least, low, high time.Duration
	}{
		"backoff":                  {retry.Attempt{}, retry.Transient, 3 * s, 0, 3 * s, 3 * s},
		"negative backoff":         {retry.Attempt{}, retry.Transient, -s, 0, 0, 0},
		"Retry-After":              {retry.Attempt{Report: parse.Report{RetryAfter: 10 * s}}, retry.Transient, time.Hour, 10 * s, 10 * s, 11 * s},
		"long Retry-After":         {retry.Attempt{Report: parse.Report{RetryAfter: 500 * s}}, retry.Throttled, 0, 500 * s, 500 * s, 505 * s},
		"longest Retry-After":      {retry.Attempt{Report: parse.Report{RetryAfter: math.MaxInt64}}, retry.Throttled, 0, math.MaxInt64, math.MaxInt64, math.MaxInt64},
		"bare throttle":            {retry.Attempt{}, retry.Throttled, 0, s, s, s + s/10},
		"throttle and backoff":     {retry.Attempt{}, retry.Throttled, 4 * s, s, 4 * s, 4 * s},
		"vendor's pause":           {retry.Attempt{Report: parse.Report{DefaultPause: 60 * s}}, retry.Throttled, 0, 60 * s, 60 * s, 65 * s},
		"spent quota":              {retry.Attempt{Report: spent}, retry.Throttled, 0, 20 * s, 20 * s, 22 * s},
		"spent quota, with pacing": {retry.Attempt{Report: spent, Paced: true}, retry.Throttled, 0, s, s, s + s/10},
	} {
		t.Run(name, func(t *testing.T) {
			var longest time.Duration
			for range 100 {
				delay, least := retry.Delay(func(retry.Attempt) time.Duration { return c.backoff }, c.attempt, c.class)
				longest = max(longest, delay)
				require.Equal(t, c.least, least)
				require.True(t, c.low <= delay && delay <= c.high, "delay %v", delay)
			}
			assert.GreaterOrEqual(t, longest, c.low+(c.high-c.low)/2, "the delays spread over their range")
		})
	}
}
