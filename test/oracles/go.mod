// The source that the oracles share. It requires nothing, since each module that imports it chooses its own Kubernetes.
module github.com/berth-sched/berth/test/oracles

go 1.26.0
