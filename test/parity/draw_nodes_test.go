package parity

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu       corev1.ResourceName = "example.com/gpu"
	fpga      corev1.ResourceName = "vendor.test/fpga"
	hugePages corev1.ResourceName = "hugepages-2Mi"

	rackLabel = "rack"
	rankLabel = "rank"
	// csiZoneLabel is what migration turns an EBS volume's zone into.
	csiZoneLabel = "topology.ebs.csi.aws.com/zone"
)

var (
	zones = []string{"eu-west1-a", "eu-west1-b", "us-east1-c"}

	nodeLabelValues = map[string][]string{
		corev1.LabelTopologyZone:            zones,
		corev1.LabelTopologyRegion:          {"eu-west1", "eu-west1", "us-east1"},
		corev1.LabelFailureDomainBetaZone:   zones,
		corev1.LabelFailureDomainBetaRegion: {"eu-west1", "us-east1"},
		corev1.LabelInstanceTypeStable:      {"m5.large", "m4.large"},
		csiZoneLabel:                        zones,
		rackLabel:                           {"a", "b", "c", "d", ""},
		rankLabel:                           {"1", "2", "03", "10", "high"},
	}

	nodeImages = []corev1.ContainerImage{
		{Names: []string{"app:latest", "app@sha256:0a"}, SizeBytes: 700 << 20},
		{Names: []string{"app:v2"}, SizeBytes: 90 << 20},
		{Names: []string{"registry.test:5000/db:latest"}, SizeBytes: 2500 << 20},
		{Names: []string{"tiny:1"}, SizeBytes: 5 << 20},
	}

	declarable = []string{
		"RestartAllContainersOnContainerExits",
		"UserNamespacesHostNetworkSupport",
		"VolumeBindMountOptions",
		"FromTheFuture",
	}
	taintKeys = []string{"dedicated", "spot", corev1.TaintNodeUnschedulable}
	effects   = []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule,
		corev1.TaintEffectNoExecute,
		corev1.TaintEffectPreferNoSchedule,
	}
)

func (g *generator) quantity(choices ...string) resource.Quantity {
	return resource.MustParse(pick(g.dice, choices...))
}

func (g *generator) node(meta metav1.ObjectMeta) *corev1.Node {
	node := &corev1.Node{ObjectMeta: meta}
	node.Labels = g.nodeLabels(meta.Name)
	node.Spec.Unschedulable = g.uses("cordons", 0.1)
	if g.uses("taints", 0.25) {
		for _, key := range distinct(g.dice, 1, 2, taintKeys...) {
			node.Spec.Taints = append(
				node.Spec.Taints,
				corev1.Taint{Key: key, Value: pick(g.dice, "", "x", "5"), Effect: pick(g.dice, effects...)},
			)
		}
	}
	node.Status.Allocatable = g.allocatable()
	node.Status.Images = distinct(g.dice, 0, 3, nodeImages...)
	if len(node.Status.Images) > 0 && g.uses("image sizes that differ", 0.1) {
		node.Status.Images[0].SizeBytes += g.Int64N(300 << 20)
	}
	node.Status.DeclaredFeatures = distinct(g.dice, 0, 4, declarable...)
	slices.Sort(node.Status.DeclaredFeatures)
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: pick(g.dice, corev1.ConditionTrue, corev1.ConditionFalse)},
	}
	if g.crowded {
		g.crowdNode(node)
	}
	return node
}

