# snapshot.yaml and snapshot.json are what the first release wrote for this cluster. Never regenerate them.
--- {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {zone: a}}, status: {allocatable: {cpu: 4, pods: 9}}}
--- {apiVersion: v1, kind: Node, metadata: {name: n2, labels: {zone: b}}, status: {allocatable: {cpu: 8, pods: 9}}}
--- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n2}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 1}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: running}
spec:
  nodeName: n1
  containers: [{name: c, ports: [{containerPort: 80, hostPort: 80, hostIP: 192.0.2.1}], resources: {requests: {cpu: 1}}}]
  volumes: [{name: v, rbd: {monitors: ["192.0.2.7:6789", "192.0.2.8:6789"], image: data}}]
--- {apiVersion: v1, kind: Pod, metadata: {name: attached}, spec: {nodeName: n2, containers: [{name: c}], volumes: [{name: v, awsElasticBlockStore: {volumeID: "aws://a/vol-1"}}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: same-ip}, spec: {containers: [{name: c, ports: [{containerPort: 80, hostPort: 80, hostIP: 192.0.2.1}]}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: other-ip}, spec: {containers: [{name: c, ports: [{containerPort: 80, hostPort: 80, hostIP: 192.0.2.2}]}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: any-ip}, spec: {containers: [{name: c, ports: [{containerPort: 80, hostPort: 80, hostIP: 0.0.0.0}]}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: same-image}, spec: {containers: [{name: c}], volumes: [{name: v, rbd: {monitors: ["192.0.2.8:6789"], image: data}}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: same-disk}, spec: {containers: [{name: c}], volumes: [{name: v, awsElasticBlockStore: {volumeID: vol-1}}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: other-disk}, spec: {containers: [{name: c}], volumes: [{name: v, awsElasticBlockStore: {volumeID: vol-2}}]}}
