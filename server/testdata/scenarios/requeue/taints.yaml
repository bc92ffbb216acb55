define:
- &toleratesGPU {spec: {tolerations: [{key: gpu, operator: Exists}]}}
- &gpuTaint {spec: {taints: [{key: gpu, effect: NoSchedule}]}}

cluster:
  Node/alder: {spec: {taints: [{key: repairs, effect: NoSchedule}]}}
  Pod/web: {}

cases:
- name: more CPU on a tainted node wakes only the pod that tolerates it
  cluster:
    Pod/web:
      spec: {containers: &large [{name: main, image: pause, resources: {requests: {cpu: 12}}}]}
    Pod/mechanic:
      spec: {containers: *large, tolerations: [{key: repairs, operator: Exists}]}
  parked: {web: [TaintToleration], mechanic: [NodeResourcesFit]}
  events:
  - {update: Node/alder, with: {status: {allocatable: {cpu: 12}}}, wakes: [mechanic], fits: [mechanic]}

- name: a pod that gains a toleration wakes and its neighbour does not
  cluster: {Pod/api: {}}
  parked: {web: [TaintToleration], api: [TaintToleration]}
  events:
  - update: Pod/web
    with: {spec: {tolerations: [{key: repairs, operator: Exists}]}}
    wakes: [web]
    fits: [web]

- name: one taint is swapped for another
  cluster:
    Pod/trainer: *toleratesGPU
    Pod/batch: {spec: {tolerations: [{key: spot, operator: Exists}]}}
  parked: {web: [TaintToleration], trainer: [TaintToleration], batch: [TaintToleration]}
  events:
  - {update: Node/alder, with: *gpuTaint, wakes: [trainer], fits: [trainer]}

- name: a tainted node joins
  cluster: {Pod/trainer: *toleratesGPU}
  parked: {web: [TaintToleration], trainer: [TaintToleration]}
  events:
  - {add: Node/birch, with: *gpuTaint, wakes: [trainer], fits: [trainer]}

- name: a new label on the pod is nothing to a taint
  parked: {web: [TaintToleration]}
  events:
  - {update: Pod/web, with: {metadata: {labels: {track: canary}}}, wakes: []}
