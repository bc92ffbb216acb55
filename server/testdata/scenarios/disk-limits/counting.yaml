# Which disks count against a node's limit.
variants:
  ebs: {rule: EBSLimits, key: aws-ebs, source: awsElasticBlockStore, id: volumeID, plugin: aws-ebs, overLimit: "*refused"}
  gce: {rule: GCEPDLimits, key: gce-pd, source: gcePersistentDisk, id: pdName, plugin: gce-pd, overLimit: "*refused"}
  azure: {rule: AzureDiskLimits, key: azure-disk, source: azureDisk, id: "diskURI: https://blobs.example.com/disk, diskName", plugin: azure-disk, overLimit: "*refused"}
  cinder: {rule: CinderLimits, key: cinder, source: cinder, id: volumeID, plugin: cinder, overLimit: "*refused"}
  # A rule is blind to the disks of another type, however many there are.
  gce-rule-with-ebs-disks: {rule: GCEPDLimits, key: gce-pd, source: awsElasticBlockStore, id: volumeID, plugin: aws-ebs, overLimit: "*fits"}
  azure-rule-with-ebs-disks: {rule: AzureDiskLimits, key: azure-disk, source: awsElasticBlockStore, id: volumeID, plugin: aws-ebs, overLimit: "*fits"}

only: [$rule]

define:
- &fits {feasible: [quay]}
- &refused {rejected: {quay: {rule: $rule, code: CODE_UNSCHEDULABLE, reasons: [node(s) exceed max volume count]}}}
- &limit1 {status: {allocatable: {attachable-volumes-$key: 1}}}
- &limit2 {status: {allocatable: {attachable-volumes-$key: 2}}}
- &limit3 {status: {allocatable: {attachable-volumes-$key: 3}}}
- &limit4 {status: {allocatable: {attachable-volumes-$key: 4}}}
# Volumes.
- &red {name: red, $source: {$id: red}}
- &green {name: green, $source: {$id: green}}
- &blue {name: blue, $source: {$id: blue}}
- &grey {name: grey, $source: {$id: grey}}
- &folder {name: folder, hostPath: {path: /srv}}
- &disk {name: disk, persistentVolumeClaim: {claimName: disk}}
- &share {name: share, persistentVolumeClaim: {claimName: share}}
- &gone {name: gone, persistentVolumeClaim: {claimName: gone}}
- &goneToo {name: gone-too, persistentVolumeClaim: {claimName: gone-too}}
- &orphan {name: orphan, persistentVolumeClaim: {claimName: orphan}}
- &unbound {name: unbound, persistentVolumeClaim: {claimName: unbound}}
# Running pods.
- &hasRed {spec: {nodeName: quay, volumes: [*red]}}
- &hasGreenBlue {spec: {nodeName: quay, volumes: [*green, *blue]}}
- &hasFolderGrey {spec: {nodeName: quay, volumes: [*folder, *grey]}}
- &hasFolder {spec: {nodeName: quay, volumes: [*folder]}}
- &hasNothing {spec: {nodeName: quay}}
- &hasDisk {spec: {nodeName: quay, volumes: [*disk]}}
- &hasGone {spec: {nodeName: quay, volumes: [*gone]}}
- &hasTwoGone {spec: {nodeName: quay, volumes: [*gone, *goneToo]}}
- &hasOrphan {spec: {nodeName: quay, volumes: [*orphan]}}
- &hasUnbound {spec: {nodeName: quay, volumes: [*unbound]}}

cluster:
  StorageClass/in-tree: {provisioner: kubernetes.io/$plugin}
  StorageClass/files: {provisioner: files.example.com}
  PersistentVolume/disk: {spec: {$source: {$id: black}}}
  PersistentVolume/share: {spec: {nfs: {server: files.example.com, path: /share}}}
  PersistentVolumeClaim/disk: {spec: {storageClassName: in-tree, volumeName: disk}}
  PersistentVolumeClaim/share: {spec: {storageClassName: in-tree, volumeName: share}}
  PersistentVolumeClaim/orphan: {spec: {storageClassName: in-tree, volumeName: lost}}
  PersistentVolumeClaim/orphan-too: {spec: {storageClassName: in-tree, volumeName: lost-too}}
  PersistentVolumeClaim/unbound: {spec: {storageClassName: in-tree}}
  PersistentVolumeClaim/unbound-too: {spec: {storageClassName: in-tree}}
  PersistentVolumeClaim/of-missing-class: {spec: {storageClassName: retired}}
  PersistentVolumeClaim/of-other-class: {spec: {storageClassName: files}}

cases:
- name: slots to spare
  cluster: {Node/quay: *limit4, Pod/a: *hasGreenBlue, Pod/b: *hasRed}
  pod: {spec: {volumes: [*red]}}
  answer: *fits
- name: a new disk and a slot to spare
  cluster: {Node/quay: *limit4, Pod/a: *hasGreenBlue}
  pod: {spec: {volumes: [*red]}}
  answer: *fits
