// Package engine gives kube-scheduler's answers about a cluster held in memory:
// which nodes can take a pod, how they score, and why the others cannot.
//
// It does no I/O and reads no clock. Make an [Engine] with [New], give it objects
// with [Engine.Load], prepare a pod with [NewPendingPod], and ask:
//
//   - [Engine.Filter]: the feasible nodes, and the first rejection of each other one.
//   - [Engine.Score]: the feasible nodes, best first.
//   - [Engine.Place]: the node that a scheduler would choose.
//   - [Engine.PlaceGroup]: the same for all members of a pod group.
//   - [Engine.Preempt]: whose eviction would make room.
//   - [Engine.Describe]: all that keeps the pod off each node.
//   - [Engine.Explain]: that, with the cause and the changes that would lift it.
//   - [Engine.ShouldRequeue]: whether an event could help a pod that did not fit.
//
// No question changes the cluster, and each stops when its context ends. To place
// whole workloads, or to drain and add nodes, see package simulation.
//
// # Objects
//
// Load and NewPendingPod fill in what an API server would, such as requests from
// limits, so objects may be written by hand. Package manifest reads them from JSON.
// A program that watches a cluster makes a [Record] of each event, and passes it to
// [Engine.Put] or [Engine.Delete].
//
// # Profiles
//
// A [Query] without a profile gets kube-scheduler's default rules and weights.
// [NewProfiles] reads a KubeSchedulerConfiguration.
//
// Where an answer would depend on something that the engine does not know, such as
// an extender, a call fails with [ErrNotModelled].
//
// # For Berth's own service
//
// Four types hold what a program that only asks questions does not need, and may
// change in any release. [Store] keeps an engine in step with a cluster and makes
// a [KeptFork] of it, [Scheduler] follows a live kube-scheduler, [Inspector]
// serves reports, and [Simulator] serves package simulation.
package engine
