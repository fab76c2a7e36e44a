package pool

import (
	"slices"

	"github.com/headroom/headroom/internal/pacer"
	"github.com/headroom/headroom/parse"
)

// This file finds the members that spend from one counter, such as two keys of one account. A counter of
// one's own falls by one with each call. A shared one skips numbers, and they are the very numbers that the
// other members are told.

// A kinship is what a pool knows of that.
type kinship struct {
	// mistakes counts the times that joining members proved wrong. Each doubles the evidence that it takes.
	mistakes int
}

// A family is one member's part in it.
type family struct {
	// kin is the same for all the members that share a quota, and empty for one that shares none.
	kin string
	run run
}

// A run is the counts that one member has been told since its counter last rose.
type run struct {
	counter counter
	counts  []float64
	// lowest was heard at lowestAt.
	lowest, highest float64
	lowestAt        seconds
	// inFlight is the number of the member's other calls that were unanswered at the last count.
	inFlight int
}

// A counter is what two counts must agree on to be compared.
type counter struct {
	name, scope string
	quota       float64
}

const (
	// longestRun bounds the counts that are kept for a member.
	longestRun = 64
	// kinEvidence is how often a stretch of counts must pass from one member to another. A quota too
	// small for that needs its size over kinDivisor, which one window can show, but at least leastKinEvidence.
	kinEvidence      = 12
	kinDivisor       = 3
	leastKinEvidence = 3
	// largestCount keeps to the counts that a float64 can step through.
	largestCount = 1 << 52
	// mostMistakes is the number after which no run could hold the evidence.
	mostMistakes = 6
)

// noteCount takes in the count of requests in a member's answer, if it has one.
func (p *pool) noteCount(m *member, t *pacer.Ticket, report *parse.Report, now seconds) {
	i := slices.IndexFunc(report.Limits, func(l parse.Limit) bool {
		return l.Unit == parse.Requests && l.Remaining >= 0 && l.Remaining < largestCount
	})
	if i < 0 || report.Cached {
		return
	}
	if len(m.run.counts) == longestRun {
		for _, other := range p.members {
			other.run.counts = other.run.counts[:0] // Together, since each explains the others' gaps.
		}
	}
	l := &report.Limits[i]
	m.run.add(counter{l.Name, t.Scope(), l.Quota}, l.Remaining, t.Sent(), now)
	m.run.inFlight = t.Load() - 1
	if m.run.gaps() <= m.run.inFlight {
		return // Its own unanswered calls may yet fill the gaps.
	}
	stretch := p.stretchAround(m, l.Remaining)
	if len(stretch) <= p.turnsNeeded(l.Quota) {
		return
	}
	for _, other := range p.members {
		strangers := other != m && (m.kin == "" || m.kin != other.kin)
		if strangers && takeTurns(stretch, m, other) && other.run.gaps() > other.run.inFlight {
			p.join(m, other)
		}
	}
}

// turnsNeeded is how often the counts of a quota must pass between members to show that they share it.
func (k *kinship) turnsNeeded(quota float64) int {
	return min(max(int(quota/kinDivisor), leastKinEvidence), kinEvidence) << k.mistakes
}

func (r *run) add(c counter, count float64, sent, now seconds) {
	rose := count > r.lowest && sent > r.lowestAt || slices.Contains(r.counts, count)
	if len(r.counts) == 0 || c != r.counter || rose {
		*r = run{counter: c, counts: r.counts[:0], lowest: count, highest: count, lowestAt: now}
	}
	r.counts, r.highest = append(r.counts, count), max(r.highest, count)
	if count < r.lowest {
		r.lowest, r.lowestAt = count, now
	}
}

// gaps is how many numbers the run skips.
func (r *run) gaps() int { return int(r.highest-r.lowest) + 1 - len(r.counts) }

// clashes reports that two runs cannot be of one counter, as when both have the same number.
func (r *run) clashes(other *run) bool {
	return r.counter != other.counter || slices.ContainsFunc(other.counts, func(n float64) bool { return slices.Contains(r.counts, n) })
}

// stretchAround follows the numbers on both sides of one that m was told, for as long as each was told
// to just one member. It returns those members in order, with one entry for each unbroken turn. A number
// that none was told ends the stretch: separate counters that others spend from skip numbers too, but
// they do not dovetail.
func (p *pool) stretchAround(m *member, count float64) (turns []*member) {
	candidates := slices.DeleteFunc(slices.Clone(p.members), func(other *member) bool { return other != m && m.run.clashes(&other.run) })
	told := func(n float64) (only *member) {
		for _, c := range candidates {
			switch {
			case !slices.Contains(c.run.counts, n):
			case only != nil:
				return nil
			default:
				only = c
			}
		}
		return only
	}
	for told(count+1) != nil {
		count++
	}
	for ; told(count) != nil; count-- {
		turns = append(turns, told(count))
	}
	return slices.Compact(turns)
}

// takeTurns reports whether each of two members has a turn between two of the other's.
func takeTurns(turns []*member, a, b *member) bool {
	const ababTurns = 4
	pair := slices.DeleteFunc(slices.Clone(turns), func(m *member) bool { return m != a && m != b })
	return len(slices.Compact(pair)) >= ababTurns
}

// join makes kin of two members and of their kin. They take the least of their ids as their name, so that
// the processes of a fleet agree on it.
func (p *pool) join(a, b *member) {
	var all []*member
	name := a.id
	for _, m := range p.members {
		if m == a || m == b || m.kin != "" && (m.kin == a.kin || m.kin == b.kin) {
			all, name = append(all, m), min(name, m.id)
		}
	}
	for _, m := range all {
		m.kin = name
	}
}

// part ends the kinship of m and all its kin, since their counts have proved to be of several counters.
func (p *pool) part(m *member) {
	kin := m.kin
	if kin == "" {
		return
	}
	p.mistakes = min(p.mistakes+1, mostMistakes)
	for _, other := range p.members {
		if other.kin == kin {
			other.family = family{}
		}
	}
}
