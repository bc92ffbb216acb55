{{- $self := list . "service" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" $self | nindent 2 }}
---
# The kinds that decisions read, and nothing else.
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
    resources: [deviceclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "berth.clusterMetadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "berth.name" . }}-service}
subjects: {{- include "berth.subject" $self | nindent 2 }}
