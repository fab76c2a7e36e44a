package lease

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/policy"
)

// spentRate is the record of a declared rate whose bucket is empty.
var spentRate = policy.Tally{Used: 500, Ceiling: 500, Members: 1}

func TestWhatARateOffers(t *testing.T) {
	for name, tt := range map[string]struct {
		tally       policy.Tally
		reserve     float64
		spare, wait float64
	}{
		"a new record is full":      {tally: policy.Tally{}, spare: 10},
		"less what went unleased":   {tally: policy.Tally{Used: 4}, spare: 6},
		"refill since the grant":    {tally: policy.Tally{Used: 50, Ceiling: 50, CeilingAge: 3 * time.Second}, spare: 6},
		"up to the burst":           {tally: policy.Tally{Used: 50, Ceiling: 50, CeilingAge: time.Hour}, spare: 10},
		"leases count as spent":     {tally: policy.Tally{Used: 45, Held: 5, Ceiling: 50}, wait: 0.5},
		"and so do bookings":        {tally: policy.Tally{Used: 45, Held: 9, Ceiling: 50}, wait: 2.5},
		"the reserve is left alone": {tally: policy.Tally{}, reserve: 0.3, spare: 7},
	} {
		play(t, name, declaredRate(2, 10), func(t *testing.T, r *rig) {
			r.connect(near, tt.tally)
			o := r.offer(r.now, demand{Cost: 1, Reserve: tt.reserve})
			assert.InDelta(t, tt.spare, o.spare, tiny)
			assert.InDelta(t, tt.wait, o.readyAt-r.now, tiny)
		})
	}
}

func TestWhenARateIsBooked(t *testing.T) {
	for name, tt := range map[string]struct {
		rate, trip float64
		books      bool
	}{
		"a near store":         {1000, 0.0002, false},
		"a far one":            {1000, 0.002, true},
		"little refill a trip": {0.5, 0.01, false},
		"enough to matter":     {5, 0.01, true},
	} {
		play(t, name, declaredRate(tt.rate, 1), func(t *testing.T, r *rig) {
			r.connect(tt.trip, spentRate)
			r.check()
			assert.Equal(t, tt.books, r.sent().Held > 0)
		})
	}
	play(t, "not once the bucket has overflowed", declaredRate(100, 1), func(t *testing.T, r *rig) {
		r.connect(0.05, policy.Tally{Used: 500, Ceiling: 500, CeilingAge: time.Minute})
		r.check()
		assert.Zero(t, r.sent().Held)
		assert.InDelta(t, 500+1+10, r.sent().Ceiling, 0.01, "the bucket holds two trips' refill")
	})
	for name, tt := range map[string]struct {
		after seconds
		books bool
	}{"beside a newcomer": {2.5, true}, "not beside a member that stays off the roster": {5, false}} {
		play(t, name, declaredRate(100, 1), func(t *testing.T, r *rig) {
			r.count(1)
			r.connect(0.05, spentRate)
			r.now += tt.after
			r.members = 2
			r.follow(r.now, &answer{Tally: spentRate})
			assert.Equal(t, tt.books, r.offer(r.now, demand{Cost: 1}).bookable)
		})
	}
}

func TestABookingIsSpentAsItRefills(t *testing.T) {
	play(t, "behind the others'", declaredRate(100, 10), func(t *testing.T, r *rig) {
		r.waiting = 50
		r.connect(0.05, spentRate)
		r.check()
		require.Equal(t, 40.0, r.sent().Held, "eight trips' refill")
		r.answer(0.05, policy.Tally{Used: 500, Held: 30 + 40, Ceiling: 500, Members: 2}, nil)
		assert.InDelta(t, 0.31, r.check().Until-r.now, 0.001)
		assert.InDelta(t, 0.7-0.15, r.timerAt-r.now, 0.001, "the next is made three trips before this one ends")
		r.now += 0.355
		assert.Equal(t, 5, r.drain())
	})
}

