package advice

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// AsWritten returns a copy of pod without what the API server merges into its selectors from matchLabelKeys
// and mismatchLabelKeys. In a template, that would name one revision for ever.
func AsWritten(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	unmerge := func(selector *metav1.LabelSelector, keys []string) {
		if selector != nil && len(keys) > 0 {
			selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions,
				func(r metav1.LabelSelectorRequirement) bool { return slices.Contains(keys, r.Key) })
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		unmerge(constraint.LabelSelector, constraint.MatchLabelKeys)
	}
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	for _, term := range slices.Concat(requiredAffinity(&affinity), requiredAntiAffinity(&affinity)) {
		unmerge(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys))
	}
	return pod
}

func requiredAffinity(a *corev1.Affinity) []corev1.PodAffinityTerm {
	return ptr.Deref(a.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
}

func requiredAntiAffinity(a *corev1.Affinity) []corev1.PodAffinityTerm {
	return ptr.Deref(a.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
}

// EditTemplate carries an edit of a pod over to its template, which is nil if unknown. It returns the template
// before and after, or false if what is edited did not come from there, as with an injected container.
func EditTemplate(template *corev1.PodSpec, was, now *corev1.Pod) (before, after *corev1.PodSpec, ok bool) {
	e := templateEdit{was: &AsWritten(was).Spec, now: &AsWritten(now).Spec, ok: true}
	if template == nil {
		template = e.was.DeepCopy()
		// Admission adds these two to every pod.
		template.Tolerations = slices.DeleteFunc(template.Tolerations, func(t corev1.Toleration) bool {
			byDefault := t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
			return byDefault && ptr.Deref(t.TolerationSeconds, 0) == 300
		})
	}
	e.template = template.DeepCopy()
	e.template.Tolerations = append(e.template.Tolerations, e.now.Tolerations[len(e.was.Tolerations):]...)
	e.nodeSelector()
	e.affinity()
	replace(&e, &e.template.NodeName, e.was.NodeName, e.now.NodeName)
	replace(&e, &e.template.TopologySpreadConstraints, e.was.TopologySpreadConstraints, e.now.TopologySpreadConstraints)
	if e.was.Resources != nil && !equality.Semantic.DeepEqual(e.was.Resources, e.now.Resources) {
		e.template.Resources = new(ptr.Deref(e.template.Resources, corev1.ResourceRequirements{}))
		setAmounts(e.template.Resources, e.was.Resources, e.now.Resources)
	}
	e.containers(e.template.InitContainers, e.was.InitContainers, e.now.InitContainers)
	e.containers(e.template.Containers, e.was.Containers, e.now.Containers)
	return template, e.template, e.ok && !equality.Semantic.DeepEqual(template, e.template)
}

type templateEdit struct {
	template, was, now *corev1.PodSpec
	ok                 bool
}

// replace sets a field of the template to now if the edit changes it, provided that it has the value was.
func replace[T any](e *templateEdit, field *T, was, now T) {
	if !equality.Semantic.DeepEqual(was, now) {
		e.ok = e.ok && equality.Semantic.DeepEqual(*field, was)
		*field = now
	}
}

func (e *templateEdit) nodeSelector() {
	for key := range e.was.NodeSelector {
		if !labels.Set(e.now.NodeSelector).Has(key) {
			e.ok = e.ok && labels.Set(e.template.NodeSelector).Has(key)
			delete(e.template.NodeSelector, key)
		}
	}
	for key, value := range e.now.NodeSelector {
		if was, had := e.was.NodeSelector[key]; !had || was != value {
			e.ok = e.ok && had == labels.Set(e.template.NodeSelector).Has(key)
			e.template.NodeSelector = labels.Merge(e.template.NodeSelector, labels.Set{key: value})
		}
	}
}

// affinity edits the required terms. No change adds a kind of affinity that the pod lacks.
func (e *templateEdit) affinity() {
	was, now := e.was.Affinity, e.now.Affinity
	if equality.Semantic.DeepEqual(was, now) {
		return
	}
	written := e.template.Affinity
	if written == nil || was == nil || now == nil {
		e.ok = false
		return
	}
	replace(e, &written.NodeAffinity, was.NodeAffinity, now.NodeAffinity)
	if written.PodAffinity != nil {
		replace(e, &written.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			requiredAffinity(was), requiredAffinity(now))
	}
	if written.PodAntiAffinity != nil {
		replace(e, &written.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			requiredAntiAffinity(was), requiredAntiAffinity(now))
	}
}

func (e *templateEdit) containers(written, was, now []corev1.Container) {
	for i := range was {
		if equality.Semantic.DeepEqual(was[i], now[i]) {
			continue
		}
		at := slices.IndexFunc(written, func(c corev1.Container) bool { return c.Name == was[i].Name })
		if at < 0 {
			e.ok = false
			return
		}
		setAmounts(&written[at].Resources, &was[i].Resources, &now[i].Resources)
		replace(e, &written[at].Ports, was[i].Ports, now[i].Ports)
	}
}

// setAmounts sets the requests and limits that the edit changes, whether the template or a default gave them.
func setAmounts(written, was, now *corev1.ResourceRequirements) {
	set := func(list *corev1.ResourceList, was, now corev1.ResourceList) {
		for name, amount := range now {
			if amount.Equal(was[name]) {
				continue
			}
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[name] = amount
		}
	}
	set(&written.Requests, was.Requests, now.Requests)
	set(&written.Limits, was.Limits, now.Limits)
}
