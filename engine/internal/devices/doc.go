// Package devices says whether a node's devices can satisfy a pod's ResourceClaims.
//
// The allocator of k8s.io/dynamic-resource-allocation makes every choice, and is seldom asked. A
// node's [Supply] is cut down to the devices that a [Demand] could take, each with only what the
// search reads. Counting refuses most nodes that fail. Of the rest, nodes that are alike
// leave the same problem, which is solved once.
//
// Slices and pools are immutable and the caches have their own locks, so the costly parts, CEL
// and the search, need no lock on the cluster. They run only when given a [Budget].
package devices
