package pacer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/internal/limiter"
	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/parse"
	"github.com/headroom/headroom/policy"
)

func TestVendorsUsualPauseHoldsAThrottleThatNamesNoWait(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		o := throttled(0)
		o.UsualWait = time.Minute
		r.call("/a", o)
		time.Sleep(30 * time.Second)
		assert.True(r, r.isHeld("/a"))
	})
}

func TestThrottlesThatACountExplainsTeachNoHiddenLimit(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		for range 6 {
			r.call("/a", throttled(0, count("core", 0, 100)))
		}
		t, _ := r.peek("/a")
		assert.Nil(r, t.route.throttles.HeldBy())
	})
}

func TestCountOnAThrottleShowsWhatARouteDrawsOn(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		t := r.send(r.ticket("/a"))
		r.finish(t, throttled(0, count("core", 0, 100)))
		assert.True(r, t.route.seen && t.route.account.reports)
	})
}

func TestLimitOnConcurrencyIsDroppedOnlyWhenItIsLeftOutTwice(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		slots := count("slots", 3, 4)
		slots.Unit = parse.ConcurrentRequests
		r.call("/a", ok(slots)).Release()
		r.call("/a", ok()).Release()
		assert.Len(r, r.quotasOf("/a"), 1)
		r.call("/a", ok()).Release()
		assert.Empty(r, r.quotasOf("/a"))
	})
}

func TestKinShareAQuotaAcrossOrigins(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		var quotas []*quota
		for i, target := range []string{"https://a.test/x", "https://b.test/x"} {
			t := r.ticket(target)
			t.Kin = "team"
			r.finish(r.send(t), ok(count("core", 99-i, 100)))
			quotas = append(quotas, t.route.links[0].quota)
		}
		assert.Same(r, quotas[0], quotas[1])
	})
}

func TestRouteIsTimedByItsOwnAnswersOnceItHasAny(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		slow := r.send(r.ticket("/slow"))
		time.Sleep(10 * time.Second)
		r.finish(slow, ok())
		r.call("/quick", ok())
		quick, _ := r.peek("/quick")
		unseen, _ := r.peek("/new")
		assert.InDelta(r, 0, quick.History.Usual(), 0.01)
		assert.InDelta(r, 5, unseen.History.Usual(), 0.01)
	})
}

func TestRateThatALimitWithoutACountSuggests(t *testing.T) {
	assert.InDelta(t, 2, suggestedRate(&parse.Limit{Unit: parse.Requests, Quota: 120, Window: time.Minute}), 0)
	assert.InDelta(t, 5, suggestedRate(&parse.Limit{Unit: parse.Requests, Quota: 120, Window: time.Minute, Refill: 5}), 0)
	assert.Zero(t, suggestedRate(&parse.Limit{Unit: parse.Tokens, Quota: 120, Window: time.Minute}))
}

func TestHowSureACostIs(t *testing.T) {
	c := Call{Costs: policy.Costs{parse.Requests: 3, parse.Tokens: 50}}
	for unit, want := range map[parse.Unit]measure.Source{
		parse.Requests: measure.Exact, parse.Tokens: measure.Declared, "characters": measure.Estimated, "widgets": measure.Counted,
	} {
		_, source := c.costOf(unit, 0)
		assert.Equal(t, want, source, unit)
	}
}

// A call that left while all was quiet has no draws on the adaptive limiters until it ends.
func TestQuietCallsAreCountedAsOthersAre(t *testing.T) {
	inRig(t, "", Config{}, func(r rig) {
		r.call("/a", ok())
		succeeds, fails, late := r.send(r.ticket("/a")), r.send(r.ticket("/a")), r.send(r.ticket("/a"))
		inFlight := func() int { return late.failures.Budget.Limiter.State(1).InFlight }
		assert.Empty(r, late.Draws)
		assert.Equal(r, 3, inFlight())
		r.finish(succeeds, ok())
		assert.Empty(r, succeeds.Draws)
		r.finish(fails, &Outcome{Result: limiter.Failed})
		r.finish(late, ok())
		assert.Len(r, late.Draws, 2, "its success is weighed against the failure")
		assert.Zero(r, inFlight())
	})
}
