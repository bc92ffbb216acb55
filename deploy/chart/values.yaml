# No images are published. `make push-images REGISTRY=... TAG=...` builds and pushes
# REGISTRY/berth and REGISTRY/berth-scheduler.
image:
  registry: localhost
  tag: development
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

# The KubeSchedulerConfiguration that the service and the scheduler share. The chart adds
# apiVersion, kind and leaderElection. Pods choose a profile with spec.schedulerName.
config:
  profiles:
    - schedulerName: berth
  # kube-scheduler's default of 50 would cap the bindings a second, however fast the decisions.
  # scheduler.concurrencyShares protects the API server's other clients instead.
  clientConnection:
    qps: 1000
    burst: 1000

# Who schedules Berth's own pods. The chart refuses a name that its own scheduler serves.
scheduledBy: default-scheduler

# The priority class of Berth's own pods. If empty, the chart creates one just below
# Kubernetes' own critical classes.
priorityClassName: ""

# Where Berth's own pods may run.
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}

service:
  replicas: 2
  # GOMEMLIMIT is set to 90% of the memory limit. A CPU limit would add throttling to every cycle.
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  extraArgs: [] # such as --log-format=json or --pprof
  env: [] # such as OTEL_EXPORTER_OTLP_ENDPOINT or KUBE_MAX_PD_VOLS
  podAnnotations: {}
  podLabels: {}

scheduler:
  enabled: true
  # shadow: kube-scheduler's own plugins decide, and the service's opinion is counted.
  # enforce: the service decides.
  mode: shadow
  # Hands new pods that name no scheduler to the first profile, with a MutatingAdmissionPolicy.
  # It leaves alone this release's namespace, kube-system, and pods of a system-* priority class.
  adopt:
    enabled: false
    namespaceSelector: {} # empty selects every namespace
  # The scheduler's own priority level in API Priority and Fairness has this many shares, as many as
  # the one that kube-scheduler is in. With 0 the chart makes none, and it shares workload-low.
  concurrencyShares: 40
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  extraArgs: [] # kube-scheduler's flags, or --berth-timeout
  env: []
  podAnnotations: {}
  podLabels: {}

tls:
  # job: a Job issues the certificates, and a daily CronJob renews them.
  # cert-manager: cert-manager does both.
  # existing: you supply Secrets with ca.crt, tls.crt and tls.key.
  source: job
  certManager:
    # An issuer that fills in ca.crt. If empty, the chart creates a CA for Berth alone.
    issuerRef: {}
  existing:
    serviceSecret: ""
    schedulerSecret: ""
  # The names in client certificates that may act as a scheduler. The chart issues the first.
  schedulerIdentities: [berth-scheduler]

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy's "from", that may call the service besides the chart's scheduler.
  clients: []
  # Peers that may reach the metrics ports. Empty admits all.
  scrapers: []

monitoring:
  podMonitor: false # with a token for the scheduler's metrics; needs the Prometheus Operator
  alerts: false # a PrometheusRule; needs the Prometheus Operator
  dashboard: false # a ConfigMap that Grafana's sidecar finds
  labels: {} # added to all three, for the selectors of Prometheus and Grafana
