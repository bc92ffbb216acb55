// This command is the oracle for kube-scheduler 1.35. test/parity starts it.
package main

import (
	storagelisters "k8s.io/client-go/listers/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-sched/berth/test/oracles/stock"
)

func main() {
	stock.Serve(func(nominees stock.Nominees, csiNodes storagelisters.CSINodeLister) []frameworkruntime.Option {
		return []frameworkruntime.Option{
			frameworkruntime.WithPodNominator(nominator{nominees: nominees}),
			frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(csiNodes)),
		}
	})
}

// nominator has the one method that filtering calls.
type nominator struct {
	fwk.PodNominator
	nominees stock.Nominees
}

func (n nominator) NominatedPodsForNode(node string) []fwk.PodInfo { return n.nominees[node] }