func TestBookings(t *testing.T) {
	var b bookings
	b.add(0, 5, 2, 10)   // There was enough.
	b.add(0, 5, -5, 10)  // 0.1 to 0.5
	b.add(0, 2, -20, 10) // 1.9 and 2
	for uncovered, want := range map[float64]seconds{0: 2, 1: 1.9, 2: 0.5, 6: 0.1, 7: 0} {
		assert.InDelta(t, want, b.readyAt(uncovered), tiny, uncovered)
	}

	for name, tt := range map[string]struct{ level, spare, need, want float64 }{
		"what is needed":               {0, 0, 2.5, 3},
		"half of what is unbooked":     {-20, 0, 99, 30},
		"a part, however much is":      {-500, 0, 99, 10},
		"a part of a bucket that full": {400, 800, 999, 100},
	} {
		assert.Equal(t, tt.want, bookingSize(&offer{rate: 100, level: tt.level, spare: tt.spare}, tt.need, 1, 8, 0.1), name)
	}
}

func TestARateWithoutTheStore(t *testing.T) {
	for name, tt := range map[string]struct {
		tally policy.Tally
		calls int
	}{
		"a part of a full bucket": {policy.Tally{}, 5},
		"a part of what was left": {policy.Tally{Used: 92, Ceiling: 100}, 2},
		"nothing of an empty one": {spentRate, 0},
	} {
		play(t, name, declaredRate(2, 20), func(t *testing.T, r *rig) {
			r.count(4)
			r.connect(near, tt.tally)
			r.fleet.judge(errDown, r.now)
			assert.Equal(t, tt.calls, r.drain())
			assert.InDelta(t, 2, r.check().Until-r.now, tiny, "a quarter of the rate")
		})
	}
}

func TestSlots(t *testing.T) {
	const trip = 0.046
	end := func(r *rig, c *limiter.Claim) { r.Settle(r.now, c, &limiter.Outcome{Result: limiter.BodyEnded}) }
	// Each row has a member with all 4 slots of a fleet of 4. Its calls end at these times after the grant.
	for name, tt := range map[string]struct {
		ends []seconds
		kept float64
	}{
		"all are reused at first":         {[]seconds{1.4, 1.4, 1.4, 1.4}, 4},
		"then one is given up":            {[]seconds{1.6, 1.6, 1.7, 1.7}, 3},
		"and another if that is not back": {[]seconds{1.6, 1.75, 1.75, 1.75}, 2},
		"but never the member's own part": {[]seconds{2, 3, 4, 5}, 1},
	} {
		play(t, name, limiter.NewSlots(4), func(t *testing.T, r *rig) {
			r.lease(trip, policy.Tally{Members: 4}, 4)
			granted := r.now
			claims := []*limiter.Claim{r.take(), r.take(), r.take(), r.take()}
			for i, at := range tt.ends {
				r.now = granted + at
				end(r, claims[i])
			}
			assert.Equal(t, tt.kept, r.held)
		})
	}
	play(t, "ended calls do not raise the total", limiter.NewSlots(4), func(t *testing.T, r *rig) {
		r.lease(near, policy.Tally{Used: 70}, 2)
		assert.InDelta(t, 74, r.sent().Ceiling, 0.01)
		end(r, r.take())
		r.take()
		step := policy.Step{Used: 2, Known: 1, InFlight: 1}
		r.prepare(r.now, &step)
		assert.Equal(t, policy.Step{Used: 1, InFlight: 1}, step)
	})
	for name, tt := range map[string]struct {
		trip, others float64
		lost         bool
		calls        int
	}{
		"a stall: a part of the free ones": {near, 4, false, 2},
		"the same in another zone":         {0.01, 4, false, 2},
		"a slow store: none":               {0.06, 4, false, 0},
		"an outage: a part of all of them": {near, 12, true, 3},
	} {
		play(t, name, limiter.NewSlots(12), func(t *testing.T, r *rig) {
			r.count(4)
			r.connect(tt.trip, policy.Tally{Used: tt.others, InFlight: tt.others})
			r.check()
			r.now += 0.1
			if tt.lost {
				r.fleet.judge(errDown, r.now)
			}
			assert.Equal(t, tt.calls, r.drain())
		})
	}
}

// noted is the record of a quota of 1,000 an hour with 900 left.
var noted = policy.Tally{
	Used: 100, NoteTotal: 100, Members: 1,
	Note: `{"size":1000,"remaining":900,"cost":1,"included":100,"took":0.01,"window":3600,"told":3600,"precision":1,"reset":[3599,3601],"left":[3599,3601]}`,
}

