define:
- &north {metadata: {labels: {topology.kubernetes.io/zone: north-1}}}
- &south {metadata: {labels: {topology.kubernetes.io/zone: south-1}}}
- &inNorth
  required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [north-1]}]}]}
- &inSouth
  required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [south-1]}]}]}
- &path {path: /srv/photos}
- &boundClaim {metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: photos}}
- &waiting {gallery: [VolumeBinding]}

cluster:
  Node/alder: *north
  # Unless a case says otherwise, the claim has no class and waits to be bound.
  PersistentVolumeClaim/photos: {}
  Pod/gallery: {spec: {volumes: [&photos {name: data, persistentVolumeClaim: {claimName: photos}}]}}

cases:
- name: a node joins where the volume is
  cluster: &volumeInSouth
    PersistentVolume/photos: {spec: {hostPath: *path, nodeAffinity: *inSouth}}
    PersistentVolumeClaim/photos: *boundClaim
  parked: *waiting
  events:
  - {add: Node/birch, with: *south, wakes: [gallery], fits: [gallery]}

- name: a node is relabelled to where the volume is
  cluster: *volumeInSouth
  parked: *waiting
  events:
  - {update: Node/alder, with: *south, wakes: [gallery], fits: [gallery]}

- name: the volume is made again within reach
  cluster: *volumeInSouth
  parked: *waiting
  events:
  - {delete: PersistentVolume/photos, wakes: []}
  - add: PersistentVolume/photos
    with: {spec: {hostPath: *path, nodeAffinity: *inNorth}}
    wakes: [gallery]
    fits: [gallery]

# The only change of a volume's node affinity that the API server allows.
- name: the volume's affinity moves from the beta zone label to the current one
  cluster:
    PersistentVolumeClaim/photos: *boundClaim
    PersistentVolume/photos:
      spec:
        hostPath: *path
        nodeAffinity:
          required:
            nodeSelectorTerms:
            - matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [north-1]}]
  parked: *waiting
  events:
  - {update: PersistentVolume/photos, with: {spec: {nodeAffinity: *inNorth}}, wakes: [gallery], fits: [gallery]}

- name: one of two unbound claims is made again, bound
  cluster: &twoClaims
    PersistentVolume/photos: {spec: {hostPath: *path}}
    PersistentVolumeClaim/films: {}
    Pod/cinema: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: films}}]}}
  parked: {gallery: [VolumeBinding], cinema: [VolumeBinding]}
  events:
  - {delete: PersistentVolumeClaim/photos, wakes: []}
  - {add: PersistentVolumeClaim/photos, with: *boundClaim, wakes: [gallery], fits: [gallery]}

- name: one of two unbound claims is bound
  cluster: *twoClaims
  parked: {gallery: [VolumeBinding], cinema: [VolumeBinding]}
  events:
  - {update: PersistentVolumeClaim/photos, with: *boundClaim, wakes: [gallery], fits: [gallery]}

- name: the claim's missing class appears
  cluster: {PersistentVolumeClaim/photos: &ofClass {spec: {storageClassName: block}}}
  parked: *waiting
  events:
  - add: StorageClass/block
    with: &patientClass {provisioner: block.example.com, volumeBindingMode: WaitForFirstConsumer}
    wakes: [gallery]
    fits: [gallery]

- name: the class is allowed into the node's zone
  cluster: &classInSouth
    PersistentVolumeClaim/photos: *ofClass
    StorageClass/block:
      <<: *patientClass
      allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [south-1]}]}]
  parked: *waiting
  events:
  - update: StorageClass/block
    with: {allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [north-1]}]}]}
    wakes: [gallery]
    fits: [gallery]

- name: the class is only relabelled
  cluster: *classInSouth
  parked: *waiting
  events:
  - {update: StorageClass/block, with: {metadata: {labels: {tier: gold}}}, wakes: []}

- name: a node's CSINode appears
  parked: *waiting
  events:
  - {add: CSINode/alder, wakes: [gallery]}

- name: a node's list of migrated plugins changes
  cluster: {PersistentVolumeClaim/photos: *ofClass, CSINode/alder: {}}
  parked: *waiting
  events:
  - update: CSINode/alder
    with: {metadata: {annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/cinder}}}
    wakes: [gallery]

- name: the driver of an inline volume stops tracking capacity
  cluster:
    CSIDriver/block.example.com: &tracking {spec: {storageCapacity: true}}
    Pod/gallery: &withInlineVolume {spec: {volumes: [*photos, {name: scratch, csi: {driver: block.example.com}}]}}
  parked: *waiting
  events:
  - {update: CSIDriver/block.example.com, with: &notTracking {spec: {storageCapacity: false}}, wakes: [gallery]}

- name: the driver of an inline volume starts tracking capacity
  cluster: {CSIDriver/block.example.com: *notTracking, Pod/gallery: *withInlineVolume}
  parked: *waiting
  events:
  - {update: CSIDriver/block.example.com, with: *tracking, wakes: []}

- name: a pool of the claim's class appears
  cluster:
    PersistentVolumeClaim/photos: *ofClass
    StorageClass/block: &eagerClass {provisioner: block.example.com, volumeBindingMode: Immediate}
  parked: *waiting
  events:
  - {add: CSIStorageCapacity/pool, with: &smallPool {storageClassName: block, capacity: 2Gi}, wakes: [gallery]}

- name: a pool of the claim's class grows
  cluster: {PersistentVolumeClaim/photos: *ofClass, StorageClass/block: *eagerClass, CSIStorageCapacity/pool: *smallPool}
  parked: *waiting
  events:
  - {update: CSIStorageCapacity/pool, with: {capacity: 3Gi}, wakes: [gallery]}

- name: a pool shrinks
  cluster: {StorageClass/block: *eagerClass, CSIStorageCapacity/pool: *smallPool}
  parked: *waiting
  events:
  - {update: CSIStorageCapacity/pool, with: {capacity: 1Gi}, wakes: []}

- name: a pool grows to hold the claim
  cluster: &poolTooSmall
    PersistentVolumeClaim/photos: *ofClass
    StorageClass/block: *patientClass
    CSIDriver/block.example.com: *tracking
    CSIStorageCapacity/pool: {<<: *smallPool, nodeTopology: {}}
  parked: *waiting
  events:
  - {update: CSIStorageCapacity/pool, with: {capacity: 10Gi}, wakes: [gallery], fits: [gallery]}

# kube-scheduler misses this one: it looks only at the drivers of inline volumes.
- name: the driver of the claim's class stops tracking capacity
  cluster: *poolTooSmall
  parked: *waiting
  events:
  - {update: CSIDriver/block.example.com, with: *notTracking, wakes: [gallery], fits: [gallery]}
