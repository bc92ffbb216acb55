define:
- &wantsEdge
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [edge]}]}]
- &wantsVault
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [vault]}]}]
- &edge {metadata: {labels: {pool: edge}}}
- &large [{name: main, image: pause, resources: {requests: {cpu: 12}}}]

cluster:
  Node/alder: {metadata: {labels: {pool: batch}}}

cases:
- name: a node moves to the wanted pool
  cluster: &twoPods
    Pod/proxy: {spec: {affinity: *wantsEdge}}
    Pod/signer: {spec: {affinity: *wantsVault}}
  parked: {proxy: [NodeAffinity], signer: [NodeAffinity]}
  events:
  - {update: Node/alder, with: *edge, wakes: [proxy], fits: [proxy]}

- name: a node joins the wanted pool
  cluster: *twoPods
  parked: {proxy: [NodeAffinity], signer: [NodeAffinity]}
  events:
  - {add: Node/birch, with: *edge, wakes: [proxy], fits: [proxy]}

- name: a node that matched already gains another label
  cluster:
    Node/birch: *edge
    Pod/proxy: {spec: {affinity: *wantsEdge, containers: *large}}
  parked: {proxy: [NodeAffinity, NodeResourcesFit]}
  events:
  - {update: Node/birch, with: {metadata: {labels: {owner: network}}}, wakes: []}

# The rule that narrows the search to named nodes and the rule that refuses those
# nodes are both remembered. Older releases of kube-scheduler checked only that;
# v1.37.2 also expects the wake-up when the named node grows, and so does Berth.
- name: a pod tied to one node by name waits on both rules
  cluster:
    Node/birch: {}
    Pod/agent:
      spec:
        containers: *large
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [birch]}]}]
  parked: {agent: [NodeAffinity, NodeResourcesFit]}
  events:
  - {update: Node/birch, with: {status: {allocatable: {cpu: 12}}}, wakes: [agent], fits: [agent]}
