# A volume whose node affinity uses matchFields. kube-scheduler ignores those.
define:
- &stock {plugins: {multiPoint: {disabled: [{name: VolumeSafety}]}}}
- &isAlder {key: metadata.name, operator: In, values: [alder]}
- &isBirch {key: metadata.name, operator: In, values: [birch]}
- &notAlder {key: metadata.name, operator: NotIn, values: [alder]}
- &onAlder {required: {nodeSelectorTerms: [{matchFields: [*isAlder]}]}}
- &onBirch {required: {nodeSelectorTerms: [{matchFields: [*isBirch]}]}}
- &offAlder {required: {nodeSelectorTerms: [{matchFields: [*notAlder]}]}}
- &inRack1 {key: rack, operator: In, values: [r1]}
- &inRack2 {key: rack, operator: In, values: [r2]}
- &ssd {storageClassName: ssd, local: {path: /mnt/ssd}}
- &free {phase: Available}
- &boundClaim {metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: ssd}}
- &usesData {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
- &pinned {rule: VolumeSafety, code: CODE_UNRESOLVABLE, reasons: [node(s) didn't match the node name in a PersistentVolume's node affinity]}
- &everywhere {feasible: [alder, birch, cedar]}

cluster:
  Node/alder: {metadata: {labels: {rack: r1}}}
  # The field is the node's name, not its hostname label.
  Node/birch: {metadata: {labels: {rack: r1, kubernetes.io/hostname: alder}}}
  Node/cedar: {metadata: {labels: {rack: r2}}}
  StorageClass/ssd: {provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
  PersistentVolumeClaim/data: {spec: {storageClassName: ssd}}

cases:
- name: a bound volume keeps the pod on the named node
  cluster: &boundOnAlder
    PersistentVolume/ssd: {spec: {<<: *ssd, nodeAffinity: *onAlder}}
    PersistentVolumeClaim/data: *boundClaim
  pod: *usesData
  answer: &alderOnly {feasible: [alder], rejected: {birch: *pinned, cedar: *pinned}}

- name: without VolumeSafety a bound volume's name is ignored
  profile: *stock
  cluster: *boundOnAlder
  pod: *usesData
  answer: *everywhere

- name: disabling every plugin disables VolumeSafety too
  only: [VolumeBinding]
  cluster: *boundOnAlder
  pod: *usesData
  answer: *everywhere

- name: a bound volume keeps the pod off a node that it excludes
  cluster:
    PersistentVolume/ssd: {spec: {<<: *ssd, nodeAffinity: *offAlder}}
    PersistentVolumeClaim/data: *boundClaim
  pod: *usesData
  answer: &notOnAlder {feasible: [birch, cedar], rejected: {alder: *pinned}}

- name: labels and name in one term must both hold, and stock's refusal comes first
  cluster:
    PersistentVolume/ssd:
      spec: {<<: *ssd, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [*inRack1], matchFields: [*notAlder]}]}}}
    PersistentVolumeClaim/data: *boundClaim
  pod: *usesData
  answer:
    feasible: [birch]
    rejected:
      alder: *pinned
      cedar: {rule: VolumeBinding, code: CODE_UNRESOLVABLE, reasons: [node(s) didn't match PersistentVolume's node affinity]}

- name: either of two terms will do
  cluster:
    PersistentVolume/ssd:
      spec: {<<: *ssd, nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [*isBirch]}, {matchExpressions: [*inRack2]}]}}}
    PersistentVolumeClaim/data: *boundClaim
  pod: *usesData
  answer: *notOnAlder

- name: a free volume serves only the named node
  cluster: &freeOnAlder
    PersistentVolume/ssd: &freeVolume {spec: {<<: *ssd, nodeAffinity: *onAlder}, status: *free}
  pod: *usesData
  answer: *alderOnly

- name: without VolumeSafety a free volume's name is ignored
  profile: *stock
  cluster: *freeOnAlder
  pod: *usesData
  answer: *everywhere

- name: a free volume does not serve a node that it excludes
  cluster: {PersistentVolume/ssd: {spec: {<<: *ssd, nodeAffinity: *offAlder}, status: *free}}
  pod: *usesData
  answer: *notOnAlder

- name: a volume reserved for the claim serves only the named node
  cluster:
    PersistentVolume/ssd: {spec: {<<: *ssd, nodeAffinity: *onAlder, claimRef: {namespace: default, name: data}}, status: *free}
  pod: *usesData
  answer: *alderOnly

# The score shows which volume was chosen: the claim fills all of one and a quarter of the other.
- name: each node is matched with its own free volume, not the smallest
  cluster: &oneEach
    PersistentVolume/ssd: *freeVolume
    PersistentVolume/large: {spec: {<<: *ssd, nodeAffinity: *onBirch, capacity: {storage: 40Gi}}, status: *free}
  pod: *usesData
  answer: {feasible: [alder, birch], rejected: {cedar: *pinned}, scores: {VolumeBinding: {alder: 0, birch: 75}}}

- name: without VolumeSafety every node is matched with the smallest
  profile: *stock
  cluster: *oneEach
  pod: *usesData
  answer: {<<: *everywhere, scores: {VolumeBinding: {alder: 0, birch: 0, cedar: 0}}}

- name: a node out of the free volume's reach can have one provisioned
  cluster: {<<: *freeOnAlder, StorageClass/ssd: {provisioner: ssd.example.com}}
  pod: *usesData
  answer: *everywhere
