{{- if eq .Values.tls.source "cert-manager" }}
{{- $name := include "berth.name" . }}
{{- $issuer := .Values.tls.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "name" (printf "%s-ca" $name) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "berth.metadata" (list . "root") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "berth.metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: berth-ca
  duration: 87600h
  secretName: {{ include "berth.secret" (list . "ca") }}
  # Keeping its key lets a renewed CA verify what the earlier one signed.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "berth.metadata" (list . "ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ include "berth.secret" (list . "ca") }}
{{- end }}
{{- range $holder := list "service" "scheduler" "reader" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "berth.metadata" (list $ $holder) | nindent 2 }}
spec:
  {{- if eq $holder "service" }}
  dnsNames: [{{ include "berth.host" $ }}]
  usages: [digital signature, server auth]
  {{- else }}
  commonName: {{ ternary (first $.Values.tls.schedulerIdentities) "berth-reader" (eq $holder "scheduler") | quote }}
  usages: [digital signature, client auth]
  {{- end }}
  secretName: {{ include "berth.secret" (list $ $holder) }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ toJson $issuer }}
{{- end }}
{{- end }}
