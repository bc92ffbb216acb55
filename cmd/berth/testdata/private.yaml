# Every value that a snapshot must leave out has "private" in it.
apiVersion: v1
kind: Pod
metadata:
  name: kept
  annotations: {kubectl.kubernetes.io/last-applied-configuration: private}
  finalizers: [example.com/private]
spec:
  serviceAccountName: private
  imagePullSecrets: [{name: private}]
  hostAliases: [{ip: 192.0.2.1, hostnames: [private]}]
  initContainers:
  - {name: init, command: [private], env: [{name: PRIVATE, value: private}]}
  ephemeralContainers:
  - {name: debug, args: [private]}
  containers:
  - name: app
    args: [private]
    ports: [{hostPort: 80, hostIP: private}]
    workingDir: /private
    env: [{name: A, valueFrom: {secretKeyRef: {name: private, key: private}}}]
    envFrom: [{secretRef: {name: private}}]
    livenessProbe: {exec: {command: [private]}}
    volumeMounts: [{name: a, mountPath: /private, bindMountOptions: [noexec]}]
  volumes:
  - {name: a, secret: {secretName: private}}
  - {name: b, projected: {sources: [{secret: {name: private}}]}}
  - {name: c, csi: {driver: d, nodePublishSecretRef: {name: private}, volumeAttributes: {a: private}}}
  - {name: d, rbd: {monitors: [private], pool: private, image: private, user: private, keyring: private, secretRef: {name: private}}}
  - {name: e, iscsi: {iqn: private, lun: 0, targetPortal: private, secretRef: {name: private}}}
  - {name: f, cinder: {volumeID: private, secretRef: {name: private}}}
  - {name: g, ephemeral: {volumeClaimTemplate: {metadata: {annotations: {a: private}}, spec: {dataSource: {kind: K, name: private}}}}}
  - {name: h, azureDisk: {diskName: private, diskURI: /subscriptions/private/disks/d, fsType: private}}
  - {name: i, awsElasticBlockStore: {volumeID: "aws://private/vol-private"}}
  - {name: j, gcePersistentDisk: {pdName: private}}
  - {name: k, portworxVolume: {volumeID: private}}
status:
  message: private
  conditions: [{type: PodResizePending, status: "True", message: private}]
---
apiVersion: v1
kind: Node
metadata: {name: kept, annotations: {a: private}}
spec: {providerID: private}
status: {addresses: [{type: Hostname, address: private}], nodeInfo: {machineID: private}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kept}
spec: {template: {spec: {containers: [{name: c, args: [private]}]}}}
---
apiVersion: v1
kind: Service
metadata: {name: kept, annotations: {a: private}}
spec: {externalName: private}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: kept, annotations: {volume.kubernetes.io/provisioner-deletion-secret-name: private}}
spec:
  mountOptions: [password=private]
  csi: {driver: d, volumeHandle: /subscriptions/private, volumeAttributes: {a: private}, nodeStageSecretRef: {name: private}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: kept-0}, spec: {fc: {targetWWNs: [private], wwids: [private]}}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: kept-1}, spec: {vsphereVolume: {volumePath: private, storagePolicyName: private}}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: kept-2}, spec: {iscsi: {iqn: private, portals: [private]}}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: kept-3}, spec: {azureDisk: {diskName: private, diskURI: private}}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: kept-4}, spec: {nfs: {server: private}}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: kept-5}, spec: {cinder: {volumeID: private}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: kept, annotations: {a: private}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: kept}
provisioner: d
parameters: {csi.storage.k8s.io/provisioner-secret-name: private}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: kept}
spec: {drivers: [{name: d, nodeID: private}]}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: kept}
spec: {attacher: d, nodeName: kept, source: {inlineVolumeSpec: {mountOptions: [private]}}}
status: {attached: true, attachmentMetadata: {a: private}}
---
apiVersion: v1
kind: Secret
metadata: {name: private}
