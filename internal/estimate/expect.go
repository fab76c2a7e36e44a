package estimate

import (
	"math"

	"github.com/headroom/headroom/internal/moment"
)

// Refill is the best guess at the units that come back in a second, over a long time, or zero if there is none.
func (q *Quota) Refill() float64 {
	bounds := q.rates[q.model]
	switch {
	case !q.model.steady() || q.model == counter:
		if q.period() <= 0 {
			return 0
		}
		return q.size() / q.period()
	case q.rate == q.newest.StatedRate() || bounds.Hi > roughFactor*q.rate:
		return q.rate
	default:
		return max(q.rate, (q.rate+bounds.Hi)/2)
	}
}

// Expect is the best guess at when a call goes, behind others that cost ahead in all. Unlike
// [Quota.Forecast] it leans to neither side, and allows for what neighbours spend meanwhile.
func (q *Quota) Expect(now seconds, d Demand, ahead float64) moment.Seconds {
	ahead *= q.crowd.Factor()
	rate := q.Refill()
	short := q.need(d) + ahead*q.price.Scale - q.credit(now)
	switch {
	case rate == 0, q.model == window, q.model == counter:
		return q.Forecast(now, d, ahead)
	case q.model == log && short > 0:
		// What is short comes in whole periods, after some of what has been spent so far has expired.
		periods := math.Floor((short - tiny) / q.size())
		expired := min(q.expiryAt(min(q.credit(now)+short-periods*q.size(), q.size())), now+q.period())
		return max(now, expired) + periods*q.period()
	default:
		return now + max(short, 0)/rate
	}
}
