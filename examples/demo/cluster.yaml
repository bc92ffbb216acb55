# Three nodes in three zones. n1 has two local disks, n2 has one, n3 has none.
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: zone-a}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: zone-b}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: zone-c}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-ssd}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: n1-ssd0}
spec:
  storageClassName: local-ssd
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n1]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: n1-ssd1}
spec:
  storageClassName: local-ssd
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd1}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n1]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: n2-ssd0}
spec:
  storageClassName: local-ssd
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n2]}
---
# A claim for each database replica.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db-1}
spec:
  storageClassName: local-ssd
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db-2}
spec:
  storageClassName: local-ssd
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db-3}
spec:
  storageClassName: local-ssd
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
