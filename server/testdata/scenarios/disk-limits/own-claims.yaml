# The claims of the pod being placed, ephemeral ones above all.
variants:
  ebs: {rule: EBSLimits, type: aws-ebs}
  gce: {rule: GCEPDLimits, type: gce-pd}
  azure: {rule: AzureDiskLimits, type: azure-disk}
  cinder: {rule: CinderLimits, type: cinder}

only: [$rule]

define:
- &scratch
  name: scratch
  ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}}
- &spec {storageClassName: in-tree, volumeName: lost}
- &owned
  metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: pending, uid: pending, controller: true}]}
  spec: *spec
- &full {rule: $rule, code: CODE_UNSCHEDULABLE, reasons: [node(s) exceed max volume count]}
- &refusal {rule: $rule, code: CODE_UNRESOLVABLE}

cluster:
  Node/one-slot: {status: {allocatable: {attachable-volumes-$type: 1}}}
  Node/no-slot: {status: {allocatable: {attachable-volumes-$type: 0}}}
  StorageClass/in-tree: {provisioner: kubernetes.io/$type}

cases:
- name: an ephemeral volume needs a slot
  cluster: {PersistentVolumeClaim/pending-scratch: *owned}
  pod: {spec: {volumes: [*scratch]}}
  answer: {feasible: [one-slot], rejected: {no-slot: *full}}

- name: a running pod's ephemeral volume holds a slot
  cluster:
    PersistentVolumeClaim/pending-scratch: *owned
    PersistentVolumeClaim/builder-scratch:
      metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: builder, uid: builder, controller: true}]}
      spec: {storageClassName: in-tree}
    Pod/builder: {spec: {nodeName: one-slot, volumes: [*scratch]}}
  pod: {spec: {volumes: [*scratch]}}
  answer: {rejected: {one-slot: *full, no-slot: *full}}

- name: an ephemeral volume whose claim is not made yet is refused
  pod: {spec: {volumes: [*scratch]}}
  answer:
    rejected:
      one-slot: &notMade
        <<: *refusal
        reasons: ['looking up PVC default/pending-scratch: persistentvolumeclaim "pending-scratch" not found']
      no-slot: *notMade

- name: an ephemeral volume whose claim belongs to no pod is refused
  cluster: {PersistentVolumeClaim/pending-scratch: {spec: *spec}}
  pod: {spec: {volumes: [*scratch]}}
  answer:
    rejected:
      one-slot: &notOwned
        <<: *refusal
        reasons: [PVC default/pending-scratch was not created for pod default/pending (pod is not owner)]
      no-slot: *notOwned

- name: a missing claim is refused
  pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
  answer:
    rejected:
      one-slot: &missing {<<: *refusal, reasons: ['looking up PVC default/data: persistentvolumeclaim "data" not found']}
      no-slot: *missing
