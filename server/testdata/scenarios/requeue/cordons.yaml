cluster:
  Node/alder: &cordoned {spec: {unschedulable: true}}
  Pod/web: {}

cases:
- name: the cordon is lifted
  parked: {web: [NodeUnschedulable]}
  events:
  - {update: Node/alder, with: {spec: {unschedulable: false}}, wakes: [web], fits: [web]}

- name: an open node joins
  parked: {web: [NodeUnschedulable]}
  events:
  - {add: Node/birch, wakes: [web], fits: [web]}

- name: a node joins cordoned
  parked: {web: [NodeUnschedulable]}
  events:
  - {add: Node/birch, with: *cordoned, wakes: []}
