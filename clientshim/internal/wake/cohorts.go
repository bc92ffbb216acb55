package wake

import (
	"maps"
	"slices"
	"strings"
)

// cohorts holds the pods that have not been woken. Grouping them by what refused
// them lets an event pass over thousands at once.
type cohorts map[string]*cohort

// cohort holds pods of one profile that the same rules refused.
type cohort struct {
	Refusal
	key  string
	pods map[*parked]struct{}
}

func (cs cohorts) add(p *parked) {
	key := p.Profile + " " + strings.Join(p.Rules, " ")
	if cs[key] == nil {
		cs[key] = &cohort{Refusal{Profile: p.Profile, Rules: p.Rules}, key, map[*parked]struct{}{}}
	}
	p.cohort = cs[key]
	p.cohort.pods[p] = struct{}{}
}

func (cs cohorts) remove(p *parked) {
	if c := p.cohort; c != nil {
		if delete(c.pods, p); len(c.pods) == 0 {
			delete(cs, c.key)
		}
		p.cohort = nil
	}
}

// concerned lists the pods that change may help, cohort by cohort.
func (cs cohorts) concerned(change Change) (pods []*parked) {
	for _, c := range cs {
		if change.concerns(c.Refusal) {
			pods = slices.AppendSeq(slices.Grow(pods, len(c.pods)), maps.Keys(c.pods))
		}
	}
	return pods
}
