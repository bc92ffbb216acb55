{{- define "berth.scheduler" -}}
args:
  - --config=/etc/berth/config/config.yaml
  - --berth-mode={{ .Values.scheduler.mode }}
  - --berth-endpoint={{ include "berth.host" . }}:7070
  - --berth-tls-ca-file=/etc/berth/tls/ca.crt
  - --berth-tls-cert-file=/etc/berth/tls/tls.crt
  - --berth-tls-key-file=/etc/berth/tls/tls.key
  - --secure-port=10259
  # Like the service's, these metrics hold only counts. Other paths need an authorised token.
  - --authorization-always-allow-paths=/healthz,/livez,/readyz,/metrics
  # Accepting client certificates on that port would take a role in kube-system.
  - --authentication-skip-lookup
  {{- range .Values.scheduler.extraArgs }}
  - {{ quote . }}
  {{- end }}
ports:
  - {name: metrics, containerPort: 10259}
livenessProbe:
  httpGet: {path: /livez, port: metrics, scheme: HTTPS}
  timeoutSeconds: 15
  failureThreshold: 8
readinessProbe:
  httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
{{- if .Values.scheduler.enabled }}
{{ include "berth.workload" (list . "scheduler" "berth-scheduler") }}
{{- end }}
