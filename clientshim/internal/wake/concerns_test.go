package wake

import "testing"

func TestAnArrivalConcernsOnlyRefusalsThatItCouldLift(t *testing.T) {
	for _, c := range []struct {
		rules []string
		want  bool
	}{
		{[]string{"NodeResourcesFit", "TaintToleration"}, false},
		{[]string{"NodeResourcesFit", "InterPodAffinity"}, true},
		{[]string{"PodTopologySpread"}, true},
		{[]string{"NodeVolumeLimits"}, true},
		{[]string{"ServiceAffinity"}, true},
		{nil, true},
	} {
		refusal := Refusal{Rules: c.rules}
		if got := (Change{Arrival: true}).concerns(refusal); got != c.want {
			t.Errorf("an arrival concerns a pod refused by %v: got %t, want %t", c.rules, got, c.want)
		}
		if !(Change{}).concerns(refusal) {
			t.Errorf("another event does not concern a pod refused by %v", c.rules)
		}
	}
}
