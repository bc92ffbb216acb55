// Package odd checks that one object harms only itself. It draws objects of every
// kind that are odd but pass Kubernetes' own validation, and bounds what each may
// cost when it is stored, assumed and decided on.
//
//	go test ./odd                   # a quick run
//	go test ./odd -odd.seeds=2000   # a long one
//	go test ./odd -odd.seed=42      # one object only
package odd
