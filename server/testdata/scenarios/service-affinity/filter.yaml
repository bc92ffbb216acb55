define:
- &byHall
  plugins: &enabled {multiPoint: {enabled: [{name: ServiceAffinity}]}}
  pluginConfig: [{name: ServiceAffinity, args: {affinityLabels: [hall]}}]
- &byHallAndRack
  plugins: *enabled
  pluginConfig: [{name: ServiceAffinity, args: {affinityLabels: [hall, rack]}}]
- &cart {labels: {app: cart}}
- &service {spec: {selector: {app: cart}}}
- &onEast1 {metadata: *cart, spec: {nodeName: east-1}}
- &onWest1 {metadata: *cart, spec: {nodeName: west-1}}
- &out {rule: ServiceAffinity, code: CODE_UNSCHEDULABLE, reasons: [node(s) didn't match service affinity]}
- &anywhere {feasible: [east-1, east-2, west-1, west-2a, west-2b]}
- &east {feasible: [east-1, east-2], rejected: {west-1: *out, west-2a: *out, west-2b: *out}}
- &west {feasible: [west-1, west-2a, west-2b], rejected: {east-1: *out, east-2: *out}}

profile: *byHall

cluster:
  Namespace/shop: {}
  Namespace/staging: {}
  Node/east-1: {metadata: {labels: {hall: east, rack: e1}}}
  Node/east-2: {metadata: {labels: {hall: east, rack: e2}}}
  Node/west-1: {metadata: {labels: {hall: west, rack: w1}}}
  Node/west-2a: {metadata: {labels: {hall: west, rack: w2}}}
  Node/west-2b: {metadata: {labels: {hall: west, rack: w2}}}

cases:
- name: with no selector and no service nothing is asked of a node
  pod: {}
  answer: *anywhere

- name: the first pod of a service goes anywhere
  cluster: {Service/cart: *service}
  pod: {metadata: *cart}
  answer: *anywhere

# Alone, because NodeAffinity would refuse the same nodes first.
- name: the pod's node selector gives the value
  only: [ServiceAffinity]
  pod: {spec: {nodeSelector: {hall: east}}}
  answer: *east

- name: the node selector outranks a peer
  only: [ServiceAffinity]
  cluster: {Service/cart: *service, Pod/peer: *onEast1}
  pod: {metadata: *cart, spec: {nodeSelector: {hall: west}}}
  answer: *west

- name: a peer draws the pod to its node and the rest of its hall
  cluster: {Service/cart: *service, Pod/peer: *onEast1}
  pod: {metadata: *cart}
  answer: *east

- name: a peer in the other hall shuts this one
  cluster: {Service/cart: *service, Pod/peer: *onWest1}
  pod: {metadata: *cart}
  answer: *west

- name: a service of another namespace binds nobody
  cluster: {Service/staging/cart: *service, Pod/shop/peer: *onWest1}
  pod: &inShop {metadata: {<<: *cart, namespace: shop}}
  answer: *anywhere

- name: a pod of another namespace is no peer
  cluster: {Service/shop/cart: *service, Pod/staging/peer: *onWest1}
  pod: *inShop
  answer: *anywhere

- name: service and peer in the pod's namespace bind it
  cluster: {Service/shop/cart: *service, Pod/shop/peer: *onWest1}
  pod: *inShop
  answer: *west

- name: with two labels the same hall is not enough
  profile: *byHallAndRack
  cluster: {Service/cart: *service, Pod/peer: *onEast1}
  pod: {metadata: *cart}
  answer: {feasible: [east-1], rejected: {east-2: *out, west-1: *out, west-2a: *out, west-2b: *out}}

- name: with two labels any node that shares both will do
  profile: *byHallAndRack
  cluster: {Service/cart: *service, Pod/peer: {metadata: *cart, spec: {nodeName: west-2b}}}
  pod: {metadata: *cart}
  answer: &rackW2 {feasible: [west-2a, west-2b], rejected: {east-1: *out, east-2: *out, west-1: *out}}

- name: the selector gives one label and the peer the other
  only: [ServiceAffinity]
  profile: *byHallAndRack
  cluster: {Service/cart: *service, Pod/peer: *onWest1}
  pod: {metadata: *cart, spec: {nodeSelector: {rack: w2}}}
  answer: *rackW2

- name: a label that the peer's node lacks constrains nothing
  profile: *byHallAndRack
  cluster: {Node/east-1: {metadata: {labels: {rack: null}}}, Service/cart: *service, Pod/peer: *onEast1}
  pod: {metadata: *cart}
  answer: *east

- name: the oldest peer decides
  cluster:
    Service/cart: *service
    Pod/a: {metadata: {<<: *cart, creationTimestamp: "2026-03-02T00:00:00Z"}, spec: {nodeName: east-1}}
    Pod/b: {metadata: {<<: *cart, creationTimestamp: "2026-03-01T00:00:00Z"}, spec: {nodeName: west-1}}
    Pod/c: {metadata: {<<: *cart, creationTimestamp: "2026-03-03T00:00:00Z"}, spec: {nodeName: east-2}}
  pod: {metadata: *cart}
  answer: *west

- name: a peer must carry all of the pod's labels
  cluster: {Service/cart: *service, Pod/peer: *onWest1}
  pod: {metadata: {labels: {app: cart, track: canary}}}
  answer: *anywhere

- name: a peer may carry more labels
  cluster: {Service/cart: *service, Pod/peer: {metadata: {labels: {app: cart, track: canary}}, spec: {nodeName: west-1}}}
  pod: {metadata: *cart}
  answer: *west

- name: a pending pod is no peer
  cluster: {Service/cart: *service, Pod/peer: {metadata: *cart, spec: {nodeSelector: {hall: west}}}}
  pod: {metadata: *cart}
  answer: *anywhere

- name: an assumed pod is a peer
  cluster: {Service/cart: *service, Pod/peer: {metadata: *cart, spec: {nodeSelector: {hall: west}}}}
  assumed: [peer]
  pod: {metadata: *cart}
  answer: *west

- name: a service without a selector binds nobody
  cluster: {Service/cart: {}, Pod/peer: *onWest1}
  pod: {metadata: *cart}
  answer: *anywhere

- name: the rule is off unless a profile enables it
  profile: {}
  cluster: {Service/cart: *service, Pod/peer: *onWest1}
  pod: {metadata: *cart}
  answer: *anywhere
