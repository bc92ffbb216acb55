# Where a node has moved a disk type to its CSI driver, NodeVolumeLimits counts instead.
variants:
  ebs: {rule: EBSLimits, type: aws-ebs, driver: ebs.csi.aws.com}
  gce: {rule: GCEPDLimits, type: gce-pd, driver: pd.csi.storage.gke.io}
  azure: {rule: AzureDiskLimits, type: azure-disk, driver: disk.csi.azure.com}
  cinder: {rule: CinderLimits, type: cinder, driver: cinder.csi.openstack.org}

define:
- &noInTreeSlot {status: {allocatable: {attachable-volumes-$type: 0}}}
- &migrated {annotations: {storage.alpha.kubernetes.io/migrated-plugins: "kubernetes.io/portworx-volume,kubernetes.io/$type"}}
- &usesData {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
- &full {code: CODE_UNSCHEDULABLE, reasons: [node(s) exceed max volume count]}

cluster:
  Node/in-tree: *noInTreeSlot
  Node/other-type-migrated: *noInTreeSlot
  Node/migrated: *noInTreeSlot
  Node/migrated-and-full: *noInTreeSlot
  CSINode/other-type-migrated:
    metadata: {annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/portworx-volume}}
  CSINode/migrated: {metadata: *migrated, spec: {drivers: [{name: $driver, nodeID: a, allocatable: {count: 1}}]}}
  CSINode/migrated-and-full: {metadata: *migrated, spec: {drivers: [{name: $driver, nodeID: b, allocatable: {count: 0}}]}}
  StorageClass/in-tree: {provisioner: kubernetes.io/$type, volumeBindingMode: WaitForFirstConsumer}
  PersistentVolumeClaim/data: {spec: {storageClassName: in-tree}}

cases:
- name: each node is held to the limit that applies there
  profile: {plugins: {multiPoint: {enabled: [{name: $rule}]}}}
  pod: *usesData
  answer:
    feasible: [migrated]
    rejected:
      in-tree: {<<: *full, rule: $rule}
      other-type-migrated: {<<: *full, rule: $rule}
      migrated-and-full: {<<: *full, rule: NodeVolumeLimits}

- name: the in-tree rule is off unless a profile enables it
  pod: *usesData
  answer:
    feasible: [in-tree, migrated, other-type-migrated]
    rejected: {migrated-and-full: {<<: *full, rule: NodeVolumeLimits}}
