{{/* The prefix of every name. It leaves room for the suffixes within a CronJob's 52 characters. */}}
{{- define "berth.name" -}}
{{ ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) | replace "." "-" | trunc 40 | trimSuffix "-" }}
{{- end }}

{{/* The name that the service's certificate must hold. */}}
{{- define "berth.host" -}}
{{ include "berth.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The templates below take (list $ COMPONENT). */}}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "berth.clusterMetadata" -}}
name: {{ include "berth.name" (first .) }}-{{ last . }}
labels: {{- include "berth.labels" . | nindent 2 }}
{{- end }}

{{- define "berth.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "berth.clusterMetadata" . }}
{{- end }}

{{- define "berth.subject" -}}
- kind: ServiceAccount
  namespace: {{ (first .).Release.Namespace | quote }}
  name: {{ include "berth.name" (first .) }}-{{ last . }}
{{- end }}

{{/* The Secret with a component's certificate. */}}
{{- define "berth.secret" -}}
{{- $root := first . }}
{{- if eq $root.Values.tls.source "existing" }}
{{- $key := printf "%sSecret" (last .) }}
{{- get $root.Values.tls.existing $key | required (printf "tls.source=existing needs tls.existing.%s" $key) }}
{{- else }}
{{- include "berth.name" $root }}-{{ last . }}-tls
{{- end }}
{{- end }}
