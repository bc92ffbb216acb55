variants:
  ebs: {rule: EBSLimits, type: aws-ebs, source: awsElasticBlockStore, id: volumeID}
  gce: {rule: GCEPDLimits, type: gce-pd, source: gcePersistentDisk, id: pdName}
  azure: {rule: AzureDiskLimits, type: azure-disk, source: azureDisk, id: "diskURI: https://blobs.example.com/disk, diskName"}
  cinder: {rule: CinderLimits, type: cinder, source: cinder, id: volumeID}

# The default profile with the rule added. quay has one slot, and holder has it.
profile: {plugins: {multiPoint: {enabled: [{name: $rule}]}}}

define:
- &bound {annotations: {pv.kubernetes.io/bind-completed: "yes"}}
- &waiting {db: [$rule]}

cluster:
  Node/quay: &oneSlot {status: {allocatable: {attachable-volumes-$type: 1}}}
  StorageClass/in-tree: {provisioner: kubernetes.io/$type, volumeBindingMode: WaitForFirstConsumer}
  PersistentVolume/held: {spec: {$source: {$id: red}}}
  PersistentVolume/share: {spec: {nfs: {server: files.example.com, path: /share}}}
  PersistentVolumeClaim/held: {metadata: *bound, spec: {storageClassName: in-tree, volumeName: held}}
  PersistentVolumeClaim/data: {spec: {storageClassName: in-tree}}
  Pod/holder: {spec: {nodeName: quay, volumes: [{name: data, persistentVolumeClaim: {claimName: held}}]}}
  Pod/db: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}

cases:
- name: a pod leaves, first one without a disk and then the holder
  cluster: {Pod/bystander: {spec: {nodeName: quay}}}
  parked: *waiting
  events:
  - {delete: Pod/bystander, wakes: []}
  - {delete: Pod/holder, wakes: [db], fits: [db]}

- name: a pod with an inline disk leaves
  cluster: {Pod/holder: {spec: {volumes: [{name: data, $source: {$id: green}}]}}}
  parked: *waiting
  events:
  - {delete: Pod/holder, wakes: [db], fits: [db]}

- name: the node grows, first in CPU and then in slots
  parked: *waiting
  events:
  - {update: Node/quay, with: {status: {allocatable: {cpu: 16}}}, wakes: []}
  - {update: Node/quay, with: {status: {allocatable: {attachable-volumes-$type: 2}}}, wakes: [db], fits: [db]}

- name: the node stops stating a limit
  parked: *waiting
  events:
  - {update: Node/quay, with: {status: {allocatable: {attachable-volumes-$type: null}}}, wakes: [db], fits: [db]}

- name: a node joins
  parked: *waiting
  events:
  - {add: Node/pier, with: *oneSlot, wakes: [db], fits: [db]}

- name: the node migrates the disk type to CSI
  cluster: {CSINode/quay: {}}
  parked: *waiting
  events:
  - update: CSINode/quay
    with: {metadata: {annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/$type}}}
    wakes: [db]
    fits: [db]

- name: a claim is deleted, first an unused one and then the holder's
  cluster: {PersistentVolumeClaim/unused: {spec: {storageClassName: in-tree}}}
  parked: *waiting
  events:
  - {delete: PersistentVolumeClaim/unused, wakes: []}
  - {delete: PersistentVolumeClaim/held, wakes: [db], fits: [db]}

- name: the pod's claim binds to another kind of volume
  parked: *waiting
  events:
  - {update: PersistentVolumeClaim/data, with: &toShare {metadata: *bound, spec: {volumeName: share}}, wakes: [db], fits: [db]}

- name: the holder's claim binds to another kind of volume
  cluster: {PersistentVolumeClaim/held: {metadata: {annotations: null}, spec: {volumeName: null}}}
  parked: *waiting
  events:
  - {update: PersistentVolumeClaim/held, with: *toShare, wakes: [db], fits: [db]}

- name: the holder's lost volume turns up and is of another kind
  cluster: {PersistentVolumeClaim/held: {spec: {volumeName: late}}}
  parked: *waiting
  events:
  - {add: PersistentVolume/late, with: {spec: {hostPath: {path: /srv}}}, wakes: [db], fits: [db]}

- name: the class of the holder's unbound claim is deleted
  cluster:
    StorageClass/old: {provisioner: kubernetes.io/$type}
    PersistentVolumeClaim/held: {metadata: {annotations: null}, spec: {storageClassName: old, volumeName: null}}
  parked: *waiting
  events:
  - {delete: StorageClass/old, wakes: [db], fits: [db]}

- name: the pod adopts the claim of its ephemeral volume
  only: [$rule]
  cluster:
    Node/pier: *oneSlot
    PersistentVolumeClaim/db-scratch: {spec: {storageClassName: in-tree}}
    Pod/db:
      spec:
        volumes:
        - name: scratch
          ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}}
  parked: *waiting
  events:
  - update: PersistentVolumeClaim/db-scratch
    with: {metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: db, uid: db, controller: true}]}}
    wakes: [db]
    fits: [db]
