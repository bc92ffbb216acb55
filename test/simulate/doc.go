// Package simulate compares simulations with a real control plane.
//
// Each case is a small random cluster in a namespace and on nodes of its own, and one change to it: an upgrade, a
// scaling, a new workload, a drain or the loss of a node. The test simulates the change, makes it, and lets
// Kubernetes' own admission, controllers and scheduler carry it out. "Fits" and "does not fit" must then be true.
//
//	go test ./simulate -v -cases 600 -seed 1000
package simulate
