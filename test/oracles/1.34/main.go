// This command is the oracle for kube-scheduler 1.34. test/parity starts it.
package main

import (
	storagelisters "k8s.io/client-go/listers/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-sched/berth/test/oracles/stock"
)

func main() {
	stock.Serve(func(nominees stock.Nominees, _ storagelisters.CSINodeLister) []frameworkruntime.Option {
		return []frameworkruntime.Option{
			frameworkruntime.WithPodNominator(nominator{nominees: nominees}),
		}
	})
}

// nominator has the one method that filtering calls.
type nominator struct {
	framework.PodNominator
	nominees stock.Nominees
}

func (n nominator) NominatedPodsForNode(node string) []fwk.PodInfo { return n.nominees[node] }
