apiVersion: v1
items:
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    name: n2
  spec:
    drivers:
    - allocatable:
        count: 1
      name: ebs.csi.aws.com
      nodeID: ""
      topologyKeys: null
  status: {}
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: default
    name: default
  spec: {}
  status: {}
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      zone: a
    name: n1
  spec: {}
  status:
    allocatable:
      cpu: "4"
      pods: "9"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      zone: b
    name: n2
  spec: {}
  status:
    allocatable:
      cpu: "8"
      pods: "9"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Pod
  metadata:
    name: any-ip
    namespace: default
    uid: b8bd2312-33d8-5b37-96df-e939a00afd15
  spec:
    containers:
    - name: c
      ports:
      - containerPort: 80
        hostIP: 0.0.0.0
        hostPort: 80
        protocol: TCP
      resources: {}
    schedulerName: default-scheduler
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: attached
    namespace: default
    uid: 4d8e7045-e972-57da-a2e7-604ca71a4db6
  spec:
    containers:
    - name: c
      resources: {}
    nodeName: n2
    schedulerName: default-scheduler
    volumes:
    - awsElasticBlockStore:
        volumeID: aws://a/vol-1
      name: v
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: other-disk
    namespace: default
    uid: 0b01a78d-700b-5f7b-88ce-c33a5fe1d34b
  spec:
    containers:
    - name: c
      resources: {}
    schedulerName: default-scheduler
    volumes:
    - awsElasticBlockStore:
        volumeID: vol-2
      name: v
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: other-ip
    namespace: default
    uid: 5e791f0c-3ac6-533f-86a6-55b35633f3fc
  spec:
    containers:
    - name: c
      ports:
      - containerPort: 80
        hostIP: 192.0.2.2
        hostPort: 80
        protocol: TCP
      resources: {}
    schedulerName: default-scheduler
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: running
    namespace: default
    uid: 9ec5f104-b201-5dfa-a326-a4079e81ac62
  spec:
    containers:
    - name: c
      ports:
      - containerPort: 80
        hostIP: 192.0.2.1
        hostPort: 80
        protocol: TCP
      resources:
        requests:
          cpu: "1"
    nodeName: n1
    schedulerName: default-scheduler
    volumes:
    - name: v
      rbd:
        image: data
        monitors:
        - 192.0.2.7:6789
        - 192.0.2.8:6789
        pool: rbd
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: same-disk
    namespace: default
    uid: 0a39b038-69d8-5258-b1ed-95477dd6ae8e
  spec:
    containers:
    - name: c
      resources: {}
    schedulerName: default-scheduler
    volumes:
    - awsElasticBlockStore:
        volumeID: vol-1
      name: v
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: same-image
    namespace: default
    uid: bf7b05c9-4e5d-5837-9e2e-0f50c2535558
  spec:
    containers:
    - name: c
      resources: {}
    schedulerName: default-scheduler
    volumes:
    - name: v
      rbd:
        image: data
        monitors:
        - 192.0.2.8:6789
        pool: rbd
  status: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: same-ip
    namespace: default
    uid: 4078efec-19b0-52aa-a182-14b7f041752d
  spec:
    containers:
    - name: c
      ports:
      - containerPort: 80
        hostIP: 192.0.2.1
        hostPort: 80
        protocol: TCP
      resources: {}
    schedulerName: default-scheduler
  status: {}
kind: List
