# A pod that reads db-3's local disk, and asks for more CPU than that disk's node has left.
apiVersion: v1
kind: Pod
metadata: {name: backup}
spec:
  containers:
  - name: backup
    image: example.com/backup:1.0
    resources:
      requests: {cpu: 3500m, memory: 1Gi}
    volumeMounts:
    - {name: data, mountPath: /data, readOnly: true}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: db-3, readOnly: true}}
