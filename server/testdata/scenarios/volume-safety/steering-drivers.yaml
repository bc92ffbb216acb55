# What a node's CSINode says about a driver is a hint: the driver may be about to register, or a disk to be detached.
define:
- &usesData {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
- &bound {annotations: {pv.kubernetes.io/bind-completed: "yes"}}
- &both {feasible: [alder, birch]}
- &none {spec: {drivers: []}}
- &noDriver
  feasible: [birch]
  rejected: {alder: {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) did not run the CSI driver of one of the pod's volumes]}}
- &unbound {metadata: {annotations: null}, spec: {volumeName: null, storageClassName: block}}
- &leftOnAlder
  spec: {attacher: ebs.csi.aws.com, nodeName: alder, source: {persistentVolumeName: legacy}}

cluster:
  Node/alder: {}
  Node/birch: {}
  CSINode/alder: {spec: {drivers: [{name: ebs.csi.aws.com, nodeID: alder, allocatable: {count: 1}}]}}
  CSINode/birch: {spec: {drivers: [{name: ebs.csi.aws.com, nodeID: birch, allocatable: {count: 1}}]}}
  StorageClass/block: {provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}
  PersistentVolume/disk: {spec: {csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}}}
  PersistentVolume/legacy: {spec: {awsElasticBlockStore: {volumeID: vol-2}}}
  PersistentVolumeClaim/data: {metadata: *bound, spec: {volumeName: disk}}

cases:
- name: a node without the driver of a bound volume is avoided
  cluster: {CSINode/alder: *none}
  pod: *usesData
  answer: *noDriver

- name: it is used if the other node is closed
  cluster: {CSINode/alder: *none, Node/birch: {spec: {unschedulable: true}}}
  pod: *usesData
  answer:
    feasible: [alder]
    rejected: {birch: {rule: NodeUnschedulable, code: CODE_UNRESOLVABLE, reasons: [node(s) were unschedulable]}}

- name: a driver that runs nowhere rules out no node
  cluster: {CSINode/alder: *none, CSINode/birch: *none}
  pod: *usesData
  answer: *both

- name: the driver that will provision the volume counts
  cluster: {CSINode/alder: *none, PersistentVolumeClaim/data: *unbound}
  pod: *usesData
  answer: *noDriver

- name: a free volume that needs no driver makes up for it
  cluster:
    CSINode/alder: *none
    PersistentVolumeClaim/data: *unbound
    PersistentVolume/share: {spec: {storageClassName: block, nfs: {server: files.example.com, path: /a}}, status: {phase: Available}}
  pod: *usesData
  answer: *both

- name: the attachment of a migrated volume takes the last slot
  cluster: {VolumeAttachment/legacy: *leftOnAlder}
  pod: *usesData
  answer:
    feasible: [birch]
    rejected: {alder: {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) had their attach limit filled by migrated in-tree volumes]}}

- name: the pod of that very volume needs no other slot
  cluster: {VolumeAttachment/legacy: *leftOnAlder, PersistentVolumeClaim/data: {spec: {volumeName: legacy}}}
  pod: *usesData
  answer: *both

- name: such attachments on every node rule out none
  cluster:
    VolumeAttachment/legacy: *leftOnAlder
    VolumeAttachment/again: {spec: {attacher: ebs.csi.aws.com, nodeName: birch, source: {persistentVolumeName: legacy}}}
  pod: *usesData
  answer: *both
