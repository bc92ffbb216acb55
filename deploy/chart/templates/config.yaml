{{- define "berth.config" -}}
{{- $lease := dict "leaderElect" true "resourceNamespace" .Release.Namespace "resourceName" (printf "%s-scheduler" (include "berth.name" .)) }}
{{- $fixed := dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration" "leaderElection" $lease }}
{{- mustMergeOverwrite (deepCopy .Values.config) $fixed | toYaml }}
{{- end }}

{{- range .Values.config.profiles }}
{{- if and $.Values.scheduler.enabled (eq .schedulerName $.Values.scheduledBy) }}
{{- fail (printf "config.profiles has %q, which is also scheduledBy: Berth's own pods would depend on Berth to be scheduled. See \"Replace the default scheduler\" in docs/operating.md" .schedulerName) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" (list . "config") | nindent 2 }}
data:
  config.yaml: | {{- include "berth.config" . | nindent 4 }}
