{{- define "berth.service" -}}
args:
  - serve
  - --listen=:7070
  - --metrics-listen=:7071
  - --config=/etc/berth/config/config.yaml
  - --tls-ca-file=/etc/berth/tls/ca.crt
  - --tls-cert-file=/etc/berth/tls/tls.crt
  - --tls-key-file=/etc/berth/tls/tls.key
  {{- range .Values.tls.schedulerIdentities }}
  - {{ printf "--scheduler-identity=%s" . | quote }}
  {{- end }}
  {{- range .Values.service.extraArgs }}
  - {{ quote . }}
  {{- end }}
ports:
  - {name: grpc, containerPort: 7070}
  - {name: metrics, containerPort: 7071}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 2
lifecycle:
  # The stream ends once the Service has stopped leading here, so the scheduler's redial finds another replica.
  preStop:
    sleep: {seconds: 5}
{{- end }}
{{ include "berth.workload" (list . "service" "berth") }}
---
apiVersion: v1
kind: Service
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "berth.name" . }}
  labels: {{- include "berth.labels" (list . "service") | nindent 4 }}
spec:
  selector: {{- include "berth.selector" (list . "service") | nindent 4 }}
  ports:
    - {name: grpc, port: 7070, targetPort: grpc, appProtocol: tls}
