package pacer

import "github.com/headroom/headroom/policy"

// SetLimits replaces the declared limits with others, which must be valid.
func (p *Pacer) SetLimits(limits []policy.Limit) {
	now := p.queue.Lock()
	defer p.queue.Unlock(now)
	p.limits.Replace(limits, now)
	for _, r := range p.routes {
		r.declared.Prune()
	}
}

// HasLimits reports whether any limit is declared.
func (p *Pacer) HasLimits() bool {
	now := p.queue.Lock()
	defer p.queue.Unlock(now)
	return p.limits.Len() > 0
}
