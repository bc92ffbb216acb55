package manifest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// DefaultTemplate fills in every default of a pod template, and not only those that scheduling
// reads, so that it equals the stored one if nothing has changed. As in an API server, what is
// done only to pods, such as making requests of limits, is left for [Default].
func DefaultTemplate(template *corev1.PodTemplateSpec) {
	spec := &template.Spec
	if len(spec.Containers) == 0 {
		return // a snapshot has left the template out
	}
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fillPointer(&spec.SecurityContext, corev1.PodSecurityContext{})
	fillPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	roundUp(spec.Overhead)
	roundUpRequirements(spec.Resources)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			defaultTemplateContainer(&containers[i])
		}
	}
	for i := range spec.Volumes {
		defaultVolumeSource(&spec.Volumes[i].VolumeSource)
		defaultFileVolume(&spec.Volumes[i].VolumeSource)
	}
}

func defaultTemplateContainer(container *corev1.Container) {
	fill(&container.ImagePullPolicy, pullPolicyOf(container.Image))
	fill(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	roundUpRequirements(&container.Resources)
	for i := range container.Ports {
		fill(&container.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			defaultFieldRef(from.FieldRef)
			if from.FileKeyRef != nil {
				fillPointer(&from.FileKeyRef.Optional, false)
			}
		}
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe, container.StartupProbe} {
		if probe != nil {
			defaultProbe(probe)
		}
	}
	if hooks := container.Lifecycle; hooks != nil {
		for _, handler := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			if handler != nil {
				defaultHTTPGet(handler.HTTPGet)
			}
		}
	}
}

// pullPolicyOf is Always for the tag "latest", which an image without tag or digest has too.
func pullPolicyOf(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || image != "" && !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	fill(&probe.TimeoutSeconds, 1)
	fill(&probe.PeriodSeconds, 10)
	fill(&probe.SuccessThreshold, 1)
	fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		fillPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		fill(&ref.APIVersion, "v1")
	}
}

func defaultVolumeSource(source *corev1.VolumeSource) {
	if *source == (corev1.VolumeSource{}) {
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if s := source.HostPath; s != nil {
		fillPointer(&s.Type, corev1.HostPathUnset)
	}
	if s := source.Image; s != nil {
		fill(&s.PullPolicy, pullPolicyOf(s.Reference))
	}
	if s := source.Ephemeral; s != nil && s.VolumeClaimTemplate != nil {
		defaultClaimSpec(&s.VolumeClaimTemplate.Spec)
	}
	if s := source.ISCSI; s != nil {
		fill(&s.ISCSIInterface, "default")
	}
	if s := source.RBD; s != nil {
		fill(&s.RBDPool, defaultRBDPool)
		fill(&s.RadosUser, "admin")
		fill(&s.Keyring, "/etc/ceph/keyring")
	}
	if s := source.AzureDisk; s != nil {
		defaultAzureDisk(s)
		fillPointer(&s.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		fillPointer(&s.FSType, "ext4")
	}
	if s := source.ScaleIO; s != nil {
		fill(&s.StorageMode, "ThinProvisioned")
		fill(&s.FSType, "xfs")
	}
}

// defaultFileVolume is for the volumes whose files the kubelet writes.
func defaultFileVolume(source *corev1.VolumeSource) {
	var fields []corev1.DownwardAPIVolumeFile
	if s := source.Secret; s != nil {
		fillPointer(&s.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if s := source.ConfigMap; s != nil {
		fillPointer(&s.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if s := source.DownwardAPI; s != nil {
		fillPointer(&s.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		fields = slices.Clone(s.Items)
	}
	if s := source.Projected; s != nil {
		fillPointer(&s.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
		for _, projection := range s.Sources {
			if projection.DownwardAPI != nil {
				fields = append(fields, projection.DownwardAPI.Items...)
			}
			if token := projection.ServiceAccountToken; token != nil {
				fillPointer(&token.ExpirationSeconds, 3600)
			}
		}
	}
	for _, file := range fields {
		defaultFieldRef(file.FieldRef)
	}
}
