package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const defaultNodeTemplate = "../templates/node-default.yaml"

// zones are for the nodes of a case that names none.
var zones = []any{"zone-0", "zone-1", "zone-2"}

// adaptSetUp gives every node a zone, and has the pods that are not measured created on their nodes,
// in turn. Every contestant then starts from the same cluster, and stock does not spend minutes on it.
// It reads templates from dir and writes their changed copies to scratch.
func (d definition) adaptSetUp(dir, scratch string) error {
	for i, op := range d.WorkloadTemplate {
		var field string
		var template []byte
		var err error
		switch opcode := op.text("opcode"); {
		case opcode == "createNodes":
			field = "nodeTemplatePath"
			path := filepath.Join(dir, cmp.Or(op.text(field), defaultNodeTemplate))
			template, err = editTemplate(path, op.putInZones)
		case opcode == "createPods" && op["collectMetrics"] != true:
			field = "podTemplatePath"
			template, err = editTemplate(filepath.Join(dir, cmp.Or(op.text(field), d.podTemplate())), d.putOnNodes)
		default:
			continue
		}
		if err != nil {
			return err
		}
		copied := filepath.Join(scratch, fmt.Sprintf("template-%d.yaml", i))
		op[field] = copied
		if err := os.WriteFile(copied, template, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (d definition) podTemplate() string {
	return cmp.Or(d.DefaultPodTemplatePath, "../templates/pod-default.yaml")
}

func editTemplate[T any](path string, edit func(*T)) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var object T
	if err := yaml.UnmarshalStrict(text, &object); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	edit(&object)
	return yaml.Marshal(&object)
}

// putInZones keeps the zones that the operation would patch in afterwards, if there are any.
func (o operation) putInZones(node *corev1.Node) {
	const field = "labelNodePrepareStrategy"
	names := zones
	if strategy, _ := o[field].(map[string]any); strategy["labelKey"] == corev1.LabelTopologyZone {
		names, _ = strategy["labelValues"].([]any)
		delete(o, field)
	}
	o["templateParams"] = map[string]any{"zones": names}
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelTopologyZone, "{{index .zones (Mod .Index (len .zones))}}")
	if !strings.Contains(node.Name, ".Index") {
		node.Name = "node-{{.Index}}"
	}
}

func (d definition) putOnNodes(pod *corev1.Pod) {
	pod.Spec.NodeName = fmt.Sprintf("node-{{Mod .Index %d}}", d.Workloads[0].count("initNodes"))
}
