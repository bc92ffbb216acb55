# By default, published capacity is a hint: it moves a pod to another node, but never leaves it pending.
define:
- &strict {pluginConfig: [{name: VolumeSafety, args: {strictCapacity: true}}]}
- &ask50 {storageClassName: thin, resources: {requests: {storage: 50Gi}}}
- &tables {name: tables, persistentVolumeClaim: {claimName: tables}}
- &wal {name: wal, persistentVolumeClaim: {claimName: wal}}
- &oneClaim {spec: {volumes: [*tables]}}
- &twoClaims {spec: {volumes: [*tables, *wal]}}
- &both {feasible: [alder, birch]}
- &together {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) did not have enough free storage for all of the pod's claims together]}
- &promised {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) had their free storage promised to other claims]}
- &drained {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) had a storage pool with less capacity than the claim]}
- &forAlder {metadata: {annotations: {volume.kubernetes.io/selected-node: alder}}, spec: *ask50}
- &lowButUnlimited {capacity: 5Gi, maximumVolumeSize: 1Ti}

cluster:
  Node/alder: {}
  Node/birch: {}
  CSIDriver/thin.example.com: {spec: {storageCapacity: true}}
  StorageClass/thin: {provisioner: thin.example.com, volumeBindingMode: WaitForFirstConsumer}
  CSIStorageCapacity/alder: {storageClassName: thin, nodeTopology: {matchLabels: {kubernetes.io/hostname: alder}}, capacity: 80Gi}
  CSIStorageCapacity/birch: {storageClassName: thin, nodeTopology: {matchLabels: {kubernetes.io/hostname: birch}}, capacity: 100Gi}
  PersistentVolumeClaim/tables: {spec: *ask50}
  PersistentVolumeClaim/wal: {spec: *ask50}

cases:
- name: two claims go to the node that holds both
  pod: *twoClaims
  answer: {feasible: [birch], rejected: {alder: *together}}

- name: if no node shows room for both, all stay, and score as for kube-scheduler
  cluster: &neitherHoldsBoth
    CSIStorageCapacity/birch: {capacity: 80Gi}
    StorageClass/wide: {provisioner: thin.example.com, volumeBindingMode: WaitForFirstConsumer}
    CSIStorageCapacity/wide: {storageClassName: wide, nodeTopology: {}, capacity: 40Gi}
    PersistentVolumeClaim/temp: {spec: {storageClassName: wide}}
  pod: &threeClaims {spec: {volumes: [*tables, *wal, {name: temp, persistentVolumeClaim: {claimName: temp}}]}}
  answer: {<<: *both, scores: {VolumeBinding: {alder: 38, birch: 38}}}

- name: strictCapacity leaves that pod pending
  profile: *strict
  cluster: *neitherHoldsBoth
  pod: *threeClaims
  answer: {rejected: {alder: *together, birch: *together}}

- name: a node with room that another rule rejects is no alternative
  cluster: {Node/birch: {spec: {unschedulable: true}}}
  pod: *twoClaims
  answer:
    feasible: [alder]
    rejected: {birch: {rule: NodeUnschedulable, code: CODE_UNRESOLVABLE, reasons: [node(s) were unschedulable]}}

- name: the nominated node stays, since pods may have been evicted from it
  pod: {<<: *twoClaims, status: {nominatedNodeName: alder}}
  answer: *both

- name: a claim that is being provisioned sends the next one elsewhere
  cluster: {PersistentVolumeClaim/wal: *forAlder}
  pod: *oneClaim
  answer: {feasible: [birch], rejected: {alder: *promised}}

- name: a claim that is stuck in provisioning does not block shared storage
  cluster:
    Namespace/lab: {}
    PersistentVolumeClaim/lab/stuck: *forAlder
    CSIStorageCapacity/alder: {nodeTopology: {matchLabels: null}}
    CSIStorageCapacity/birch: {capacity: "0"}
  pod: *oneClaim
  answer: *both

- name: a capacity below the claim is avoided, whatever maximumVolumeSize says
  cluster: {CSIStorageCapacity/alder: *lowButUnlimited}
  pod: *oneClaim
  answer: {feasible: [birch], rejected: {alder: *drained}}

- name: a driver whose capacity is below the claim everywhere may still provision it
  cluster: {CSIStorageCapacity/alder: *lowButUnlimited, CSIStorageCapacity/birch: *lowButUnlimited}
  pod: *oneClaim
  answer: *both

- name: different doubts about every node cancel out
  cluster: {PersistentVolumeClaim/wal: *forAlder, CSIStorageCapacity/birch: *lowButUnlimited}
  pod: *oneClaim
  answer: *both

- name: a size limit without a capacity raises no doubt
  cluster: {CSIStorageCapacity/alder: {capacity: null, maximumVolumeSize: 64Gi}}
  pod: *twoClaims
  answer: *both
