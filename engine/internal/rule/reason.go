package rule

// Reason is the cause of a Finding, in a form that programs can tell apart. Users see it, so it stays once released.
// A rule declares those that are its alone.
type Reason string

// The causes that rules share.
const (
	// Rejected stands in where a rule gives no cause.
	Rejected Reason = "Rejected"
	// OldRevision is a pod that the pods of its workload's previous revision keep out.
	OldRevision Reason = "OldRevision"
	// RenamedLabel is a label that nodes have only under its older or newer key.
	RenamedLabel Reason = "RenamedLabel"
	// InsufficientResource is a node with too little of a resource left.
	InsufficientResource Reason = "InsufficientResource"
	// DriverMissing is a node without one of the pod's CSI drivers.
	DriverMissing Reason = "DriverMissing"
	// AttachLimit is a node that cannot attach all of the pod's volumes.
	AttachLimit Reason = "AttachLimit"
	// VolumeInUse is a claim or disk that other pods keep to themselves.
	VolumeInUse Reason = "VolumeInUse"
	// VolumeOutOfReach is a node that cannot mount one of the pod's volumes, where others can.
	VolumeOutOfReach Reason = "VolumeOutOfReach"
	// NoNodeForVolume is a volume that no node can mount.
	NoNodeForVolume Reason = "NoNodeForVolume"
)
