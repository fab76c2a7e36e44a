package pacer

import (
	"math"
	"strings"

	"github.com/headroom/headroom/internal/measure"
	"github.com/headroom/headroom/parse"
)

// A first guess at the tokens of a call: English takes about four bytes a token, and a short answer
// a hundred tokens. The counts soon correct the scale.
const (
	bytesPerToken = 4
	answerTokens  = 100
)

// costOf prices a call in a unit. charged is what the server last charged its route, if it said.
func (c *Call) costOf(unit parse.Unit, charged float64) (float64, measure.Source) {
	if unit == parse.Requests && c.Costs == nil && !c.Free && charged <= 0 {
		return 1, measure.Counted // as for nearly every call
	}
	cost, declared := c.Costs[unit]
	declared = declared && cost >= 0 && !math.IsInf(cost, 0)
	switch {
	case unit == parse.ConcurrentRequests:
		return 1, measure.Exact
	case declared && unit == parse.Requests:
		return cost, measure.Exact
	case declared:
		return cost, measure.Declared
	case unit == parse.ContentBytes:
		return float64(c.Length), measure.Exact
	case unit == parse.Requests && c.Free:
		return 0, measure.Counted
	case unit == parse.Points && c.Points > 0:
		return c.Points, measure.Exact
	case charged > 0:
		return charged, measure.Exact
	case strings.Contains(string(unit), "output"):
		return answerTokens, measure.Estimated
	case strings.Contains(string(unit), "token"), strings.Contains(string(unit), "char"):
		uncached := max(0, float64(c.Length)-c.prompt.CachedBytes)
		return max(answerTokens+uncached/bytesPerToken, c.prompt.MaxTokens), measure.Estimated
	default:
		return 1, measure.Counted
	}
}
