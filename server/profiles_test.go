package server

import (
	"testing"
)

const configurationHead = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func TestMaxPDVolumesFromEnv(t *testing.T) {
	for value, want := range map[string]int{"": 0, "12": 12, "0": 0, "-3": 0, "many": 0} {
		t.Setenv("KUBE_MAX_PD_VOLS", value)
		options, err := ProfileOptionsFromEnv()
		if ignored := value != "" && want == 0; options.MaxPDVolumes != want || (err != nil) != ignored {
			t.Errorf("%q: got %d, %v; want %d", value, options.MaxPDVolumes, err, want)
		}
	}
}
