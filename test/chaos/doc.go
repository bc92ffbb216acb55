// Package chaos schedules a crowded, changing cluster with the real binaries
// while the service, its watch, the bindings and the scheduler's leader fail.
// It then judges every binding by the API's meaning, without Berth's engine.
//
//	go test ./test/chaos                                  # about a minute
//	go test ./test/chaos -v -run Faults -chaos.faults=200 # about ten
//
// -chaos.seed repeats a run's faults. It cannot repeat their timing.
package chaos
