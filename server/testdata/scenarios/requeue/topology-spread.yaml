# With fewer domains than minDomains, a domain that has one peer is full.
define:
- &web {labels: {app: web}}
- &api {labels: {app: api}}
- &strict {maxSkew: 1, minDomains: 4, whenUnsatisfiable: DoNotSchedule}
- &webs {<<: *strict, labelSelector: {matchLabels: {app: web}}}
- &byRack {metadata: *web, spec: {topologySpreadConstraints: [{<<: *webs, topologyKey: rack}]}}
- &byRow {metadata: *web, spec: {topologySpreadConstraints: [{<<: *webs, topologyKey: row}]}}
- &webOnAlder {metadata: *web, spec: {nodeName: alder}}
- &webOnBirch {metadata: *web, spec: {nodeName: birch}}

cluster:
  Node/alder: {metadata: {labels: {rack: r1}}}
  Pod/web-1: *webOnAlder

cases:
- name: a peer is placed
  cluster: &twoApps
    Pod/web-2: *byRack
    Pod/api-1: {metadata: *api, spec: {nodeName: alder}}
    Pod/api-2:
      metadata: *api
      spec: {topologySpreadConstraints: [{<<: *strict, labelSelector: {matchLabels: {app: api}}, topologyKey: rack}]}
  parked: &bothApps {web-2: [PodTopologySpread], api-2: [PodTopologySpread]}
  events:
  - {add: Pod/web-3, with: *webOnAlder, wakes: [web-2]}

- name: a peer is relabelled out of the group
  cluster: *twoApps
  parked: *bothApps
  events:
  - {update: Pod/web-1, with: {metadata: {labels: {app: quarantined}}}, wakes: [web-2], fits: [web-2]}

- name: a peer is deleted
  cluster: *twoApps
  parked: *bothApps
  events:
  - {delete: Pod/web-1, wakes: [web-2], fits: [web-2]}

- name: a node joins with one of two topology keys
  cluster: &twoKeys
    Node/birch: {metadata: {labels: {row: east}}}
    Pod/web-2: *webOnBirch
    Pod/by-rack: *byRack
    Pod/by-row: *byRow
  parked: &bothKeys {by-rack: [PodTopologySpread], by-row: [PodTopologySpread]}
  events:
  - {add: Node/cedar, with: {metadata: {labels: {rack: r1}}}, wakes: [by-rack]}

# A scheduler without queueing hints woke both pods. Hints are always on now.
- name: a node leaves with one of two topology keys
  cluster: *twoKeys
  parked: *bothKeys
  events:
  - {delete: Node/birch, wakes: [by-row]}

- name: a node loses one key, gains one, changes one and keeps one
  cluster:
    Node/alder: &placed {metadata: {labels: {rack: r1, hall: north, feed: mains}}}
    Node/birch: *placed
    Pod/web-2: *webOnBirch
    Pod/by-rack: *byRack
    Pod/by-row: *byRow
    Pod/by-feed: {metadata: *web, spec: {topologySpreadConstraints: [{<<: *webs, topologyKey: feed}]}}
    Pod/by-hall: {metadata: *web, spec: {topologySpreadConstraints: [{<<: *webs, topologyKey: hall}]}}
    Pod/by-site: {metadata: *web, spec: {topologySpreadConstraints: [{<<: *webs, topologyKey: site}]}}
  parked:
    by-rack: [PodTopologySpread]
    by-row: [PodTopologySpread]
    by-feed: [PodTopologySpread]
    by-hall: [PodTopologySpread]
    by-site: [PodTopologySpread]
  events:
  - update: Node/birch
    with: {metadata: {labels: {rack: null, row: east, feed: battery}}}
    wakes: [by-rack, by-row, by-feed]

- name: the taint changes on a node with one of two topology keys
  cluster:
    Node/birch: {metadata: {labels: {row: east}}}
    Node/cedar: {metadata: {labels: {row: east}}, spec: {taints: [{key: booting, effect: NoSchedule}]}}
    Pod/web-2: *webOnBirch
    Pod/by-rack: *byRack
    Pod/by-row:
      metadata: *web
      spec: {topologySpreadConstraints: [{<<: *webs, topologyKey: row}], tolerations: [{key: spot, operator: Exists}]}
  parked: {by-rack: [PodTopologySpread, TaintToleration], by-row: [PodTopologySpread, TaintToleration]}
  events:
  - {update: Node/cedar, with: {spec: {taints: [{key: spot, value: cheap, effect: NoSchedule}]}}, wakes: [by-row]}

# kube-scheduler misses the wake-ups from here on.
- name: a peer starts terminating
  cluster: *twoApps
  parked: *bothApps
  events:
  - update: Pod/web-1
    with: {metadata: {deletionTimestamp: "2026-03-01T12:00:00Z"}}
    wakes: [web-2]
    fits: [web-2]

- name: the empty domain leaves the pod's node affinity
  cluster:
    Node/alder: {metadata: {labels: {pool: edge}}}
    Node/birch: {metadata: {labels: {rack: r2, pool: edge}}, spec: {taints: [{key: repairs, effect: NoSchedule}]}}
    Pod/web-2:
      metadata: *web
      spec:
        nodeSelector: {pool: edge}
        topologySpreadConstraints:
        - {maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, topologyKey: rack}
  parked: {web-2: [PodTopologySpread, TaintToleration]}
  events:
  - {update: Node/birch, with: {metadata: {labels: {pool: retired}}}, wakes: [web-2], fits: [web-2]}
