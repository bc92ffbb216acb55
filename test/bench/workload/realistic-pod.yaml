# A web service with a proxy beside it, as the API server would hold it.
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-03-02T09:30:00Z"
  labels:
    app.kubernetes.io/component: backend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: 2.14.1
    pod-template-hash: 6c9f7d54b8
    team: checkout
  annotations:
    checksum/config: 7d1a54127b222502f5b79b5fb0803061152a44f92b37e23c6527baf665d4da9a
    kubectl.kubernetes.io/default-container: main
    prometheus.io/path: /metrics
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
    proxy.example/status: '{"initContainers":["migrate"],"containers":["proxy"],"volumes":["scratch","tls"],"revision":"stable"}'
  managedFields:
  - manager: kube-controller-manager
    operation: Update
    apiVersion: v1
    time: "2026-03-02T09:30:00Z"
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations: {.: {}, "f:checksum/config": {}, "f:prometheus.io/path": {}, "f:prometheus.io/port": {}, "f:prometheus.io/scrape": {}}
        f:generateName: {}
        f:labels: {.: {}, "f:app": {}, "f:app.kubernetes.io/component": {}, "f:app.kubernetes.io/part-of": {}, "f:pod-template-hash": {}, "f:team": {}}
      f:spec:
        f:containers:
          'k:{"name":"main"}': &managed
            .: {}
            f:args: {}
            f:env:
              'k:{"name":"LOG_LEVEL"}': {.: {}, "f:name": {}, "f:value": {}}
              'k:{"name":"POD_NAME"}': {.: {}, "f:name": {}, "f:valueFrom": {.: {}, "f:fieldRef": {}}}
              'k:{"name":"POD_IP"}': {.: {}, "f:name": {}, "f:valueFrom": {.: {}, "f:fieldRef": {}}}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:readinessProbe: {.: {}, "f:failureThreshold": {}, "f:httpGet": {.: {}, "f:path": {}, "f:port": {}, "f:scheme": {}}, "f:periodSeconds": {}}
            f:resources: {.: {}, "f:limits": {.: {}, "f:memory": {}}, "f:requests": {.: {}, "f:cpu": {}, "f:memory": {}}}
            f:securityContext: {.: {}, "f:allowPrivilegeEscalation": {}, "f:capabilities": {.: {}, "f:drop": {}}}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
          'k:{"name":"proxy"}': *managed
        f:dnsPolicy: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:serviceAccountName: {}
spec:
  schedulerName: default-scheduler
  serviceAccountName: shop
  restartPolicy: Always
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  terminationGracePeriodSeconds: 30
  priority: 0
  preemptionPolicy: PreemptLowerPriority
  nodeSelector: {kubernetes.io/os: linux}
  securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  initContainers:
  - name: migrate
    image: registry.example/shop/migrate:1.8.0
    command: [/bin/migrate, --wait, --timeout=120s]
    resources:
      requests: {cpu: 50m, memory: 64Mi}
    volumeMounts:
    - &token {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  containers:
  - name: main
    imagePullPolicy: IfNotPresent
    args: [--config=/etc/shop/config.yaml, "--listen=:8080", "--metrics=:9090"]
    ports:
    - {name: http, containerPort: 8080, protocol: TCP}
    - {name: metrics, containerPort: 9090, protocol: TCP}
    env:
    - &level {name: LOG_LEVEL, value: info}
    - &name {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
    - &address {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
    - {name: DATABASE_HOST, value: postgres-primary.databases.svc.cluster.local}
    - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: shop-database, key: password}}}
    - {name: CACHE_URL, value: "redis://cache.databases.svc.cluster.local:6379/0"}
    - {name: QUEUE_BROKERS, value: "broker-0.queue.svc:9092,broker-1.queue.svc:9092,broker-2.queue.svc:9092"}
    - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring.svc.cluster.local:4317"}
    - {name: OTEL_RESOURCE_ATTRIBUTES, value: "deployment.environment=production,service.namespace=shop"}
    - {name: FEATURES, value: "gift-cards,express-checkout,saved-baskets"}
    resources:
      limits: {memory: 8Gi}
    readinessProbe: &probe
      httpGet: {path: /healthz, port: http, scheme: HTTP}
      periodSeconds: 10
      timeoutSeconds: 1
      successThreshold: 1
      failureThreshold: 3
    livenessProbe: *probe
    securityContext: &confined
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {name: config, mountPath: /etc/shop, readOnly: true}
    - {name: scratch, mountPath: /tmp}
    - *token
  - name: proxy
    image: registry.example/mesh/proxy:1.27.3
    imagePullPolicy: IfNotPresent
    args: [sidecar, --domain=svc.cluster.local, --concurrency=2]
    ports:
    - {name: admin, containerPort: 15090, protocol: TCP}
    env: [*level, *name, *address]
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}
    readinessProbe: *probe
    securityContext: *confined
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {name: tls, mountPath: /etc/tls, readOnly: true}
    - *token
  volumes:
  - {name: config, configMap: {name: shop-config, defaultMode: 420}}
  - {name: tls, secret: {secretName: shop-tls, defaultMode: 420}}
  - {name: scratch, emptyDir: {}}
  - name: kube-api-access
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  hostIP: 192.0.2.17
  podIP: 198.51.100.42
  podIPs: [{ip: 198.51.100.42}]
  startTime: &started "2026-03-02T09:30:04Z"
  conditions:
  - {type: PodScheduled, status: "True", lastTransitionTime: *started}
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *started}
  - {type: Initialized, status: "True", lastTransitionTime: *started}
  - {type: ContainersReady, status: "True", lastTransitionTime: *started}
  - {type: Ready, status: "True", lastTransitionTime: *started}
  initContainerStatuses:
  - name: migrate
    ready: true
    image: registry.example/shop/migrate:1.8.0
    imageID: registry.example/shop/migrate@sha256:0b7e5f1c6a3d48e2915c7f0a4d6b8e3f2a1c9d7e5b3f1a8c6e4d2b0f9a7c5e31
    containerID: containerd://4f8a2c6e0b3d7f1a5c9e2b6d0f4a8c3e7b1d5f9a2c6e0b4d8f3a7c1e5b9d2f60
    state: {terminated: {exitCode: 0, reason: Completed, startedAt: *started, finishedAt: *started}}
  containerStatuses:
  - name: main
    ready: true
    started: true
    image: registry.example/shop/app:2.14.1
    imageID: registry.example/shop/app@sha256:9c3e7a1f5b8d2c6e0a4f7b1d5c9e3a6f0b4d8c2e5a9f3b7d1c4e8a2f6b0d3c79
    containerID: containerd://a1d5f9c3e7b0d4f8a2c6e9b3d7f1a5c8e2b6d0f4a7c1e5b9d3f6a0c4e8b2d5f1
    state: {running: {startedAt: *started}}
  - name: proxy
    ready: true
    started: true
    image: registry.example/mesh/proxy:1.27.3
    imageID: registry.example/mesh/proxy@sha256:5e9b3d7a0c4f8e2b6d9a3c7f1e5b8d2a6c0f4e7b1d5a9c3f6e0b4d8a2c5f9e13
    containerID: containerd://c7e1b5d8f2a6c0e4b7d1f5a9c3e6b0d4f8a2c5e9b3d7f1a4c8e2b6d0f3a7c1e4
    state: {running: {startedAt: *started}}
