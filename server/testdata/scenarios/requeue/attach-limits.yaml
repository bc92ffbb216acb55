define:
- &bound {annotations: {pv.kubernetes.io/bind-completed: "yes"}}
- &ordersClaim {metadata: *bound, spec: {volumeName: orders}}
- &auditor {spec: {nodeName: alder, volumes: [{name: data, persistentVolumeClaim: {claimName: audit}}]}}
- &waiting {shop: [NodeVolumeLimits]}

cluster:
  Node/alder: {}
  CSIDriver/block.example.com: {}
  CSINode/alder: {spec: {drivers: [{name: block.example.com, nodeID: alder, allocatable: {count: 1}}]}}
  PersistentVolume/audit: {spec: {csi: {driver: block.example.com, volumeHandle: lun-1}}}
  PersistentVolume/orders: {spec: {csi: {driver: block.example.com, volumeHandle: lun-2}}}
  PersistentVolumeClaim/audit: {metadata: *bound, spec: {volumeName: audit}}
  Pod/shop: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: orders}}]}}

cases:
- name: any CSINode appears
  cluster:
    CSINode/alder: {spec: {drivers: [{name: block.example.com, nodeID: alder, allocatable: {count: 0}}]}}
    PersistentVolumeClaim/orders: *ordersClaim
  parked: *waiting
  events:
  - {add: CSINode/birch, wakes: [shop]}

- name: the pod that held the last slot is deleted
  cluster: &full {Pod/auditor: *auditor, PersistentVolumeClaim/orders: *ordersClaim}
  parked: *waiting
  events:
  - {delete: Pod/auditor, wakes: [shop], fits: [shop]}

- name: the limit rises
  cluster: *full
  parked: *waiting
  events:
  - update: CSINode/alder
    with: {spec: {drivers: [{name: block.example.com, nodeID: alder, allocatable: {count: 2}}]}}
    wakes: [shop]
    fits: [shop]

- name: a claim that no running pod uses is deleted and made again
  cluster:
    <<: *full
    PersistentVolume/stock: {spec: {csi: {driver: block.example.com, volumeHandle: lun-3}}}
    PersistentVolumeClaim/stock: {metadata: *bound, spec: {volumeName: stock}}
    Pod/depot: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: stock}}]}}
  parked: {shop: [NodeVolumeLimits], depot: [NodeVolumeLimits]}
  events:
  - {delete: PersistentVolumeClaim/orders, wakes: []}
  - {add: PersistentVolumeClaim/orders, with: *ordersClaim, wakes: [shop]}

- name: a detachment concerns only the inline disks of its driver
  only: [NodeVolumeLimits]
  cluster:
    CSINode/alder:
      metadata: {annotations: {storage.alpha.kubernetes.io/migrated-plugins: "kubernetes.io/aws-ebs,kubernetes.io/gce-pd"}}
      spec:
        drivers:
        - {name: ebs.csi.aws.com, nodeID: alder, allocatable: {count: 1}}
        - {name: pd.csi.storage.gke.io, nodeID: alder, allocatable: {count: 0}}
    PersistentVolume/old: {spec: {csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0}}}
    VolumeAttachment/old: {spec: {attacher: ebs.csi.aws.com, nodeName: alder, source: {persistentVolumeName: old}}}
    Pod/shop: {spec: {volumes: [{name: data, awsElasticBlockStore: {volumeID: vol-1}}]}}
    Pod/depot: {spec: {volumes: [{name: data, gcePersistentDisk: {pdName: depot}}]}}
  parked: {shop: [NodeVolumeLimits], depot: [NodeVolumeLimits]}
  events:
  - {delete: VolumeAttachment/old, wakes: [shop], fits: [shop]}

# The form that v1.37.2 gives the case above: the claim is missing from the start.
- name: the pod's missing claim appears
  only: [NodeVolumeLimits]
  cluster: {Pod/auditor: *auditor}
  parked: *waiting
  events:
  - {add: PersistentVolumeClaim/orders, with: *ordersClaim, wakes: [shop]}

# kube-scheduler misses the wake-ups from here on.
- name: the claim of a running pod is deleted
  cluster: *full
  parked: *waiting
  events:
  - {delete: PersistentVolumeClaim/audit, wakes: [shop], fits: [shop]}

- name: a leftover attachment goes and the pod has only an ephemeral volume
  cluster:
    VolumeAttachment/leftover: {spec: {attacher: block.example.com, nodeName: alder, source: {persistentVolumeName: audit}}}
    PersistentVolumeClaim/shop-scratch:
      metadata: {<<: *bound, ownerReferences: [{apiVersion: v1, kind: Pod, name: shop, uid: shop, controller: true}]}
      spec: {volumeName: orders}
    Pod/shop:
      spec:
        volumes:
        - name: scratch
          ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}}
  parked: *waiting
  events:
  - {delete: VolumeAttachment/leftover, wakes: [shop], fits: [shop]}

- name: a required driver registers without a limit
  cluster:
    CSIDriver/block.example.com: {spec: {preventPodSchedulingIfMissing: true}}
    CSINode/alder: {spec: {drivers: []}}
    PersistentVolumeClaim/orders: *ordersClaim
  parked: *waiting
  events:
  - update: CSINode/alder
    with: {spec: {drivers: [{name: block.example.com, nodeID: alder}]}}
    wakes: [shop]
    fits: [shop]
