# Room in CSIStorageCapacity pools. kube-scheduler compares one claim at a time with one figure.
define:
- &stock {plugins: {multiPoint: {disabled: [{name: VolumeSafety}]}}}
- &class {provisioner: thin.example.com, volumeBindingMode: WaitForFirstConsumer}
- &atAlder {matchLabels: {kubernetes.io/hostname: alder}}
- &atBirch {matchLabels: {kubernetes.io/hostname: birch}}
- &ask30 {storageClassName: thin, resources: {requests: {storage: 30Gi}}}
- &ask40 {storageClassName: thin, resources: {requests: {storage: 40Gi}}}
- &ask50 {storageClassName: thin, resources: {requests: {storage: 50Gi}}}
- &forAlder {annotations: {volume.kubernetes.io/selected-node: alder}}
- &tables {name: tables, persistentVolumeClaim: {claimName: tables}}
- &wal {name: wal, persistentVolumeClaim: {claimName: wal}}
- &oneClaim {spec: {volumes: [*tables]}}
- &twoClaims {spec: {volumes: [*tables, *wal]}}
- &both {feasible: [alder, birch]}
- &together {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) did not have enough free storage for all of the pod's claims together]}
- &promised {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) had their free storage promised to other claims]}
- &drained {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) had a storage pool with less capacity than the claim]}
- &tooLarge {rule: VolumeBinding, code: CODE_UNRESOLVABLE, reasons: [node(s) did not have enough free storage]}
- &selectedElsewhere {rule: VolumeBinding, code: CODE_UNRESOLVABLE, reasons: [node(s) didn't find available persistent volumes to bind]}

profile: {pluginConfig: [{name: VolumeSafety, args: {strictCapacity: true}}]}

cluster:
  Node/alder: {}
  Node/birch: {}
  CSIDriver/thin.example.com: {spec: {storageCapacity: true}}
  StorageClass/thin: *class
  CSIStorageCapacity/alder: {storageClassName: thin, nodeTopology: *atAlder, capacity: 80Gi}
  CSIStorageCapacity/birch: {storageClassName: thin, nodeTopology: *atBirch, capacity: 100Gi}
  PersistentVolumeClaim/tables: {spec: *ask50}
  PersistentVolumeClaim/wal: {spec: *ask50}

cases:
# Several claims of one pod.
- name: two claims that each fit must also fit together
  pod: *twoClaims
  answer: &notTogether {feasible: [birch], rejected: {alder: *together}}

- name: without VolumeSafety each claim is judged alone
  profile: *stock
  pod: *twoClaims
  answer: *both

- name: a claim mounted twice counts once
  pod: {spec: {volumes: [*tables, {name: again, persistentVolumeClaim: {claimName: tables}}]}}
  answer: *both

- name: two pools can take a claim each
  cluster: {CSIStorageCapacity/alder-2: {storageClassName: thin, nodeTopology: *atAlder, capacity: 50Gi}}
  pod: *twoClaims
  answer: *both

- name: a claim cannot be split between pools
  cluster: {CSIStorageCapacity/alder-2: {storageClassName: thin, nodeTopology: *atAlder, capacity: 45Gi}}
  pod: *twoClaims
  answer: *notTogether

# Only 50+30 and 40+30 works on alder; putting the largest claim in the tightest pool does not.
- name: four claims fill two pools exactly
  cluster:
    CSIStorageCapacity/alder-2: {storageClassName: thin, nodeTopology: *atAlder, capacity: 70Gi}
    PersistentVolumeClaim/wal: {spec: *ask40}
    PersistentVolumeClaim/index: {spec: *ask30}
    PersistentVolumeClaim/temp: {spec: *ask30}
  pod:
    spec:
      volumes:
      - *tables
      - *wal
      - {name: index, persistentVolumeClaim: {claimName: index}}
      - {name: temp, persistentVolumeClaim: {claimName: temp}}
  answer: {feasible: [alder], rejected: {birch: *together}}

- name: claims of two classes draw on their own pools
  cluster:
    StorageClass/fast: *class
    CSIStorageCapacity/fast: {storageClassName: fast, nodeTopology: {}, capacity: 50Gi}
    PersistentVolumeClaim/wal: {spec: {storageClassName: fast}}
  pod: *twoClaims
  answer: *both

- name: a claim that takes a free volume needs no room in the pool
  cluster:
    PersistentVolume/spare:
      spec: {storageClassName: thin, capacity: {storage: 50Gi}, csi: {driver: thin.example.com, volumeHandle: spare}}
      status: {phase: Available}
  pod: *twoClaims
  answer: *both

- name: the pools of a driver that does not track capacity are not read
  cluster: {CSIDriver/thin.example.com: {spec: {storageCapacity: false}}}
  pod: *twoClaims
  answer: *both

# Claims of other pods that the published figure does not show yet.
- name: a claim being provisioned has taken its room
  cluster: &underWay {PersistentVolumeClaim/earlier: {metadata: *forAlder, spec: *ask40}}
  pod: *oneClaim
  answer: &alderPromised {feasible: [birch], rejected: {alder: *promised}}

- name: without VolumeSafety a claim being provisioned is not seen
  profile: *stock
  cluster: *underWay
  pod: *oneClaim
  answer: *both

- name: what a promise leaves can be used to the last byte
  cluster: {PersistentVolumeClaim/earlier: {metadata: *forAlder, spec: *ask30}}
  pod: *oneClaim
  answer: *both

- name: the claim of an assumed pod has taken its room
  cluster: {Pod/earlier: {spec: {nodeSelector: {kubernetes.io/hostname: alder}, volumes: [*wal]}}}
  assumed: [earlier]
  pod: *oneClaim
  answer: *alderPromised

- name: a claim that is both assumed and being provisioned counts once
  cluster:
    PersistentVolumeClaim/wal: {metadata: *forAlder, spec: *ask30}
    Pod/earlier: {spec: {volumes: [*wal]}}
  assumed: [earlier]
  pod: *oneClaim
  answer: *both

- name: a promise in another namespace counts
  cluster: {Namespace/staging: {}, PersistentVolumeClaim/staging/tables: {metadata: *forAlder, spec: *ask40}}
  pod: *oneClaim
  answer: *alderPromised

- name: a promise counts on every node that shares the pool
  cluster:
    <<: *underWay
    CSIStorageCapacity/alder: {nodeTopology: {matchLabels: null}}
    CSIStorageCapacity/birch: {capacity: "0"}
  pod: *oneClaim
  answer: {rejected: {alder: *promised, birch: *promised}}

- name: a promise takes room from only one of a node's pools
  cluster: {<<: *underWay, CSIStorageCapacity/alder-2: {storageClassName: thin, nodeTopology: *atAlder, capacity: 80Gi}}
  pod: *oneClaim
  answer: *both

- name: a bound claim is in the published figure already
  cluster:
    PersistentVolume/earlier: {spec: {capacity: {storage: 40Gi}, csi: {driver: thin.example.com, volumeHandle: earlier}}}
    PersistentVolumeClaim/earlier:
      metadata: {annotations: {volume.kubernetes.io/selected-node: alder, pv.kubernetes.io/bind-completed: "yes"}}
      spec: {<<: *ask40, volumeName: earlier}
  pod: *oneClaim
  answer: *both

- name: the pod's own promised claim counts once
  cluster: {PersistentVolumeClaim/tables: {metadata: *forAlder}}
  pod: *oneClaim
  answer: {feasible: [alder], rejected: {birch: *selectedElsewhere}}

- name: the pod's own promised claim still counts beside its other claim
  cluster: {PersistentVolumeClaim/tables: {metadata: *forAlder}}
  pod: *twoClaims
  answer: {rejected: {alder: *together, birch: *selectedElsewhere}}

# Pools that state maximumVolumeSize.
- name: a size limit does not make room in a drained pool
  cluster: &sizeLimits
    CSIStorageCapacity/alder: {capacity: "0", maximumVolumeSize: 64Gi}
    CSIStorageCapacity/birch: {maximumVolumeSize: 64Gi}
  pod: *oneClaim
  answer: &alderDrained {feasible: [birch], rejected: {alder: *drained}}

- name: without VolumeSafety the size limit hides the capacity
  profile: *stock
  cluster: *sizeLimits
  pod: *oneClaim
  answer: *both

- name: room does not lift the size limit
  cluster: {CSIStorageCapacity/alder: {maximumVolumeSize: 20Gi}}
  pod: *oneClaim
  answer: {feasible: [birch], rejected: {alder: *tooLarge}}

- name: room and size limit must hold in the same pool
  cluster:
    CSIStorageCapacity/alder: {maximumVolumeSize: 20Gi}
    CSIStorageCapacity/alder-2: {storageClassName: thin, nodeTopology: *atAlder, capacity: 5Gi, maximumVolumeSize: 64Gi}
  pod: *oneClaim
  answer: *alderDrained

- name: the size limit is for each claim and not their sum
  cluster: {CSIStorageCapacity/birch: {maximumVolumeSize: 50Gi}}
  pod: *twoClaims
  answer: *notTogether

# kube-scheduler's scoring crashes on each of the rest.
- name: a pool with only a size limit is scored
  cluster: &noFigure
    CSIStorageCapacity/alder: {capacity: null, maximumVolumeSize: 100Gi}
    CSIStorageCapacity/birch: {capacity: null, maximumVolumeSize: 200Gi}
  pod: *oneClaim
  answer: &halfAndQuarter {<<: *both, scores: {VolumeBinding: {alder: 50, birch: 75}}}

- name: without VolumeSafety a pool with only a size limit is scored too
  profile: *stock
  cluster: *noFigure
  pod: *oneClaim
  answer: *halfAndQuarter

- name: a pool with only a size limit takes any number of claims
  cluster: {<<: *underWay, CSIStorageCapacity/alder: {capacity: null, maximumVolumeSize: 50Gi}}
  pod: *twoClaims
  answer: *both

- name: a claim whose class is in the beta annotation is scored
  cluster: &betaClass
    CSIStorageCapacity/alder: {capacity: 100Gi}
    CSIStorageCapacity/birch: {capacity: 200Gi}
    PersistentVolumeClaim/tables:
      metadata: {annotations: {volume.beta.kubernetes.io/storage-class: thin}}
      spec: {storageClassName: null}
  pod: *oneClaim
  answer: *halfAndQuarter

- name: without VolumeSafety a class in the beta annotation is scored too
  profile: *stock
  cluster: *betaClass
  pod: *oneClaim
  answer: *halfAndQuarter
