# The volume ties the pod to alder, which is cordoned, or to a node that does not exist.
define:
- &volumes [{name: data, persistentVolumeClaim: {claimName: data}}]
- &boundClaim {metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: disk}}
- &held
  PersistentVolume/disk: {spec: {csi: {driver: san.example.com, volumeHandle: lun-7}}}
  PersistentVolumeClaim/data: *boundClaim
  Pod/holder: {spec: {nodeName: alder, volumes: *volumes}}
- &terminating {metadata: {deletionTimestamp: "2026-03-01T12:00:00Z"}}
- &ssd {storageClassName: ssd, local: {path: /mnt/ssd}}
- &onBirch {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [birch]}]}]}}
- &onCedar {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [cedar]}]}]}}
- &waiting {db: [NodeUnschedulable, VolumeSafety]}

cluster:
  Node/alder: {spec: {unschedulable: true}}
  Node/birch: {}
  Pod/db: {spec: {containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}], volumes: *volumes}}

cases:
- name: a pod starts terminating, first a bystander and then the disk's holder
  cluster: {<<: *held, Pod/bystander: {spec: {nodeName: alder}}}
  parked: *waiting
  events:
  - {update: Pod/bystander, with: *terminating, wakes: []}
  - {update: Pod/holder, with: *terminating, wakes: [db], fits: [db]}

- name: the disk's holder is deleted outright
  cluster: *held
  parked: *waiting
  events:
  - {delete: Pod/holder, wakes: [db], fits: [db]}

- name: the disk's holder finishes
  cluster: *held
  parked: *waiting
  events:
  - {update: Pod/holder, with: {status: {phase: Succeeded}}, wakes: [db], fits: [db]}

- name: the driver declares that it needs no attaching
  cluster: *held
  parked: *waiting
  events:
  - {add: CSIDriver/san.example.com, with: {spec: {attachRequired: false}}, wakes: [db], fits: [db]}

- name: the disk is opened to many nodes
  cluster: *held
  parked: *waiting
  events:
  - {update: PersistentVolume/disk, with: {spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}}, wakes: [db], fits: [db]}

- name: the node that a bound volume names joins
  cluster:
    PersistentVolume/disk: {spec: {<<: *ssd, nodeAffinity: *onCedar}}
    PersistentVolumeClaim/data: *boundClaim
  parked: *waiting
  events:
  - {add: Node/cedar, wakes: [db], fits: [db]}

- name: a free volume that names an open node becomes available
  cluster:
    StorageClass/ssd: {provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
    PersistentVolume/far: {spec: {<<: *ssd, nodeAffinity: *onCedar}, status: {phase: Available}}
    PersistentVolume/near: {spec: {<<: *ssd, nodeAffinity: *onBirch}, status: {phase: Pending}}
    PersistentVolumeClaim/data: {spec: {storageClassName: ssd}}
  parked: *waiting
  events:
  - {update: PersistentVolume/near, with: {status: {phase: Available}}, wakes: [db], fits: [db]}
