{{- if and .Values.scheduler.enabled .Values.scheduler.concurrencyShares }}
{{- $level := printf "%s-scheduler" (include "berth.name" .) -}}
# The scheduler's requests have seats of their own in the API server, so a burst of bindings takes nobody else's.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {{- include "berth.clusterMetadata" (list . "scheduler") | nindent 2 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ .Values.scheduler.concurrencyShares }}
    lendablePercent: 50
    borrowingLimitPercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 1, handSize: 1, queueLengthLimit: 2000}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "berth.clusterMetadata" (list . "scheduler") | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: {{ $level }}}
  matchingPrecedence: 800 # as kube-scheduler's
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ quote .Release.Namespace }}, name: {{ $level }}}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
---
# Its lease must not queue behind its bindings.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "berth.clusterMetadata" (list . "leader-election") | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ quote .Release.Namespace }}, name: {{ $level }}}
      resourceRules:
        - {verbs: [get, update], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [{{ quote .Release.Namespace }}]}
{{- end }}
