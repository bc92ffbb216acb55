# Three web servers, spread over the zones.
apiVersion: v1
kind: Pod
metadata: {name: web-1, labels: {app: web}}
spec:
  containers:
  - name: web
    image: example.com/web:1.0
    resources:
      requests: {cpu: 500m, memory: 1Gi}
  topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: DoNotSchedule
    labelSelector: {matchLabels: {app: web}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-2, labels: {app: web}}
spec:
  containers:
  - name: web
    image: example.com/web:1.0
    resources:
      requests: {cpu: 500m, memory: 1Gi}
  topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: DoNotSchedule
    labelSelector: {matchLabels: {app: web}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-3, labels: {app: web}}
spec:
  containers:
  - name: web
    image: example.com/web:1.0
    resources:
      requests: {cpu: 500m, memory: 1Gi}
  topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: DoNotSchedule
    labelSelector: {matchLabels: {app: web}}
---
# Three database replicas, each on its own node and with a local disk. Only two
# nodes have disks, so the last stays pending although a disk is free.
apiVersion: v1
kind: Pod
metadata: {name: db-1, labels: {app: db}}
spec:
  containers:
  - name: db
    image: example.com/db:1.0
    resources:
      requests: {cpu: "1", memory: 4Gi}
    volumeMounts:
    - {name: data, mountPath: /data}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: db-1}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app: db}}
---
apiVersion: v1
kind: Pod
metadata: {name: db-2, labels: {app: db}}
spec:
  containers:
  - name: db
    image: example.com/db:1.0
    resources:
      requests: {cpu: "1", memory: 4Gi}
    volumeMounts:
    - {name: data, mountPath: /data}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: db-2}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app: db}}
---
apiVersion: v1
kind: Pod
metadata: {name: db-3, labels: {app: db}}
spec:
  containers:
  - name: db
    image: example.com/db:1.0
    resources:
      requests: {cpu: "1", memory: 4Gi}
    volumeMounts:
    - {name: data, mountPath: /data}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: db-3}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app: db}}
