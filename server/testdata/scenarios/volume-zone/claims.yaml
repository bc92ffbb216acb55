# VolumeZone runs alone, since VolumeBinding would refuse most of these claims first.
only: [VolumeZone]

define:
- &usesData {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
- &refusal {rule: VolumeZone, code: CODE_UNRESOLVABLE}

cluster:
  Node/alder: {metadata: {labels: {topology.kubernetes.io/zone: north-1, owner: ops}}}
  StorageClass/patient: {provisioner: block.example.com, volumeBindingMode: WaitForFirstConsumer}
  StorageClass/plain: {provisioner: block.example.com}

cases:
- name: a volume's beta zone label matches a node's current one
  cluster:
    PersistentVolume/data:
      metadata: {labels: {failure-domain.beta.kubernetes.io/zone: north-1}}
      spec: {hostPath: {path: /srv/data}}
    PersistentVolumeClaim/data: {spec: {volumeName: data}}
  pod: *usesData
  answer: {feasible: [alder]}

- name: an unbound claim that waits for its consumer has no zone yet
  cluster: {PersistentVolumeClaim/data: {spec: {storageClassName: patient}}}
  pod: *usesData
  answer: {feasible: [alder]}

- name: an unbound claim without a class is refused
  cluster: {PersistentVolumeClaim/data: {}}
  pod: *usesData
  answer:
    rejected: {alder: {<<: *refusal, reasons: [PersistentVolumeClaim had no pv name and storageClass name]}}

- name: an unbound claim of a missing class is refused
  cluster: {PersistentVolumeClaim/data: {spec: {storageClassName: retired}}}
  pod: *usesData
  answer:
    rejected: {alder: {<<: *refusal, reasons: ['storageclass.storage.k8s.io "retired" not found']}}

# A class that names no binding mode is defaulted to Immediate.
- name: an unbound claim that should have bound at once is refused
  cluster: {PersistentVolumeClaim/data: {spec: {storageClassName: plain}}}
  pod: *usesData
  answer:
    rejected: {alder: {<<: *refusal, reasons: [PersistentVolume had no name]}}

- name: a claim whose volume is missing is refused
  cluster: {PersistentVolumeClaim/data: {spec: {volumeName: lost}}}
  pod: *usesData
  answer:
    rejected: {alder: {<<: *refusal, reasons: ['persistentvolume "lost" not found']}}

- name: a missing claim is refused
  pod: *usesData
  answer:
    rejected: {alder: {<<: *refusal, reasons: ['persistentvolumeclaim "data" not found']}}