func TestWhenAQuotaIsLeased(t *testing.T) {
	for name, tt := range map[string]struct {
		trip     seconds
		note     string
		unguided bool
		askIn    seconds
	}{
		"a near store":       {0.01, noted.Note, false, 0},
		"a far one":          {0.05, noted.Note, true, 1},
		"no note yet":        {0.01, "", true, 0.05},
		"an unreadable note": {0.01, "{", true, 0.05},
	} {
		play(t, name, reportedQuota(), func(t *testing.T, r *rig) {
			tally := noted
			tally.Note = tt.note
			r.fleet.trips.add(tt.trip)
			r.fleet.trips.add(tt.trip)
			r.connect(tt.trip, tally)
			assert.Equal(t, tt.unguided, r.unguided)
			assert.InDelta(t, tt.askIn, r.askAt-r.now, tiny)
		})
	}
	for age, believed := range map[time.Duration]bool{500 * time.Millisecond: true, 2 * time.Second: false} {
		play(t, "after an outage, on a note aged "+age.String(), reportedQuota(), func(t *testing.T, r *rig) {
			r.fleet.judge(errDown, start)
			tally := noted
			tally.NoteAge = age
			r.connect(near, tally)
			assert.Equal(t, believed, !r.unguided)
		})
	}
}

func TestALeaseOfAQuotaAndTheMembersOwnCount(t *testing.T) {
	for name, tt := range map[string]struct {
		remaining float64
		after     seconds
		held      hooks.WaitReason
	}{
		"a high count outlasts the lease": {400, 5, ""},
		"but not for long":                {400, 7, hooks.WaitStore},
		"a low one does not":              {200, 5, hooks.WaitStore},
		"an empty window overrides it":    {0, 1, hooks.WaitQuota},
	} {
		play(t, name, reportedQuota(), func(t *testing.T, r *rig) {
			r.lease(near, noted, 64)
			for left := tt.remaining + 3; left >= tt.remaining; left-- { // A few counts show that a call costs 1.
				r.now += 0.01
				r.respond(r.take(), left)
			}
			r.now += tt.after
			assert.Equal(t, tt.held, r.check().Reason)
		})
	}
}

func TestAWindowAfterASpentOneIsTight(t *testing.T) {
	for name, tt := range map[string]struct {
		remaining string
		after     time.Duration
		want      bool
	}{
		"it never ran low":          {"900", time.Second, false},
		"in the next window":        {"10", 90 * time.Minute, true},
		"but not in the one beyond": {"10", 121 * time.Minute, false},
	} {
		play(t, name, reportedQuota(), func(t *testing.T, r *rig) {
			tally := noted
			tally.Note = strings.Replace(noted.Note, "900", tt.remaining, 1)
			r.connect(near, tally)
			assert.Equal(t, tt.want, r.offer(r.now+tt.after.Seconds(), demand{Cost: 1}).tight)
		})
	}
}

func TestANoteSaysHowMuchOfTheFleetsSpendingItIncludes(t *testing.T) {
	play(t, "the others' settled calls, and this one", reportedQuota(), func(t *testing.T, r *rig) {
		r.lease(near, noted, 64)
		r.respond(r.take(), 899)
		var step policy.Step
		r.prepare(r.now, &step)
		reading, ok := parseNote(step.Note)
		require.True(t, ok)
		assert.Equal(t, 899.0, reading.Remaining)
		assert.Equal(t, 101.0, reading.Included)
	})
}

func FuzzNote(f *testing.F) {
	for _, seed := range []string{noted.Note, "", "null", `{"size":-1}`, `{"size":1,"took":-1}`, `{"size":1,"reset":[2,1]}`, `{"size":1,"precision":1}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, ok := parseNote(text); ok {
			assert.Positive(t, n.Size)
			assert.GreaterOrEqual(t, min(n.Remaining, n.Took, n.Reset[1]-n.Reset[0]), 0.0)
			assert.True(t, n.Precision == 0 || n.Left[1] > 0)
		}
	})
}
