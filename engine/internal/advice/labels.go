// Package advice knows what rules' explanations share about real clusters: whose
// labels and taints are whose, what a mistyped label looks like, and how a node is added.
package advice

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// The labels and taints of control plane nodes.
const (
	ControlPlaneRole = "node-role.kubernetes.io/control-plane"
	MasterRole       = "node-role.kubernetes.io/master"
)

// renamedLabels pairs each old key of a node's label with its new one.
var renamedLabels = [][2]string{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelInstanceType, corev1.LabelInstanceTypeStable},
	{"beta.kubernetes.io/arch", corev1.LabelArchStable},
	{"beta.kubernetes.io/os", corev1.LabelOSStable},
	{MasterRole, ControlPlaneRole},
}

// OtherKey returns the older or newer key of a node's label, or "".
func OtherKey(key string) string {
	for _, pair := range renamedLabels {
		if at := slices.Index(pair[:], key); at >= 0 {
			return pair[1-at]
		}
	}
	return ""
}

// IsPlatform reports whether key names a node's architecture or operating system, which the pod's images depend on.
func IsPlatform(key string) bool {
	platform := []string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild}
	return slices.Contains(platform, key) || slices.Contains(platform, OtherKey(key))
}

// systemDomains belong to Kubernetes, clouds, autoscalers and node agents, with their subdomains.
var systemDomains = []string{
	"kubernetes.io", "k8s.io", "x-k8s.io", "karpenter.sh", "k8s.aws", "amazonaws.com", "aws.com",
	"aws-node-termination-handler", "gke.io", "cloud.google.com", "azure.com", "oraclecloud.com",
	"alibabacloud.com", "digitalocean.com", "openshift.io", "cilium.io", "virtual-kubelet.io",
}

// SetBySystem reports whether the key of a label or taint is one that people do not set by hand.
func SetBySystem(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(systemDomains, func(system string) bool {
		return domain == system || strings.HasSuffix(domain, "."+system)
	})
}

// NamesHardware reports whether a resource, label or taint is about an accelerator, going by its words.
func NamesHardware(text string) bool {
	hardware := []string{"nvidia", "tpu", "npu", "fpga", "neuron", "neuroncore", "gaudi", "accelerator"}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(word, "gpu") || slices.Contains(hardware, word)
	})
}

// Mistyped reports whether one name looks like a slip for another: it differs in case or
// punctuation, or by one letter. Names that count things, such as zone-a and zone-b, do not.
func Mistyped(a, b string) bool {
	if a == b {
		return false
	}
	plain := func(name string) string {
		return strings.Map(func(r rune) rune {
			if strings.ContainsRune("-_.", r) {
				return -1
			}
			return unicode.ToLower(r)
		}, name)
	}
	a = plain(a)
	b = plain(b)
	if a == b {
		return true
	}
	const shortest = 4
	if max(len(a), len(b)) < shortest {
		return false
	}
	// What is left between the common start and the common end is the slip.
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	lastLetter := len(a) == 1 && len(b) == 1
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return (swapped || max(len(a), len(b)) == 1) && !lastLetter && !strings.ContainsFunc(a+b, unicode.IsDigit)
}
