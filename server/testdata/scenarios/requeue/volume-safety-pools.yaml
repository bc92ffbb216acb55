define:
- &ask50 {storageClassName: thin, resources: {requests: {storage: 50Gi}}}
- &tables {name: tables, persistentVolumeClaim: {claimName: tables}}
- &waiting {db: [VolumeSafety]}
- &promise
  PersistentVolumeClaim/earlier: {metadata: {annotations: {volume.kubernetes.io/selected-node: alder}}, spec: *ask50}
- &twoClaims
  PersistentVolumeClaim/wal: {spec: *ask50}
  Pod/db: {spec: {volumes: [*tables, {name: wal, persistentVolumeClaim: {claimName: wal}}]}}
- &volume {storageClassName: thin, capacity: {storage: 50Gi}, csi: {driver: thin.example.com, volumeHandle: thin-1}}

profile: {pluginConfig: [{name: VolumeSafety, args: {strictCapacity: true}}]}

cluster:
  Node/alder: {metadata: {labels: {rack: r1}}}
  CSIDriver/thin.example.com: {spec: {storageCapacity: true}}
  StorageClass/thin: {provisioner: thin.example.com, volumeBindingMode: WaitForFirstConsumer}
  CSIStorageCapacity/r1: &pool {storageClassName: thin, nodeTopology: {matchLabels: {rack: r1}}, capacity: 80Gi}
  CSIStorageCapacity/r2: {storageClassName: thin, nodeTopology: {matchLabels: {rack: r2}}, capacity: 500Gi}
  PersistentVolumeClaim/tables: {spec: *ask50}
  Pod/db: {spec: {volumes: [*tables]}}

cases:
- name: a promise ends with its claim bound
  cluster:
    <<: *promise
    PersistentVolume/made: {spec: {<<: *volume, claimRef: {namespace: default, name: earlier}}}
  parked: *waiting
  events:
  - update: PersistentVolumeClaim/earlier
    with: {metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: made}}
    wakes: [db]
    fits: [db]

- name: a promise ends with the provisioner giving up
  cluster: *promise
  parked: *waiting
  events:
  - update: PersistentVolumeClaim/earlier
    with: {metadata: {annotations: {volume.kubernetes.io/selected-node: null}}}
    wakes: [db]
    fits: [db]

- name: a claim is deleted, first of another class and then the promised one
  cluster: {<<: *promise, PersistentVolumeClaim/idle: {spec: {storageClassName: tape}}}
  parked: *waiting
  events:
  - {delete: PersistentVolumeClaim/idle, wakes: []}
  - {delete: PersistentVolumeClaim/earlier, wakes: [db], fits: [db]}

- name: a pool grows past its promises
  cluster: *promise
  parked: *waiting
  events:
  - {update: CSIStorageCapacity/r1, with: {capacity: 100Gi}, wakes: [db], fits: [db]}

- name: a pool grows, first of another class and then to hold both claims
  cluster: {<<: *twoClaims, CSIStorageCapacity/tape: {storageClassName: tape, nodeTopology: {}, capacity: 1Ti}}
  parked: *waiting
  events:
  - {update: CSIStorageCapacity/tape, with: {capacity: 2Ti}, wakes: []}
  - {update: CSIStorageCapacity/r1, with: {capacity: 100Gi}, wakes: [db], fits: [db]}

- name: a drained pool refills under an unchanged size limit
  cluster: {CSIStorageCapacity/r1: {capacity: "0", maximumVolumeSize: 64Gi}}
  parked: *waiting
  events:
  - {update: CSIStorageCapacity/r1, with: {capacity: 50Gi}, wakes: [db], fits: [db]}

- name: a second pool appears
  cluster: *twoClaims
  parked: *waiting
  events:
  - {add: CSIStorageCapacity/r1-more, with: *pool, wakes: [db], fits: [db]}

- name: a free volume appears for one of the claims
  cluster: *twoClaims
  parked: *waiting
  events:
  - {add: PersistentVolume/spare, with: {spec: *volume, status: {phase: Available}}, wakes: [db], fits: [db]}

- name: the driver stops tracking capacity
  cluster: *twoClaims
  parked: *waiting
  events:
  - {update: CSIDriver/thin.example.com, with: {spec: {storageCapacity: false}}, wakes: [db], fits: [db]}

- name: a node joins that reaches a larger pool
  cluster: *twoClaims
  parked: *waiting
  events:
  - {add: Node/birch, with: &inRack2 {metadata: {labels: {rack: r2}}}, wakes: [db], fits: [db]}

- name: the node is moved to a larger pool
  cluster: *twoClaims
  parked: *waiting
  events:
  - {update: Node/alder, with: *inRack2, wakes: [db], fits: [db]}
