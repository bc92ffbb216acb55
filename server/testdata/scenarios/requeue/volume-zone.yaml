define:
- &bound {annotations: {pv.kubernetes.io/bind-completed: "yes"}}
- &ledgerClaim {metadata: *bound, spec: {volumeName: ledger}}
- &here {labels: {topology.kubernetes.io/zone: north-1}}
- &elsewhere {labels: {topology.kubernetes.io/zone: south-1}}
- &directory {hostPath: {path: /srv/data}}
- &indexer {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: never-made}}]}}

cluster:
  Node/alder: {metadata: *here}
  PersistentVolume/archive: {metadata: *here, spec: *directory}
  PersistentVolumeClaim/archive: {metadata: *bound, spec: {volumeName: archive}}
  Pod/archivist: {spec: {nodeName: alder, volumes: [{name: data, persistentVolumeClaim: {claimName: archive}}]}}
  Pod/clerk: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: ledger}}]}}

cases:
- name: the claim's missing volume appears
  cluster: {PersistentVolumeClaim/ledger: *ledgerClaim}
  parked: {clerk: [VolumeZone]}
  events:
  - {add: PersistentVolume/ledger, with: {metadata: *here, spec: *directory}, wakes: [clerk], fits: [clerk]}

- name: any class that waits for a consumer appears
  cluster: {PersistentVolumeClaim/ledger: *ledgerClaim}
  parked: {clerk: [VolumeZone]}
  events:
  - add: StorageClass/patient
    with: {provisioner: block.example.com, volumeBindingMode: WaitForFirstConsumer}
    wakes: [clerk]

- name: the volume is relabelled into the node's zone
  cluster: &farVolume
    PersistentVolume/ledger: &far {metadata: *elsewhere, spec: *directory}
    PersistentVolumeClaim/ledger: *ledgerClaim
  parked: {clerk: [VolumeZone]}
  events:
  - {update: PersistentVolume/ledger, with: {metadata: *here}, wakes: [clerk], fits: [clerk]}

- name: the volume gains a label that is no topology
  cluster: *farVolume
  parked: {clerk: [VolumeZone]}
  events:
  - {update: PersistentVolume/ledger, with: {metadata: {labels: {backup: nightly}}}, wakes: []}

# In the default profile other rules notice a missing or unbound claim first, so
# each of these runs twice.
- name: one of two missing claims appears
  only: [VolumeZone]
  cluster: &missingClaims {PersistentVolume/ledger: *far, Pod/indexer: *indexer}
  parked: {clerk: [VolumeZone], indexer: [VolumeZone]}
  events: &claimAppears
  - {add: PersistentVolumeClaim/ledger, with: *ledgerClaim, wakes: [clerk]}

- name: one of two missing claims appears, with every rule on
  cluster: *missingClaims
  parked: {clerk: [VolumeRestrictions], indexer: [VolumeRestrictions]}
  events: *claimAppears

- name: the claim is given a volume
  only: [VolumeZone]
  cluster: &unboundClaim
    PersistentVolume/ledger: *far
    PersistentVolumeClaim/ledger: {metadata: *bound}
    Pod/indexer: *indexer
  parked: {clerk: [VolumeZone], indexer: [VolumeZone]}
  events: &claimBinds
  - {update: PersistentVolumeClaim/ledger, with: {spec: {volumeName: ledger}}, wakes: [clerk]}

- name: the claim is given a volume, with every rule on
  cluster: *unboundClaim
  parked: {clerk: [VolumeBinding], indexer: [VolumeRestrictions]}
  events: *claimBinds
