# A small cluster to try Berth on:
#
#   berth serve --from examples/cluster.yaml
#
#   node  zone    CPU  requested  local volume
#   n1    zone-a  4    3          ssd-n1, bound to the claim "ledger"
#   n2    zone-b  4    500m       ssd-n2, free
#   n3    zone-c  8    500m       ssd-n3, free
#   gpu1  zone-c  16   8          (tainted)
#
# Three pods are pending. default/api fits n1, n2 and n3. default/search fits n2
# and n3, which have a free volume for it. default/ledger fits nowhere: its claim
# pins it to n1, which lacks 500m CPU.
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
    topology.kubernetes.io/zone: zone-a
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels:
    kubernetes.io/hostname: n2
    topology.kubernetes.io/zone: zone-b
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels:
    kubernetes.io/hostname: n3
    topology.kubernetes.io/zone: zone-c
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu1
  labels:
    kubernetes.io/hostname: gpu1
    topology.kubernetes.io/zone: zone-c
spec:
  taints:
  - {key: nvidia.com/gpu, effect: NoSchedule}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "2"}
---
# Storage
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-ssd}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: ssd-n1}
spec:
  storageClassName: local-ssd
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd}
  claimRef: {namespace: default, name: ledger}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n1]}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: ssd-n2}
spec:
  storageClassName: local-ssd
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n2]}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: ssd-n3}
spec:
  storageClassName: local-ssd
  capacity: {storage: 200Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n3]}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ledger
  namespace: default
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  storageClassName: local-ssd
  volumeName: ssd-n1
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: search, namespace: default}
spec:
  storageClassName: local-ssd
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 80Gi}
status: {phase: Pending}
---
# Running pods
apiVersion: v1
kind: Pod
metadata: {name: reports, namespace: default, labels: {app: reports}}
spec:
  nodeName: n1
  containers:
  - name: reports
    image: example.com/reports:1.0
    resources:
      requests: {cpu: "3", memory: 4Gi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: default, labels: {app: web}}
spec:
  nodeName: n2
  containers:
  - name: web
    image: example.com/web:1.0
    resources:
      requests: {cpu: 500m, memory: 1Gi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web-2, namespace: default, labels: {app: web}}
spec:
  nodeName: n3
  containers:
  - name: web
    image: example.com/web:1.0
    resources:
      requests: {cpu: 500m, memory: 1Gi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: trainer, namespace: default, labels: {app: trainer}}
spec:
  nodeName: gpu1
  containers:
  - name: trainer
    image: example.com/trainer:1.0
    resources:
      requests: {cpu: "8", memory: 32Gi}
      limits: {nvidia.com/gpu: "1"}
  tolerations:
  - {key: nvidia.com/gpu, operator: Exists}
status: {phase: Running}
---
# Pending pods
apiVersion: v1
kind: Pod
metadata: {name: api, namespace: default, labels: {app: api}}
spec:
  containers:
  - name: api
    image: example.com/api:1.0
    resources:
      requests: {cpu: 500m, memory: 1Gi}
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata: {name: search, namespace: default, labels: {app: search}}
spec:
  containers:
  - name: search
    image: example.com/search:1.0
    resources:
      requests: {cpu: "1", memory: 4Gi}
    volumeMounts:
    - {name: index, mountPath: /index}
  volumes:
  - {name: index, persistentVolumeClaim: {claimName: search}}
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata: {name: ledger, namespace: default, labels: {app: ledger}}
spec:
  containers:
  - name: ledger
    image: example.com/ledger:1.0
    resources:
      requests: {cpu: 1500m, memory: 2Gi}
    volumeMounts:
    - {name: data, mountPath: /data}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: ledger}}
status: {phase: Pending}
