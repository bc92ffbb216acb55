{{- define "berth.scheduler" -}}
args:
  - --config=/etc/berth/config/config.yaml
  - --berth-mode={{ .Values.scheduler.mode }}
  - --berth-endpoint={{ include "berth.host" . }}:7070
  - --berth-tls-ca-file=/etc/berth/tls/ca.crt
  - --berth-tls-cert-file=/etc/berth/tls/tls.crt
  - --berth-tls-key-file=/etc/berth/tls/tls.key
  - --secure-port=10259
  # Accepting client certificates on that port would take a role in kube-system.
  - --authentication-skip-lookup
  {{- with include "berth.emulatedVersion" . }}
  - --emulated-version={{ . }}
  {{- end }}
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
  {{- if .Values.config.delayCacheUntilActive }}
  # A follower then syncs nothing until it leads. Waiting for that would stall every rollout.
  httpGet: {path: "/readyz?exclude=sched-handler-sync", port: metrics, scheme: HTTPS}
  {{- else }}
  httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
  {{- end }}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
{{- if .Values.scheduler.enabled }}
{{ include "berth.workload" (list . "scheduler" "berth-scheduler") }}
{{- end }}
