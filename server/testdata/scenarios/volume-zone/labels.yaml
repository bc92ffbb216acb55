define:
- &bound {annotations: {pv.kubernetes.io/bind-completed: "yes"}}
- &path {hostPath: {path: /srv/data}}
- &usesData {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
- &out {rule: VolumeZone, code: CODE_UNRESOLVABLE, reasons: [node(s) had no available volume zone]}

variants:
  current-labels: {zone: topology.kubernetes.io/zone, region: topology.kubernetes.io/region}
  beta-labels: {zone: failure-domain.beta.kubernetes.io/zone, region: failure-domain.beta.kubernetes.io/region}

cluster:
  Node/bare: {}
  Node/north-1: {metadata: {labels: {$zone: north-1, owner: ops}}}
  Node/north-2: {metadata: {labels: {$zone: north-2, owner: ops}}}
  Node/north-3: {metadata: {labels: {$zone: north-3}}}
  Node/north: {metadata: {labels: {$region: north, owner: ops}}}
  Node/south: {metadata: {labels: {$region: south, owner: ops}}}
  PersistentVolume/data: {spec: *path}
  PersistentVolumeClaim/data: {metadata: *bound, spec: {volumeName: data}}

cases:
- name: a pod without volumes goes anywhere
  cluster: {PersistentVolume/data: &zonal {metadata: {labels: {$zone: north-1}}}}
  pod: {}
  answer: &anywhere {feasible: [bare, north, north-1, north-2, north-3, south]}

- name: a volume without topology goes anywhere
  pod: *usesData
  answer: *anywhere

# A node with no topology label at all is taken to be in a cluster of one zone.
- name: a zonal volume needs its zone or a node without topology
  cluster: {PersistentVolume/data: *zonal}
  pod: *usesData
  answer:
    feasible: [bare, north-1]
    rejected: {north-2: *out, north-3: *out, north: *out, south: *out}

- name: a regional volume needs its region, whatever its other labels
  cluster: {PersistentVolume/data: {metadata: {labels: {$region: north, owner: finance}}}}
  pod: *usesData
  answer:
    feasible: [bare, north]
    rejected: {north-1: *out, north-2: *out, north-3: *out, south: *out}

- name: a volume in two zones takes either
  cluster: {PersistentVolume/data: {metadata: {labels: {$zone: north-3__north-1}}}}
  pod: *usesData
  answer:
    feasible: [bare, north-1, north-3]
    rejected: {north-2: *out, north: *out, south: *out}
