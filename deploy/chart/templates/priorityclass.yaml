{{- if not .Values.priorityClassName -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {{- include "berth.clusterMetadata" (list . "critical") | nindent 2 }}
description: Berth's own pods, which other pods need in order to be scheduled.
value: 1000000000 # the highest below Kubernetes' own classes, which some clusters keep for kube-system
{{- end }}
