# A second pod wants a volume that a pod on alder is using.
define:
- &volumes [{name: data, persistentVolumeClaim: {claimName: data}}]
- &mountsData {name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}
- &usesData {spec: {containers: [*mountsData], volumes: *volumes}}
- &both {feasible: [alder, birch]}
- &held {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) could not attach a volume that is in use on another node]}
- &alderOnly {feasible: [alder], rejected: {birch: *held}}

cluster:
  Node/alder: {}
  Node/birch: {}
  CSIDriver/san.example.com: {spec: {attachRequired: true}}
  PersistentVolume/lun: {spec: {csi: {driver: san.example.com, volumeHandle: lun-7}}}
  PersistentVolumeClaim/data: {metadata: &bound {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: lun}}
  Pod/holder: {spec: {nodeName: alder, volumes: *volumes}}

cases:
- name: a single-node disk in use pins the pod to its node
  pod: *usesData
  answer: *alderOnly

- name: a disk that no container mounts does not hold the pod up
  pod: {spec: {volumes: *volumes}}
  answer: *both

- name: a mount in an init container counts
  pod: {spec: {initContainers: [{name: restore, image: app, volumeMounts: [{name: data, mountPath: /data}]}], volumes: *volumes}}
  answer: *alderOnly

- name: a raw block device counts
  cluster: {PersistentVolume/lun: &block {spec: {volumeMode: Block}}, PersistentVolumeClaim/data: *block}
  pod: {spec: {containers: [{name: app, image: app, volumeDevices: [{name: data, devicePath: /dev/data}]}], volumes: *volumes}}
  answer: *alderOnly

- name: the pod stays pending if the disk's node is closed to it
  cluster: {Node/alder: {spec: {unschedulable: true}}}
  pod: *usesData
  answer:
    rejected:
      alder: {rule: NodeUnschedulable, code: CODE_UNRESOLVABLE, reasons: [node(s) were unschedulable]}
      birch: *held

- name: without VolumeSafety the attachment is not seen
  profile: {plugins: {multiPoint: {disabled: [{name: VolumeSafety}]}}}
  pod: *usesData
  answer: *both

- name: a driver without a CSIDriver object attaches
  cluster: {PersistentVolume/lun: {spec: {csi: {driver: unlisted.example.com}}}}
  pod: *usesData
  answer: *alderOnly

- name: an in-tree cloud disk attaches
  cluster: {PersistentVolume/lun: {spec: {csi: null, awsElasticBlockStore: {volumeID: vol-7}}}}
  pod: *usesData
  answer: *alderOnly

- name: an iSCSI disk attaches
  cluster:
    PersistentVolume/lun: {spec: {csi: null, iscsi: {targetPortal: "san.example.com:3260", iqn: "iqn.2026-03.com.example:san", lun: 7}}}
  pod: *usesData
  answer: *alderOnly

- name: an assumed pod holds the disk
  cluster: {Pod/holder: {spec: {nodeName: null, nodeSelector: {kubernetes.io/hostname: alder}}}}
  assumed: [holder]
  pod: *usesData
  answer: *alderOnly

- name: two disks in use on two nodes leave none
  cluster:
    PersistentVolume/lun-8: {spec: {csi: {driver: san.example.com, volumeHandle: lun-8}}}
    PersistentVolumeClaim/logs: {metadata: *bound, spec: {volumeName: lun-8}}
    Pod/shipper: {spec: {nodeName: birch, volumes: [&logs {name: logs, persistentVolumeClaim: {claimName: logs}}]}}
  pod:
    spec:
      containers: [*mountsData, {name: ship, image: app, volumeMounts: [{name: logs, mountPath: /logs}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, *logs]
  answer: {rejected: {alder: *held, birch: *held}}

- name: a pending pod holds nothing
  cluster: {Pod/holder: {spec: {nodeName: null}}}
  pod: *usesData
  answer: *both

- name: a terminating holder pins nobody
  cluster: {Pod/holder: &terminating {metadata: {deletionTimestamp: "2026-03-01T12:00:00Z"}}}
  pod: *usesData
  answer: *both

- name: a second holder still pins while the first terminates
  cluster: {Pod/holder: *terminating, Pod/backup: {spec: {nodeName: alder, volumes: *volumes}}}
  pod: *usesData
  answer: *alderOnly

- name: a finished holder pins nobody
  cluster: {Pod/holder: {status: {phase: Succeeded}}}
  pod: *usesData
  answer: *both

- name: a claim of the same name in another namespace is another claim
  cluster: {Namespace/staging: {}, Pod/staging/holder: {spec: {nodeName: birch, volumes: *volumes}}}
  pod: *usesData
  answer: *alderOnly

- name: a driver that needs no attaching pins nobody
  cluster: {CSIDriver/san.example.com: {spec: {attachRequired: false}}}
  pod: *usesData
  answer: *both

- name: an NFS share pins nobody
  cluster: {PersistentVolume/lun: {spec: {csi: null, nfs: {server: files.example.com, path: /share}}}}
  pod: *usesData
  answer: *both

- name: a host directory pins nobody
  cluster: {PersistentVolume/lun: {spec: {csi: null, hostPath: {path: /srv/data}}}}
  pod: *usesData
  answer: *both

- name: a disk that many nodes may write pins nobody
  cluster:
    PersistentVolume/lun: &manyWriters {spec: {accessModes: [ReadWriteMany]}}
    PersistentVolumeClaim/data: *manyWriters
  pod: *usesData
  answer: *both

- name: a disk that many nodes may read pins nobody
  cluster:
    PersistentVolume/lun: &manyReaders {spec: {accessModes: [ReadOnlyMany]}}
    PersistentVolumeClaim/data: *manyReaders
  pod: *usesData
  answer: *both

# The attach controller reads the volume's modes, not the claim's.
- name: a many-node disk behind a single-node claim pins nobody
  cluster: {PersistentVolume/lun: {spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}}}
  pod: *usesData
  answer: *both
