define:
- &cpu8 [{name: main, image: pause, resources: {requests: {cpu: 8}}}]
- &cpu12 [{name: main, image: pause, resources: {requests: {cpu: 12}}}]
- &cpu16 [{name: main, image: pause, resources: {requests: {cpu: 16}}}]
- &has12 {status: {allocatable: {cpu: 12}}}

cluster:
  Node/alder: {}

cases:
- name: the pod itself shrinks
  cluster: {Pod/encoder: {spec: {containers: *cpu12}}}
  parked: {encoder: [NodeResourcesFit]}
  events:
  - {update: Pod/encoder, with: {spec: {containers: *cpu8}}, wakes: [encoder], fits: [encoder]}

- name: the pod that filled the node is deleted
  cluster:
    Pod/hog: {spec: {nodeName: alder, containers: *cpu8}}
    Pod/encoder: {spec: {containers: *cpu8}}
  parked: {encoder: [NodeResourcesFit]}
  events:
  - {delete: Pod/hog, wakes: [encoder], fits: [encoder]}

- name: a node joins that is large enough for one of two pods
  cluster: &twoSizes
    Pod/encoder: {spec: {containers: *cpu12}}
    Pod/solver: {spec: {containers: *cpu16}}
  parked: {encoder: [NodeResourcesFit], solver: [NodeResourcesFit]}
  events:
  - {add: Node/birch, with: *has12, wakes: [encoder], fits: [encoder]}

- name: a node grows enough for one of two pods
  cluster: *twoSizes
  parked: {encoder: [NodeResourcesFit], solver: [NodeResourcesFit]}
  events:
  - {update: Node/alder, with: *has12, wakes: [encoder], fits: [encoder]}

# From here on alder has room but is in the wrong pool, and birch is in the right one but has none.
- name: a node gains a resource that the pod does not request
  cluster: &roomInTheWrongPool
    Node/birch: {metadata: {labels: {pool: media}}, status: {allocatable: {cpu: 4}}}
    Pod/encoder: {spec: {containers: *cpu8, nodeSelector: {pool: media}}}
  parked: {encoder: [NodeAffinity, NodeResourcesFit]}
  events:
  - {update: Node/alder, with: {status: {allocatable: {memory: 64Gi}}}, wakes: []}

- name: a requested resource grows even on a node that another rule refuses
  cluster: *roomInTheWrongPool
  parked: {encoder: [NodeAffinity, NodeResourcesFit]}
  events:
  - {update: Node/alder, with: *has12, wakes: [encoder]}

- name: the pod limit rises even on a node that another rule refuses
  cluster:
    Node/birch: {metadata: {labels: {pool: media}}, status: {allocatable: {pods: 1}}}
    Pod/resident: {spec: {nodeName: birch}}
    Pod/encoder: {spec: {nodeSelector: {pool: media}}}
  parked: {encoder: [NodeAffinity, NodeResourcesFit]}
  events:
  - {update: Node/alder, with: {status: {allocatable: {pods: 250}}}, wakes: [encoder]}
