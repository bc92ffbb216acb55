# kube-scheduler misses all of these wake-ups.
define:
- &trustedCaches
  requiredDuringSchedulingIgnoredDuringExecution:
  - labelSelector: {matchLabels: {app: cache}}
    namespaceSelector: {matchLabels: {trust: high}}
    topologyKey: kubernetes.io/hostname
- &trusted {metadata: {labels: {trust: high}}}
- &distrusted {metadata: {labels: {trust: low}}}
- &runningCache {metadata: {labels: {app: cache}}, spec: {nodeName: alder}}

cluster:
  Node/alder: {}
  Namespace/platform: *trusted
  Namespace/sandbox: *distrusted

cases:
- name: a wanted pod arrives in a selected namespace
  cluster: {Pod/reader: {spec: {affinity: {podAffinity: *trustedCaches}}}}
  parked: {reader: [InterPodAffinity]}
  events:
  - {add: Pod/sandbox/cache, with: *runningCache, wakes: []}
  - {add: Pod/platform/cache, with: *runningCache, wakes: [reader], fits: [reader]}

- name: the namespace of a wanted pod becomes selected
  cluster:
    Pod/sandbox/cache: *runningCache
    Pod/reader: {spec: {affinity: {podAffinity: *trustedCaches}}}
  parked: {reader: [InterPodAffinity]}
  events:
  - {update: Namespace/sandbox, with: *trusted, wakes: [reader], fits: [reader]}

- name: the namespace of an avoided pod stops being selected
  cluster:
    Pod/platform/cache: *runningCache
    Pod/reader: {spec: {affinity: {podAntiAffinity: *trustedCaches}}}
  parked: {reader: [InterPodAffinity]}
  events:
  - {update: Namespace/platform, with: *distrusted, wakes: [reader], fits: [reader]}

- name: the pod's own namespace leaves a running pod's selector
  cluster:
    Pod/reader: {spec: {nodeName: alder, affinity: {podAntiAffinity: *trustedCaches}}}
    Pod/platform/cache: {metadata: {labels: {app: cache}}}
  parked: {platform/cache: [InterPodAffinity]}
  events:
  - {update: Namespace/platform, with: *distrusted, wakes: [cache], fits: [cache]}
