// Package parity measures the engine against kube-scheduler's own plugins, on
// seeded random clusters that mix every rule and keep changing.
//
//	go test ./test/parity                       # a quick run
//	go test ./test/parity -parity.pods=100000   # a long one
//	go test ./test/parity -parity.seed=42       # one cluster only
//
// TestSamplingCost measures how often DefaultPreemption finds worse victims on its
// default sample of nodes:
//
//	go test ./test/parity -v -run SamplingCost -parity.sampling=300
//
// A failure prints its seed and the fewest objects that still show it, as YAML
// that `berth serve --from` reads.
package parity
