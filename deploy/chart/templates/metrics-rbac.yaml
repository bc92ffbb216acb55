{{- /*
The account that reads the scheduler's metrics. The path is not open to all, because a DELETE there
resets them. A scraper cannot verify that port's certificate, so its token must be good for little else.
*/}}
{{- if .Values.scheduler.enabled }}
{{- $self := list . "metrics" }}
{{- $name := printf "%s-metrics" (include "berth.name" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" $self | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "berth.clusterMetadata" $self | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "berth.clusterMetadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{- include "berth.subject" $self | nindent 2 }}
{{- if .Values.monitoring.podMonitor }}
---
# A PodMonitor takes a token only from a Secret. Kubernetes fills this one in.
apiVersion: v1
kind: Secret
metadata: {{- include "berth.metadata" $self | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
type: kubernetes.io/service-account-token
{{- end }}
{{- end }}
