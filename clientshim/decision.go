package clientshim

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const decisionKey fwk.StateKey = Name

// decision is what PreFilter concluded, for the rest of the cycle. Exactly one
// of node, refusal and byStandby is set, unless PreFilter failed.
type decision struct {
	// node is the service's choice, and volumes its plan there.
	node    string
	volumes *berthv1.VolumePlan

	// refusal is the service's "no".
	refusal *berthv1.PlaceResponse

	byStandby bool
	// stockRuns says that Filter goes to the standby: in its own cycles, and in
	// preemption's dry runs after a refusal.
	stockRuns bool
	// filters and followers are the standby's that have something to check for the pod.
	filters   []fwk.FilterPlugin
	followers []fwk.PreFilterPlugin
	skips     skips
	// barred are the nodes that the standby must refuse for Berth's own rules.
	barred map[string]*berthv1.Rejection
	// narrowed is set if a stock PreFilter named the only nodes to try.
	narrowed  *fwk.PreFilterResult
	narrowers []string
	// retry says that a refusal is in doubt, and must not wait for an event.
	retry bool

	// classes are those whose free volumes the binding may take, and endTurn
	// lets the other side choose among them again.
	classes []string
	endTurn func()

	// The framework replaces the plugin's name in each status with Berth's, so
	// the rules that refused are kept here.
	mu         sync.Mutex
	rejectedBy sets.Set[string]
}

// Clone implements fwk.StateData. Dry runs only read a decision.
func (d *decision) Clone() fwk.StateData { return d }

func decisionOf(state fwk.CycleState) *decision {
	data, _ := state.Read(decisionKey)
	if d, ok := data.(*decision); ok {
		return d
	}
	return &decision{}
}

func (d *decision) standbyState(state fwk.CycleState) fwk.CycleState {
	return standbyState{state, &d.skips}
}

func (d *decision) blame(rules ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rejectedBy == nil {
		d.rejectedBy = sets.New[string]()
	}
	d.rejectedBy.Insert(rules...).Delete("")
}

func byNode(rejections []*berthv1.Rejection) map[string]*berthv1.Rejection {
	size := 0
	for _, rejection := range rejections {
		size += len(rejection.GetNodes())
	}
	nodes := make(map[string]*berthv1.Rejection, size)
	for _, rejection := range rejections {
		for _, node := range rejection.GetNodes() {
			nodes[node] = rejection
		}
	}
	return nodes
}

func statusOf(rejection *berthv1.Rejection) *fwk.Status {
	code := fwk.UnschedulableAndUnresolvable
	if rejection.GetCode() == berthv1.Code_CODE_UNSCHEDULABLE {
		code = fwk.Unschedulable
	}
	return fwk.NewStatus(code, rejection.GetReasons()...).WithPlugin(rejection.GetRule())
}
