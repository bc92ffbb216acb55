define:
- &https [{name: main, image: pause, ports: [{containerPort: 9000, hostPort: 443}]}]
- &smtp [{name: main, image: pause, ports: [{containerPort: 9000, hostPort: 25}]}]

cluster:
  Node/alder: {}
  Pod/old-ingress: {spec: {nodeName: alder, containers: *https}}
  Pod/ingress: {spec: {containers: *https}}

cases:
- name: one of two ports is given up
  cluster:
    Pod/old-mail: {spec: {nodeName: alder, containers: *smtp}}
    Pod/mail: {spec: {containers: *smtp}}
  parked: {ingress: [NodePorts], mail: [NodePorts]}
  events:
  - {delete: Pod/old-ingress, wakes: [ingress], fits: [ingress]}

- name: a node joins with every port free
  parked: {ingress: [NodePorts]}
  events:
  - {add: Node/birch, wakes: [ingress], fits: [ingress]}