- name: one disk for no slot
  cluster: {Node/quay: *limit2, Pod/a: *hasGreenBlue}
  pod: {spec: {volumes: [*red]}}
  answer: $overLimit
- name: two disks for one slot
  cluster: {Node/quay: *limit2, Pod/a: *hasRed}
  pod: {spec: {volumes: [*green, *blue]}}
  answer: $overLimit
- name: a pod without such a disk passes a node that is over its limit
  cluster: {Node/quay: *limit1, Pod/a: *hasGreenBlue}
  pod: {spec: {volumes: [*folder, *share]}}
  answer: *fits

- name: the pod's other volumes take no slot
  cluster: {Node/quay: *limit3, Pod/a: *hasGreenBlue}
  pod: {spec: {volumes: [*folder, *grey]}}
  answer: *fits
- name: other volumes of running pods take no slot
  cluster: {Node/quay: *limit3, Pod/a: *hasFolderGrey, Pod/b: *hasFolder, Pod/c: *hasNothing}
  pod: {spec: {volumes: [*green, *blue]}}
  answer: *fits
- name: a claimed disk finds a slot
  cluster: {Node/quay: *limit3, Pod/a: *hasFolderGrey, Pod/b: *hasFolder, Pod/c: *hasNothing}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits
- name: a claim bound to another kind of volume takes no slot
  cluster: {Node/quay: *limit3, Pod/a: *hasFolderGrey, Pod/b: *hasRed}
  pod: {spec: {volumes: [*share, *disk]}}
  answer: *fits
- name: a running pod's claimed disk takes a slot
  cluster: {Node/quay: *limit3, Pod/a: *hasRed, Pod/b: *hasDisk}
  pod: {spec: {volumes: [*green, *blue]}}
  answer: $overLimit

- name: disks already on a full node are free
  cluster: {Node/quay: *limit4, Pod/a: *hasRed, Pod/b: *hasGreenBlue, Pod/c: *hasDisk}
  pod: {spec: {volumes: [*green, *blue]}}
  answer: *fits
- name: a disk that two running pods share takes one slot
  cluster: {Node/quay: *limit3, Pod/a: *hasRed, Pod/b: *hasRed, Pod/c: *hasDisk}
  pod: {spec: {volumes: [*folder, *grey]}}
  answer: *fits
- name: one disk named inline and through a claim takes one slot
  cluster: {Node/quay: *limit1, Pod/a: *hasDisk}
  pod: {spec: {volumes: [{name: black, $source: {$id: black}}]}}
  answer: *fits

- name: a running pod's missing claim frees no slot of another
  cluster: {Node/quay: *limit1, Pod/a: *hasRed, Pod/b: *hasGone}
  pod: {spec: {volumes: [*disk]}}
  answer: $overLimit
- name: a running pod's missing claim leaves the last slot
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasGone}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits
- name: a running pod's missing claim leaves two slots
  cluster: {Node/quay: *limit3, Pod/a: *hasRed, Pod/b: *hasGone}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits
- name: two missing claims leave the last slot
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasTwoGone}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits
- name: two missing claims leave two slots
  cluster: {Node/quay: *limit3, Pod/a: *hasRed, Pod/b: *hasTwoGone}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits

- name: a claim whose volume is lost takes a slot
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasOrphan}
  pod: {spec: {volumes: [*disk]}}
  answer: $overLimit
- name: a claim whose volume is lost takes only one slot
  cluster: {Node/quay: *limit3, Pod/a: *hasRed, Pod/b: *hasOrphan}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits
- name: two pods share the slot of one lost volume
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasOrphan}
  pod: {spec: {volumes: [*orphan]}}
  answer: *fits
- name: two lost volumes take two slots
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasOrphan}
  pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: orphan-too}}]}}
  answer: $overLimit

- name: an unbound claim takes a slot
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasUnbound}
  pod: {spec: {volumes: [*disk]}}
  answer: $overLimit
- name: an unbound claim takes only one slot
  cluster: {Node/quay: *limit3, Pod/a: *hasRed, Pod/b: *hasUnbound}
  pod: {spec: {volumes: [*disk]}}
  answer: *fits
- name: two pods share the slot of one unbound claim
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasUnbound}
  pod: {spec: {volumes: [*unbound]}}
  answer: *fits
- name: two unbound claims take two slots
  cluster: {Node/quay: *limit2, Pod/a: *hasRed, Pod/b: *hasUnbound}
  pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: unbound-too}}]}}
  answer: $overLimit
- name: an unbound claim of a missing class takes no slot
  cluster: {Node/quay: *limit1, Pod/a: *hasRed}
  pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: of-missing-class}}]}}
  answer: *fits
- name: an unbound claim of another provisioner takes no slot
  cluster: {Node/quay: *limit1, Pod/a: *hasRed}
  pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: of-other-class}}]}}
  answer: *fits