func (g *generator) nodeLabels(name string) map[string]string {
	labels := map[string]string{corev1.LabelHostname: name}
	if g.uses("odd hostnames", 0.2) {
		labels[corev1.LabelHostname] = pick(g.dice, g.nodeName(), "host-"+name, "shared")
		if g.chance(0.25) {
			delete(labels, corev1.LabelHostname)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(nodeLabelValues)) {
		beta := key == corev1.LabelFailureDomainBetaZone || key == corev1.LabelFailureDomainBetaRegion
		if beta && !g.uses("beta labels", 0.2) || g.uses("missing labels", 0.2) {
			continue
		}
		labels[key] = g.nodeLabelValue(key)
	}
	return labels
}

func (g *generator) nodeLabelValue(key string) string {
	if key != corev1.LabelHostname {
		return pick(g.dice, nodeLabelValues[key]...)
	}
	if g.uses("odd hostnames", 0.1) {
		return pick(g.dice, "shared", "host-"+g.nodeName())
	}
	return g.nodeName()
}

func (g *generator) allocatable() corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:              g.quantity("4", "7900m", "16", "64"),
		corev1.ResourceMemory:           g.quantity("8Gi", "15G", "32Gi", "1Ti"),
		corev1.ResourceEphemeralStorage: g.quantity("2Gi", "100Gi"),
		corev1.ResourcePods:             g.quantity("110"),
	}
	if g.uses("small nodes", 0.3) {
		list[corev1.ResourceCPU] = g.quantity("500m", "1", "2")
		list[corev1.ResourceMemory] = g.quantity("512Mi", "2Gi", "4Gi")
		list[corev1.ResourcePods] = g.quantity("1", "2", "4", "110")
	}
	if g.chance(0.03) {
		delete(
			list,
			pick(g.dice, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods),
		)
	}
	for _, name := range distinct(g.dice, 0, 2, gpu, fpga) {
		list[name] = g.quantity("0", "1", "2", "8")
	}
	if g.chance(0.6) {
		list[hugePages] = g.quantity("4Mi", "1Gi")
	}
	for _, name := range distinct(g.dice, 0, 4, "aws-ebs", "gce-pd", "azure-disk", "cinder") {
		list[corev1.ResourceName(corev1.ResourceAttachableVolumesPrefix+name)] = g.quantity("1", "2")
	}
	return list
}

func (g *generator) topologyKey() string {
	return pick(
		g.dice,
		corev1.LabelHostname,
		corev1.LabelHostname,
		corev1.LabelTopologyZone,
		corev1.LabelTopologyZone,
		corev1.LabelTopologyRegion,
		rackLabel,
	)
}

func (g *generator) nodeRequirement() corev1.NodeSelectorRequirement {
	r := corev1.NodeSelectorRequirement{Key: g.topologyKey()}
	r.Operator = pick[corev1.NodeSelectorOperator](
		g.dice,
		"In",
		"In",
		"In",
		"NotIn",
		"NotIn",
		"Exists",
		"DoesNotExist",
		"Gt",
		"Lt",
	)
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		r.Values = several(g.dice, 1, 3, func() string { return g.nodeLabelValue(r.Key) })
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		r.Key = rankLabel
		r.Values = []string{pick(g.dice, "1", "3", "9")}
	}
	return r
}

func (g *generator) nodeSelectorTerm() corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	if g.uses("matchFields", 0.2) {
		term.MatchFields = several(g.dice, 1, 2, func() corev1.NodeSelectorRequirement {
			operator := pick[corev1.NodeSelectorOperator](g.dice, "In", "In", "NotIn")
			return corev1.NodeSelectorRequirement{
				Key:      metav1.ObjectNameField,
				Operator: operator,
				Values:   []string{g.nodeName()},
			}
		})
		term.MatchExpressions = several(g.dice, 0, 1, g.nodeRequirement)
	} else if g.chance(0.97) {
		term.MatchExpressions = several(g.dice, 1, 2, g.nodeRequirement)
	}
	return term
}

func (g *generator) nodeSelector() *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: several(g.dice, 1, pick(g.dice, 1, 3), g.nodeSelectorTerm)}
}

func (g *generator) nodeAffinity() *corev1.NodeAffinity {
	affinity := &corev1.NodeAffinity{}
	if g.chance(0.6) {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = g.nodeSelector()
	}
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = several(g.dice, 0, 3, func() corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: g.Int32N(100) + 1, Preference: g.nodeSelectorTerm()}
	})
	return affinity
}
