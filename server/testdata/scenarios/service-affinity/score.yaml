# For each label a node earns the share of the service's pods that are not behind its value.
profile:
  plugins: &enabled {multiPoint: {enabled: [{name: ServiceAffinity}]}}
  pluginConfig: &byHall [{name: ServiceAffinity, args: {antiAffinityLabelsPreference: [hall]}}]

define:
- &cart {labels: {app: cart}}
- &onEast1 {metadata: *cart, spec: {nodeName: east-1}}
- &onEast2 {metadata: *cart, spec: {nodeName: east-2}}
- &onWest {metadata: *cart, spec: {nodeName: west}}
- &threePods {Pod/a: *onEast1, Pod/b: *onEast2, Pod/c: *onWest}
- &all [east-1, east-2, unlabelled, west]
- &even {feasible: *all, scores: {ServiceAffinity: {east-1: 100, east-2: 100, west: 100, unlabelled: 0}}}
- &westOnly {feasible: *all, scores: {ServiceAffinity: {east-1: 0, east-2: 0, west: 100, unlabelled: 0}}}

cluster:
  Node/east-1: {metadata: {labels: {hall: east, rack: e1}}}
  Node/east-2: {metadata: {labels: {hall: east, rack: e2}}}
  Node/west: {metadata: {labels: {hall: west}}}
  Node/unlabelled: {}
  Service/cart: {spec: {selector: {app: cart}}}

cases:
- name: with no pods yet every labelled node earns full marks
  pod: {metadata: *cart}
  answer: *even

- name: a pod of no service has no pods to avoid
  cluster: *threePods
  pod: {metadata: {labels: {app: search}}}
  answer: *even

- name: the emptier hall earns more
  cluster: *threePods
  pod: {metadata: *cart}
  answer: {feasible: *all, scores: {ServiceAffinity: {east-1: 33, east-2: 33, west: 66, unlabelled: 0}}}

- name: the profile's weight multiplies the score
  profile: {plugins: {multiPoint: {enabled: [{name: ServiceAffinity, weight: 3}]}}, pluginConfig: *byHall}
  cluster: *threePods
  pod: {metadata: *cart}
  answer: {feasible: *all, scores: {ServiceAffinity: {east-1: 99, east-2: 99, west: 198, unlabelled: 0}}}

- name: a pod on a node without the label counts towards the whole
  cluster: {Pod/a: *onEast1, Pod/b: {metadata: *cart, spec: {nodeName: unlabelled}}}
  pod: {metadata: *cart}
  answer: {feasible: *all, scores: {ServiceAffinity: {east-1: 50, east-2: 50, west: 100, unlabelled: 0}}}

# east-1 earns (25 + 50) / 2, east-2 (25 + 75) / 2 and west (75 + 0) / 2.
- name: two labels give the mean, truncated
  profile: &byHallAndRack
    plugins: *enabled
    pluginConfig: [{name: ServiceAffinity, args: {antiAffinityLabelsPreference: [hall, rack]}}]
  cluster: {<<: *threePods, Pod/d: *onEast1}
  pod: {metadata: *cart}
  answer: {feasible: *all, scores: {ServiceAffinity: {east-1: 37, east-2: 50, west: 37, unlabelled: 0}}}

# The east nodes earn (33.3 + 66.7) / 2. Truncating each label first would give 49.
- name: only the mean is truncated
  profile: *byHallAndRack
  cluster: *threePods
  pod: {metadata: *cart}
  answer: {feasible: *all, scores: {ServiceAffinity: {east-1: 50, east-2: 50, west: 33, unlabelled: 0}}}

- name: terminating pods and other namespaces do not count
  cluster:
    Namespace/staging: {}
    Pod/a: *onEast1
    Pod/staging/b: *onWest
    Pod/c: {metadata: {<<: *cart, deletionTimestamp: "2026-03-01T12:00:00Z"}, spec: {nodeName: west}}
  pod: {metadata: *cart}
  answer: *westOnly

- name: pods on nodes that are not feasible do not count
  cluster: {<<: *threePods, Node/east-2: {spec: {unschedulable: true}}}
  pod: {metadata: *cart}
  answer:
    feasible: [east-1, unlabelled, west]
    rejected: {east-2: {rule: NodeUnschedulable, code: CODE_UNRESOLVABLE, reasons: [node(s) were unschedulable]}}
    scores: {ServiceAffinity: {east-1: 50, west: 50, unlabelled: 0}}

- name: of two services the first by name counts
  cluster:
    Service/all-canaries: {spec: {selector: {track: canary}}}
    Pod/a: {metadata: {labels: {app: search, track: canary}}, spec: {nodeName: east-1}}
    Pod/b: *onWest
  pod: {metadata: {labels: {app: cart, track: canary}}}
  answer: *westOnly
