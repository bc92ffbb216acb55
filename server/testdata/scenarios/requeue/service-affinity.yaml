# cart-1 draws cart-2 to the east hall, whose only node is cordoned.
profile:
  plugins: {multiPoint: {enabled: [{name: ServiceAffinity}]}}
  pluginConfig: [{name: ServiceAffinity, args: {affinityLabels: [hall]}}]

define:
- &east {metadata: {labels: {hall: east}}}
- &west {metadata: {labels: {hall: west}}}
- &waiting {cart-2: [NodeUnschedulable, ServiceAffinity]}

cluster:
  Node/alder: {<<: *east, spec: {unschedulable: true}}
  Node/birch: *west
  Service/cart: {spec: {selector: {app: cart}}}
  Pod/cart-1: {metadata: &cart {labels: {app: cart}}, spec: {nodeName: alder}}
  Pod/cart-2: {metadata: *cart}

cases:
- name: a pod is deleted, first a stranger and then the peer
  cluster: {Pod/search: {metadata: {labels: {app: search}}, spec: {nodeName: alder}}}
  parked: *waiting
  events:
  - {delete: Pod/search, wakes: []}
  - {delete: Pod/cart-1, wakes: [cart-2], fits: [cart-2]}

- name: the peer is relabelled
  parked: *waiting
  events:
  - {update: Pod/cart-1, with: {metadata: {labels: {app: quarantined}}}, wakes: [cart-2], fits: [cart-2]}

- name: an older pod in another hall becomes a peer
  cluster:
    Pod/cart-0: {metadata: {creationTimestamp: "2026-03-01T00:00:00Z"}, spec: {nodeName: birch}}
    Pod/cart-1: {metadata: {creationTimestamp: "2026-03-02T00:00:00Z"}}
  parked: *waiting
  events:
  - {update: Pod/cart-0, with: {metadata: *cart}, wakes: [cart-2], fits: [cart-2]}

- name: the pod gains a label that the peer lacks
  parked: *waiting
  events:
  - {update: Pod/cart-2, with: {metadata: {labels: {track: canary}}}, wakes: [cart-2], fits: [cart-2]}

- name: a service is deleted, first another and then the pod's
  cluster: {Service/search: {spec: {selector: {app: search}}}}
  parked: *waiting
  events:
  - {delete: Service/search, wakes: []}
  - {delete: Service/cart, wakes: [cart-2], fits: [cart-2]}

- name: the service selects other pods
  parked: *waiting
  events:
  - {update: Service/cart, with: {spec: {selector: {app: basket}}}, wakes: [cart-2], fits: [cart-2]}

- name: an open node is relabelled, first with another key and then into the hall
  parked: *waiting
  events:
  - {update: Node/birch, with: {metadata: {labels: {owner: ops}}}, wakes: []}
  - {update: Node/birch, with: *east, wakes: [cart-2], fits: [cart-2]}

- name: the peer's node moves to the other hall
  parked: *waiting
  events:
  - {update: Node/alder, with: *west, wakes: [cart-2], fits: [cart-2]}

- name: the peer's node loses the label
  parked: *waiting
  events:
  - {update: Node/alder, with: {metadata: {labels: {hall: null}}}, wakes: [cart-2], fits: [cart-2]}

- name: the peer's node is deleted
  parked: *waiting
  events:
  - {delete: Node/alder, wakes: [cart-2], fits: [cart-2]}

- name: a node joins the hall
  parked: *waiting
  events:
  - {add: Node/cedar, with: *east, wakes: [cart-2], fits: [cart-2]}

# A pod whose node is unknown is no peer, so cart-0 counts only once its node is back.
- name: the node of an older peer joins in the other hall
  cluster:
    Pod/cart-0: {metadata: {<<: *cart, creationTimestamp: "2026-03-01T00:00:00Z"}, spec: {nodeName: cedar}}
    Pod/cart-1: {metadata: {creationTimestamp: "2026-03-02T00:00:00Z"}}
  parked: *waiting
  events:
  - {add: Node/cedar, with: {<<: *west, spec: {unschedulable: true}}, wakes: [cart-2], fits: [cart-2]}

- name: the peer finishes
  parked: *waiting
  events:
  - {update: Pod/cart-1, with: {status: {phase: Succeeded}}, wakes: [cart-2], fits: [cart-2]}
