{{- $self := list . "service" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" $self | nindent 2 }}
---
# The kinds that decisions and simulations read, and nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "berth.clusterMetadata" $self | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Only simulations read the rest. Without them, they say what they could not judge.
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses, podgroups]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "berth.clusterMetadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "berth.name" . }}-service}
subjects: {{- include "berth.subject" $self | nindent 2 }}
