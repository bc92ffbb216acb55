{{- /* Egress stays open, since a chart cannot know the API server's address. */}}
{{- if .Values.networkPolicy.enabled }}
{{- range $component := ternary (list "service" "scheduler") (list "service") .Values.scheduler.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "berth.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "berth.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics, protocol: TCP}]
      {{- with $.Values.networkPolicy.scrapers }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if eq $component "service" }}
    - ports: [{port: grpc, protocol: TCP}]
      from:
        - podSelector:
            matchLabels: {{- include "berth.selector" (list $ "scheduler") | nindent 14 }}
        {{- with $.Values.networkPolicy.clients }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- end }}
{{- end }}
{{- end }}
