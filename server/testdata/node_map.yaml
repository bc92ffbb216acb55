# Memory and storage are in single bytes, so that the sums can be read.
#
#   node           zone  CPU used   storage
#   a1             a     3 of 4     volumes of 100 and 200 free, and of 300 bound
#   a2             a     1.5 of 4   a capacity of 500, of which 150 are being provisioned
#   gpu            b     1 of 16
#   cordoned       b     0 of 32
#   no-slot              1 of 32
#   overcommitted        2 of 1
#
# Zone a also has a volume and a device that both its nodes reach. a1 has three devices of its own, of which one is held.
apiVersion: v1
kind: Node
metadata: {name: a1, labels: {topology.kubernetes.io/zone: a, kubernetes.io/hostname: a1}}
status: {allocatable: {cpu: "4", memory: "1000", pods: "10"}}
---
apiVersion: v1
kind: Node
metadata: {name: a2, labels: {topology.kubernetes.io/zone: a, kubernetes.io/hostname: a2}}
status: {allocatable: {cpu: "4", memory: "1000", pods: "10"}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu, labels: {topology.kubernetes.io/zone: b}}
spec: {taints: [{key: gpu, value: "yes", effect: NoSchedule}]}
status: {allocatable: {cpu: "16", memory: "1000", pods: "10", example.com/gpu: "4"}}
---
apiVersion: v1
kind: Node
metadata: {name: cordoned, labels: {topology.kubernetes.io/zone: b}}
spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}
status: {allocatable: {cpu: "32", memory: "1000", pods: "10"}}
---
apiVersion: v1
kind: Node
metadata: {name: no-slot}
status: {allocatable: {cpu: "32", memory: "1000", pods: "1"}}
---
apiVersion: v1
kind: Node
metadata: {name: overcommitted}
status: {allocatable: {cpu: "1", memory: "1000", pods: "10"}}
---
apiVersion: v1
kind: Pod
metadata: {name: big}
spec:
  nodeName: a1
  containers: [{name: a, image: a, resources: {requests: {cpu: "3", memory: "100"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]
spec:
  nodeName: a2
  containers: [{name: a, image: a, resources: {requests: {cpu: 1500m, memory: "300"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: train
  namespace: ml
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: train, controller: true}]
spec:
  nodeName: gpu
  priority: 7
  containers: [{name: a, image: a, resources: {requests: {cpu: "1", memory: "100"}, limits: {example.com/gpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: only}
spec:
  nodeName: no-slot
  containers: [{name: a, image: a, resources: {requests: {cpu: "1", memory: "100"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  nodeName: overcommitted
  containers: [{name: a, image: a, resources: {requests: {cpu: "2"}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: small}
spec:
  storageClassName: local
  capacity: {storage: "100"}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/small}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a1]}]}]}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: medium}
spec:
  storageClassName: local
  capacity: {storage: "200"}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/medium}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a1]}]}]}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: bound}
spec:
  storageClassName: local
  capacity: {storage: "300"}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/bound}
  claimRef: {namespace: default, name: old}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a1]}]}]}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: zonal}
spec:
  storageClassName: local
  capacity: {storage: "900"}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/zonal}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}
status: {phase: Available}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: a2}
storageClassName: lvm
capacity: "500"
nodeTopology: {matchLabels: {kubernetes.io/hostname: a2}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: new, annotations: {volume.kubernetes.io/selected-node: a2}}
spec: {storageClassName: lvm, accessModes: [ReadWriteOnce], resources: {requests: {storage: "150"}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a1}
spec:
  driver: fpga.example.com
  nodeName: a1
  pool: {name: a1, generation: 1, resourceSliceCount: 1}
  devices: [{name: d0}, {name: d1}, {name: d2}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: zonal}
spec:
  driver: fpga.example.com
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}
  pool: {name: zonal, generation: 1, resourceSliceCount: 1}
  devices: [{name: d0}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: held}
spec: {devices: {requests: [{name: one, exactly: {deviceClassName: fpga}}]}}
status: {allocation: {devices: {results: [{request: one, driver: fpga.example.com, pool: a1, device: d1}]}}}
