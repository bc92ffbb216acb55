{{/* The cluster's minor version as a number. Providers append to it, as in "35+". */}}
{{- define "berth.minor" -}}
{{ regexFind "^[0-9]+" .Capabilities.KubeVersion.Minor }}
{{- end }}

{{/* The version that berth-scheduler must emulate, if the cluster is older and no extra argument says so. */}}
{{- define "berth.emulatedVersion" -}}
{{- $minor := include "berth.minor" . | int }}
{{- if lt $minor 34 }}
{{- fail (printf "the cluster runs Kubernetes 1.%d, and berth-scheduler needs 1.34 or later, the oldest version that it can emulate. With scheduler.enabled=false the service runs alone, and answers as 1.34 would" $minor) }}
{{- end }}
{{- if and (lt $minor 37) (not (regexMatch "--emulated[-_]version" (join " " .Values.scheduler.extraArgs))) -}}
1.{{ $minor }}
{{- end }}
{{- end }}

{{/* The API version of MutatingAdmissionPolicy, which is beta and off by default before 1.36. */}}
{{- define "berth.admissionVersion" -}}
{{- if ge (include "berth.minor" . | int) 36 -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- else }}
{{- fail "scheduler.adopt.enabled needs MutatingAdmissionPolicy, which this cluster does not serve. It is on by default from Kubernetes 1.36. Set schedulerName in the workloads instead" }}
{{- end }}
{{- end }}
