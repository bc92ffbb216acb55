# Three replicas that each need a local volume. examples/cluster.yaml has two free.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 3
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: db
        image: example.com/db:1.0
        resources:
          requests: {cpu: "1", memory: 2Gi}
        volumeMounts:
        - {name: data, mountPath: /data}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      storageClassName: local-ssd
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 50Gi}
