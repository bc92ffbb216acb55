package contestant

import (
	"testing"

	"github.com/berth-sched/berth/clientshim"
)

func TestCheckDecider(t *testing.T) {
	for name, tc := range map[string]struct {
		cycles clientshim.Cycles
		valid  bool
	}{
		"the service decided all": {clientshim.Cycles{Service: 10, Standby: map[string]int64{"behind": 0}}, true},
		"the standby decided one": {clientshim.Cycles{Service: 10, Standby: map[string]int64{"behind": 1}}, false},
		"the standby evicted":     {clientshim.Cycles{Service: 10, Preemptions: clientshim.Preemptions{Standby: 1}}, false},
		"the shim was bypassed":   {clientshim.Cycles{Service: 9}, false},
	} {
		if err := CheckDecider(tc.cycles, 10); (err == nil) != tc.valid {
			t.Errorf("%s: CheckDecider() = %v, want valid = %t", name, err, tc.valid)
		}
	}
}
