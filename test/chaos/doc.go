// Package chaos schedules a crowded, changing cluster with the real binaries
// while the service, its watch, the bindings and the scheduler's leader fail,
// etcd is restored, reads flood the service, and odd pods come and go.
// It then judges every binding, gang and eviction by the API's meaning, without Berth's engine.
//
//	go -C test test ./chaos                                  # about two minutes
//	go -C test test ./chaos -v -run Faults -chaos.faults=200 # about fifteen
//	make soak                                                # many seeds side by side
//
// -chaos.seed repeats a run's faults. It cannot repeat their timing.
package chaos
