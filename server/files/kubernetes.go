package files

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
)

// Kubernetes is what a snapshot says of the cluster's kube-scheduler. Either field may be empty.
type Kubernetes struct {
	Version      string          `json:"version,omitempty"`
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
}

type kubernetesItem struct {
	metav1.TypeMeta `json:",inline"`
	Kubernetes      `json:",inline"`
}

var kubernetesType = metav1.TypeMeta{APIVersion: unlistedType.APIVersion, Kind: "KubernetesVersion"}

// MarshalKubernetes returns the JSON of an item that Load reads as Contents.Kubernetes.
func MarshalKubernetes(k Kubernetes) []byte {
	data, _ := json.Marshal(kubernetesItem{kubernetesType, k}) // only strings and booleans, which cannot fail
	return data
}

func unmarshalKubernetes(data []byte) (*Kubernetes, error) {
	var item kubernetesItem
	unknown, err := manifest.Unmarshal(data, &item)
	if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("unknown fields: %q", unknown)
	}
	if item.Version != "" {
		if _, _, err := engine.NearestVersion(item.Version); err != nil {
			return nil, fmt.Errorf("version: %w", err)
		}
	}
	return &item.Kubernetes, nil
}

func (c *collection) setKubernetes(at Place, k Kubernetes) {
	if was := c.kubernetes.Version; was != "" && was != k.Version {
		c.warnings.add(at, fmt.Sprintf("the files name Kubernetes %q and %q; the last counts", was, k.Version))
	}
	c.kubernetes = k
}
