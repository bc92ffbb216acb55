define:
- &wantsClaim {spec: {resourceClaims: [{name: card, resourceClaimName: training}]}}
- &oneCard {spec: {devices: {requests: [{name: card, exactly: {deviceClassName: accelerator}}]}}}
- &noDevice {rule: DynamicResources, code: CODE_UNRESOLVABLE, reasons: [cannot allocate all claims]}
- &taken
  <<: *oneCard
  status:
    allocation:
      devices: {results: [{request: card, driver: cards.example.com, pool: alder, device: card-0}]}
      nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [alder]}]}]}
- &drained
  spec:
    deviceSelector: {pool: alder}
    taint: {key: example.com/maintenance, effect: NoSchedule}

cluster:
  Node/alder: {}
  Node/birch: {}
  DeviceClass/accelerator: {spec: {extendedResourceName: example.com/card}}
  ResourceSlice/alder:
    spec:
      driver: cards.example.com
      nodeName: alder
      pool: {name: alder, generation: 1, resourceSliceCount: 1}
      devices: [{name: card-0}]
  ResourceClaim/training: *oneCard

cases:
- name: a claim fits the node that has a free device
  pod: *wantsClaim
  answer:
    feasible: [alder]
    rejected: {birch: *noDevice}

- name: the only device belongs to another pod's claim
  cluster:
    ResourceClaim/serving: *taken
    Pod/server: {spec: {nodeName: alder, resourceClaims: [{name: card, resourceClaimName: serving}]}}
  pod: *wantsClaim
  answer:
    rejected: {alder: *noDevice, birch: *noDevice}

- name: a pod without claims does not care that the device is taken
  cluster: {ResourceClaim/serving: *taken}
  pod: {}
  answer:
    feasible: [alder, birch]

- name: a claim that no pod uses keeps its device
  cluster: {ResourceClaim/forgotten: *taken}
  pod: *wantsClaim
  answer:
    rejected: {alder: *noDevice, birch: *noDevice}

- name: a pod follows a claim that is already allocated
  cluster: {ResourceClaim/training: *taken}
  pod: *wantsClaim
  answer:
    feasible: [alder]
    rejected:
      birch: {rule: DynamicResources, code: CODE_UNRESOLVABLE, reasons: [resourceclaim not available on the node]}

- name: a rule taints the device
  cluster: {DeviceTaintRule/maintenance: *drained}
  pod: *wantsClaim
  answer:
    rejected: {alder: *noDevice, birch: *noDevice}

- name: an extended resource comes from a device plugin, or else from the class
  cluster:
    Node/cedar: {status: {allocatable: {example.com/card: "1"}}}
  pod:
    spec: {containers: [{name: app, image: app, resources: {limits: {example.com/card: "1"}}}]}
  answer:
    feasible: [alder, cedar]
    rejected: {birch: *noDevice}

- name: the pod wakes when the device is freed, and when its taint goes
  cluster:
    ResourceClaim/serving: *taken
    DeviceTaintRule/maintenance: *drained
    Pod/trainer: *wantsClaim
  parked: {trainer: [DynamicResources]}
  events:
  - {add: ResourceClaim/unrelated, with: *oneCard, wakes: []}
  - {delete: ResourceClaim/serving, wakes: [trainer]}
  - {delete: DeviceTaintRule/maintenance, wakes: [trainer], fits: [trainer]}
