{{- if .Values.scheduler.enabled }}
{{- $self := list . "scheduler" }}
{{- $name := printf "%s-scheduler" (include "berth.name" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" $self | nindent 2 }}
{{- /* kube-scheduler's own two roles, which the API server keeps in step with its feature gates. */}}
{{- range $suffix, $role := dict "pods" "system:kube-scheduler" "volumes" "system:volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels: {{- include "berth.labels" $self | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects: {{- include "berth.subject" $self | nindent 2 }}
{{- end }}
---
# The scheduler elects its leader apart from kube-scheduler. As part of the release, the lease goes with it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {{- include "berth.metadata" $self | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "berth.metadata" $self | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "berth.metadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{- include "berth.subject" $self | nindent 2 }}
{{- end }}
