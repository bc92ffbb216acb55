// Package stockanswers stores what kube-scheduler's own plugins said about some
// clusters, so that tests can compare with them without importing Kubernetes.
// test/parity records the answers, and the engine's tests replay them.
package stockanswers

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Cluster is one cluster, with the answers for some pods.
type Cluster struct {
	// Seed is the one from which test/parity drew the cluster.
	Seed uint64
	// Version and Gates are empty for the newest kube-scheduler with its default gates.
	Version string          `json:",omitempty"`
	Gates   map[string]bool `json:",omitempty"`
	Config  *configv1.KubeSchedulerConfiguration
	Objects Objects
	Cycles  []Cycle
}

// Cycle is kube-scheduler's answer for one pod, with every node filtered.
type Cycle struct {
	Pod     *corev1.Pod
	Profile string
	// Statuses has every node, by name.
	Statuses map[string]Status
	// Summary is set if no node fits.
	Summary string `json:",omitempty"`
	// Scores has each feasible node's weighted scores by rule, without zeros.
	Scores  map[string]map[string]int64 `json:",omitempty"`
	DryRuns []DryRun                    `json:",omitempty"`
}

// Status is the answer for one node. The zero value means that the pod fits.
type Status struct {
	Rule         string `json:",omitempty"`
	Unresolvable bool   `json:",omitempty"`
	// Reasons are joined by "; ".
	Reasons string `json:",omitempty"`
}

// DryRun follows preemption on one node: Pods are all removed, then put back in order.
type DryRun struct {
	Node string
	Pods []kinds.Key
	// Statuses has the answer without any of Pods, then one after each pod's return.
	Statuses []Status
}

// Objects is a list of objects that keeps their kinds in JSON.
type Objects []kinds.Object

type encodedObject struct {
	Kind   kinds.Kind
	Object json.RawMessage
}

// MarshalJSON implements json.Marshaler.
func (o Objects) MarshalJSON() ([]byte, error) {
	encoded := make([]encodedObject, len(o))
	for i, object := range o {
		data, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		kind, _ := kinds.Of(object)
		encoded[i] = encodedObject{kind, data}
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Objects) UnmarshalJSON(data []byte) error {
	var encoded []encodedObject
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	for _, item := range encoded {
		info, ok := kinds.Lookup(item.Kind)
		if !ok {
			return fmt.Errorf("unknown kind %q", item.Kind)
		}
		object := info.New()
		if err := json.Unmarshal(item.Object, object); err != nil {
			return err
		}
		*o = append(*o, object)
	}
	return nil
}

// Write stores clusters in a file, as compressed JSON.
func Write(path string, clusters []Cluster) error {
	var buffer bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&buffer, gzip.BestCompression)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(compressor).Encode(clusters), compressor.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, buffer.Bytes(), 0o644)
}

// Read returns the clusters that Write stored.
func Read(path string) ([]Cluster, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decompressor, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var clusters []Cluster
	if err := json.NewDecoder(decompressor).Decode(&clusters); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return clusters, nil
}
