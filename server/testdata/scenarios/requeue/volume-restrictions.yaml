define:
- &exclusiveClaim
  metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}
  spec: {volumeName: journal, accessModes: [ReadWriteOncePod]}

cluster:
  Node/alder: {}
  PersistentVolume/journal: {spec: {hostPath: {path: /srv/journal}}}
  Pod/writer: {spec: {volumes: &journal [{name: data, persistentVolumeClaim: {claimName: journal}}]}}
  Pod/indexer: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: never-made}}]}}

cases:
- name: one of two missing claims appears
  parked: {writer: [VolumeRestrictions], indexer: [VolumeRestrictions]}
  events:
  - {add: PersistentVolumeClaim/journal, with: *exclusiveClaim, wakes: [writer], fits: [writer]}

- name: the holder of a one-pod claim is deleted
  cluster:
    PersistentVolumeClaim/journal: *exclusiveClaim
    Pod/old-writer: {spec: {nodeName: alder, volumes: *journal}}
  parked: {writer: [VolumeRestrictions], indexer: [VolumeRestrictions]}
  events:
  - {delete: Pod/old-writer, wakes: [writer], fits: [writer]}
