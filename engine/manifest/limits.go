package manifest

import (
	corev1 "k8s.io/api/core/v1"
)

// The limits on one object. An API server has none of them, but each is far
// above real use.
const (
	// MaxDepth limits the nesting of a JSON manifest.
	MaxDepth = 100
	// MaxSelectorTerms limits the terms and requirements of all selectors together.
	MaxSelectorTerms = 20_000
	// MaxSelectorValues limits the values of all selectors together.
	MaxSelectorValues = 100_000
	// MaxTopologyTerms limits pod affinity terms and spread constraints together.
	MaxTopologyTerms = 500
	// MaxContainers and MaxRequests limit a pod's containers and their resource
	// requests together. Adding the requests up takes the product of the two.
	MaxContainers = 500
	MaxRequests   = 2_000
)

// CheckLimits reports whether deciding on pod would cost too much: whether it is
// past the limits on selector terms and values, topology terms, containers or
// requests. It does not check that pod is valid, and takes time in proportion to its size.
func CheckLimits(pod *corev1.Pod) error {
	r := &report{checks: limits}
	within(r, "spec", &pod.Spec, (*report).podSpec)
	if len(r.faults) == 0 {
		return nil
	}
	return r.faults.ToAggregate()
}

func tooManyContainers(spec *corev1.PodSpec) bool {
	requests := 0
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			requests += len(containers[i].Resources.Requests)
		}
	}
	return len(spec.InitContainers)+len(spec.Containers) > MaxContainers || requests > MaxRequests
}

// scanJSON makes one quick pass over JSON. It returns the deepest nesting, and
// whether any value would be oversized if its field were a quantity. Most such
// values are innocent: 12e4567 is also a commit.
func scanJSON(data []byte) (deepest int, suspect bool) {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == ' ':
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		case c == '"':
			start := i + 1
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			suspect = suspect || oversized(data[start:min(i, len(data))])
		case c == '-' || c >= '0' && c <= '9':
			end := i + numeralLength(data[i:])
			if end < len(data) && (data[end] == 'e' || data[end] == 'E') {
				end += 1 + numeralLength(data[end+1:])
			}
			suspect = suspect || oversized(data[i:end])
			i = end - 1
		}
	}
	return deepest, suspect
}
