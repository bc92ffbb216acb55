{{/* What every pod's spec has. It takes (list $ COMPONENT). */}}
{{- define "berth.pod" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "berth.name" $root }}-{{ last . }}
schedulerName: {{ $root.Values.scheduledBy | quote }}
priorityClassName: {{ $root.Values.priorityClassName | default (printf "%s-critical" (include "berth.name" $root)) | quote }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $root.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. It takes (list $ BINARY). */}}
{{- define "berth.container" -}}
{{- $image := (first .).Values.image -}}
name: {{ last . }}
image: {{ printf "%s/%s:%s" $image.registry (last .) $image.tag | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The environment, from a component's values. Go collects harder before the kernel would kill it. */}}
{{- define "berth.env" -}}
{{- $env := list }}
{{- with dig "resources" "limits" "memory" "" . }}
{{- $mebibytes := mulf (regexFind "^[0-9.]+" .) (ternary 1024 1 (hasSuffix "Gi" .)) 0.9 | int }}
{{- $env = list (dict "name" "GOMEMLIMIT" "value" (printf "%dMiB" $mebibytes)) }}
{{- end }}
{{- range .env }}
{{- if eq .name "GOMEMLIMIT" }}{{ $env = list }}{{ end }}
{{- end }}
{{- concat $env (.env | default list) | toJson }}
{{- end }}

{{/*
The Deployment and the disruption budget of the service or the scheduler. It takes
(list $ COMPONENT BINARY), and the rest of the container from the template berth.COMPONENT.
*/}}
{{- define "berth.workload" -}}
{{- $root := first . }}
{{- $component := index . 1 }}
{{- $self := list $root $component }}
{{- $values := get $root.Values $component -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "berth.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "berth.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "berth.labels" $self | nindent 8 }}
        {{- with $values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ include "berth.config" $root | sha256sum | quote }}
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "berth.pod" $self | nindent 6 }}
      topologySpreadConstraints:
        # A node that cannot take the pod must not keep it pending, so this only prefers.
        # Zones are left out: nodes without the label would then get no spreading at all.
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "berth.selector" $self | nindent 14 }}
      containers:
        - {{- include "berth.container" (list $root (last .)) | nindent 10 }}
          {{- include (printf "berth.%s" $component) $root | nindent 10 }}
          env: {{ include "berth.env" $values }}
          resources: {{ $values.resources | default dict | toJson }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth/config, readOnly: true}
            - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "berth.name" $root }}-config
        - name: tls
          secret:
            secretName: {{ include "berth.secret" $self | quote }}
            # Naming the keys holds the pod back until they have been issued.
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "berth.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "berth.selector" $self | nindent 6 }}
{{- end }}
