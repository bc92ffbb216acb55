# Two full nodes, and a pod that is important enough to make room for.
#
#   berth explain checkout --from examples/preemption.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: serving}
value: 1000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch}
value: -10
---
apiVersion: v1
kind: Node
metadata: {name: n1}
status: {allocatable: {cpu: "4", pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n2}
status: {allocatable: {cpu: "4", pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: dns, namespace: kube-system}
spec:
  nodeName: n1
  priorityClassName: system-cluster-critical
  containers: [{name: dns, image: dns, resources: {requests: {cpu: "2"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: report-1}
spec:
  nodeName: n1
  priorityClassName: batch
  containers: [{name: report, image: report, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: report-2}
spec:
  nodeName: n1
  priorityClassName: batch
  containers: [{name: report, image: report, resources: {requests: {cpu: "1"}}}]
---
# One eviction would do on n2, but it would break this pod's budget.
apiVersion: v1
kind: Pod
metadata: {name: queue-0, labels: {app: queue}}
spec:
  nodeName: n2
  priorityClassName: batch
  containers: [{name: queue, image: queue, resources: {requests: {cpu: "4"}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: queue}}
status: {disruptionsAllowed: 0}
---
apiVersion: v1
kind: Pod
metadata: {name: checkout}
spec:
  priorityClassName: serving
  containers: [{name: checkout, image: checkout, resources: {requests: {cpu: "2"}}}]
