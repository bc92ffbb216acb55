{{- define "berth.monitoringMetadata" -}}
{{ include "berth.metadata" . }}
{{- with (first .).Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
{{- range $component := ternary (list "service" "scheduler") (list "service") .Values.scheduler.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "berth.monitoringMetadata" (list $ $component) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" (list $ $component) | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- if eq $component "scheduler" }}
      scheme: https
      tlsConfig: {insecureSkipVerify: true} # kube-scheduler signs this port's certificate itself
      authorization:
        credentials: {name: {{ include "berth.name" $ }}-metrics, key: token}
      {{- end }}
{{- end }}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- $groups := list }}
{{- range (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- if or $.Values.scheduler.enabled (ne .name "berth-scheduler") }}{{ $groups = append $groups . }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "berth.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.monitoringMetadata" (list . "dashboard") | nindent 2 }}
    {{- if not (hasKey (.Values.monitoring.labels | default dict) "grafana_dashboard") }}
    grafana_dashboard: "1"
    {{- end }}
data:
  berth.json: | {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
