// Package wire holds the messages between test/parity and an oracle, which speak
// net/rpc over the oracle's standard input and output. It imports no Kubernetes,
// since the two sides have different versions of it.
package wire

// None is an argument or a reply without content.
type None struct{}

// Identity says which kube-scheduler an oracle holds.
type Identity struct {
	// Version is the minor version, such as "1.35".
	Version string
	Gates   map[string]bool
}

// Kind names a type of object.
type Kind struct{ Group, Version, Kind string }

// Object is a Kubernetes object in protobuf. An older version drops the fields that it does not know.
type Object []byte

// Open starts a session, which holds one cluster. The reply is its number.
type Open struct {
	// Config is a KubeSchedulerConfiguration in JSON.
	Config []byte
	Kinds  []Kind
}

// Load replaces a session's cluster, and ends its cycles.
type Load struct {
	Session int
	// Objects are listed to plugins in the order given.
	Objects map[Kind][]Object
	// Nodes and Placed make the snapshot.
	Nodes, Placed []Object
	// Nominees are pods with a nominated node.
	Nominees []Object
}

// PreFilter starts a cycle.
type PreFilter struct {
	Session int
	Profile string
	Pod     Object
}

// Cycle names a cycle.
type Cycle struct{ Session, Number int }

// PreFiltered is the reply to PreFilter.
type PreFiltered struct {
	Cycle  Cycle
	Status Status
	// Narrowed says that only Nodes are worth filtering.
	Narrowed   bool
	Nodes      []string
	NarrowedBy []string
}

// Status is a plugin's verdict. The zero value is success.
type Status struct {
	Code    int
	Plugin  string
	Reasons []string
}

// OnNode asks about one node in a cycle.
type OnNode struct {
	Cycle Cycle
	Node  string
	// Changes are those of a dry run of preemption, in order.
	Changes []Change
}

// Change removes one of a node's pods, or puts it back.
type Change struct {
	UID    string
	Remove bool
}

// Score asks for the scores of feasible nodes.
type Score struct {
	Cycle Cycle
	Nodes []string
}

// Scores is the reply to Score.
type Scores struct {
	Status Status
	// Weighted holds the scores by node, then by plugin.
	Weighted map[string]map[string]int64
	// BindingPanicked says that VolumeBinding's scores mean nothing.
	BindingPanicked bool
}
