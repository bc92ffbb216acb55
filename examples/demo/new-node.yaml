# A fourth node, with the disk that the last database replica is waiting for.
apiVersion: v1
kind: PersistentVolume
metadata: {name: n4-ssd0}
spec:
  storageClassName: local-ssd
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [n4]}
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels: {kubernetes.io/hostname: n4, topology.kubernetes.io/zone: zone-c}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
