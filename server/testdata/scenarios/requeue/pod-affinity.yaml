define:
- &cache {matchExpressions: [{key: cache, operator: Exists}]}
- &queue {matchExpressions: [{key: queue, operator: Exists}]}
- &nearCache
  podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *cache, topologyKey: rack}]}
- &nearQueue
  podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *queue, topologyKey: rack}]}
- &awayFromCache
  podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *cache, topologyKey: rack}]}
- &awayFromQueue
  podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *queue, topologyKey: rack}]}
- &isCache {labels: {cache: redis}}
- &isQueue {labels: {queue: nats}}

cluster:
  Node/alder: {metadata: {labels: {rack: r1}}}

cases:
# kube-scheduler once held back events of nodes that were not ready, and woke this
# pod only at the second step. v1.37.2 wakes it as soon as the node joins.
- name: a node joins in another rack and then becomes ready
  cluster:
    Pod/cache-1: {metadata: *isCache, spec: {nodeName: alder, affinity: *awayFromCache}}
    Pod/cache-2: {metadata: *isCache, spec: {affinity: *awayFromCache}}
  parked: {cache-2: [InterPodAffinity]}
  events:
  - add: Node/birch
    with: {metadata: {labels: {rack: r2}}, spec: {taints: [{key: booting, effect: NoSchedule}]}}
    wakes: [cache-2]
  - {update: Node/birch, with: {spec: {taints: null}}, wakes: [cache-2], fits: [cache-2]}

- name: a running pod drops one of two labels that repel
  cluster:
    Pod/combined: {metadata: {labels: {cache: redis, queue: nats}}, spec: {nodeName: alder}}
    Pod/cache: {metadata: *isCache, spec: {affinity: *awayFromCache}}
    Pod/queue: {metadata: *isQueue, spec: {affinity: *awayFromQueue}}
  parked: {cache: [InterPodAffinity], queue: [InterPodAffinity]}
  events:
  - {update: Pod/combined, with: {metadata: {labels: {cache: null}}}, wakes: [cache], fits: [cache]}

- name: a running pod gains a label that attracts
  cluster:
    Pod/spare: {spec: {nodeName: alder}}
    Pod/reader: {spec: {affinity: *nearCache}}
    Pod/worker: {spec: {affinity: *nearQueue}}
  parked: {reader: [InterPodAffinity], worker: [InterPodAffinity]}
  events:
  - {update: Pod/spare, with: {metadata: *isCache}, wakes: [reader], fits: [reader]}

- name: a node gains the topology key of one term
  cluster:
    Pod/reader:
      spec:
        affinity:
          podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *cache, topologyKey: row}]}
    Pod/worker:
      spec:
        affinity:
          podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *queue, topologyKey: hall}]}
  parked: {reader: [InterPodAffinity], worker: [InterPodAffinity]}
  events:
  - {update: Node/alder, with: {metadata: {labels: {rack: null, row: east}}}, wakes: [reader]}

- name: one of two avoided pods is deleted
  cluster:
    Pod/cache: {metadata: *isCache, spec: {nodeName: alder}}
    Pod/queue: {metadata: *isQueue, spec: {nodeName: alder}}
    Pod/reader: {spec: {affinity: *awayFromCache}}
    Pod/worker: {spec: {affinity: *awayFromQueue}}
  parked: {reader: [InterPodAffinity], worker: [InterPodAffinity]}
  events:
  - {delete: Pod/cache, wakes: [reader], fits: [reader]}

- name: one of two pods that keep others away is deleted
  cluster:
    Pod/reader: {spec: {nodeName: alder, affinity: *awayFromCache}}
    Pod/worker: {spec: {nodeName: alder, affinity: *awayFromQueue}}
    Pod/cache: {metadata: *isCache}
    Pod/queue: {metadata: *isQueue}
  parked: {cache: [InterPodAffinity], queue: [InterPodAffinity]}
  events:
  - {delete: Pod/reader, wakes: [cache], fits: [cache]}

# kube-scheduler misses the wake-ups from here on.
- name: the only peer of a pod drawn to its own kind is deleted
  cluster:
    Node/alder: {spec: {taints: [{key: repairs, effect: NoSchedule}]}}
    Node/birch: {metadata: {labels: {rack: r2}}}
    Pod/cache-1: {metadata: *isCache, spec: {nodeName: alder}}
    Pod/cache-2: {metadata: *isCache, spec: {affinity: *nearCache}}
  parked: {cache-2: [InterPodAffinity, TaintToleration]}
  events:
  - {delete: Pod/cache-1, wakes: [cache-2], fits: [cache-2]}

- name: a node joins for a pod that only others keep away
  cluster:
    Pod/reader: {spec: {nodeName: alder, affinity: *awayFromCache}}
    Pod/cache: {metadata: *isCache}
  parked: {cache: [InterPodAffinity]}
  events:
  - {add: Node/birch, with: {metadata: {labels: {rack: r2}}}, wakes: [cache], fits: [cache]}
