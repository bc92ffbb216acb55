{{- define "berth.certsJob" -}}
{{- $self := list . "certs" -}}
backoffLimit: 10
template:
  metadata:
    labels: {{- include "berth.labels" $self | nindent 6 }}
  spec:
    {{- include "berth.pod" $self | nindent 4 }}
    restartPolicy: OnFailure
    containers:
      - {{- include "berth.container" (list . "berth") | nindent 8 }}
        args:
          - certs
          - --namespace={{ .Release.Namespace }}
          - --ca-secret={{ include "berth.secret" (list . "ca") }}
          - --server={{ include "berth.secret" (list . "service") }}={{ include "berth.host" . }}
          - {{ printf "--client=%s=%s" (include "berth.secret" (list . "scheduler")) (first .Values.tls.schedulerIdentities) | quote }}
          - --client={{ include "berth.secret" (list . "reader") }}=berth-reader
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 128Mi}
{{- end }}

{{- if eq .Values.tls.source "job" }}
{{- $self := list . "certs" }}
{{- $name := printf "%s-certs" (include "berth.name" .) }}
{{- $secrets := list }}
{{- range $holder := list "ca" "service" "scheduler" "reader" }}
{{- $secrets = append $secrets (include "berth.secret" (list $ $holder)) }}
---
# The Job fills this in. With no data here, applying it again keeps what the Job wrote, and
# the Job needs no right to create Secrets, which RBAC could not limit by name.
apiVersion: v1
kind: Secret
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  name: {{ last $secrets }}
  labels: {{- include "berth.labels" $self | nindent 4 }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" $self | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "berth.metadata" $self | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson $secrets }}
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "berth.metadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{- include "berth.subject" $self | nindent 2 }}
---
# Not a hook, so that every tool runs it alike. A Job cannot be changed, so its name follows its spec.
{{- $job := include "berth.certsJob" . }}
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-{{ sha256sum $job | trunc 8 }}
  labels: {{- include "berth.labels" $self | nindent 4 }}
spec: {{- $job | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "berth.metadata" $self | nindent 2 }}
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec: {{- $job | nindent 6 }}
{{- end }}
