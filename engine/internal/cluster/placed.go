package cluster

import (
	"math"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// podIndex indexes the pods that are bound or assumed on nodes that exist.
type podIndex struct {
	// podsOnMissingNodes holds pods by the name of a node that does not exist.
	// As in kube-scheduler, they count for nothing until it does.
	podsOnMissingNodes map[string][]*object.Pod

	// Placed pods have dense ids, as nodes do, so that their selectors are set algebra too.
	placed          []placedPod // by id; zero where the id is free
	podIDs          map[*object.Pod]nodeset.ID
	freePodIDs      []nodeset.ID
	podsByNamespace nodeset.Postings[string]
	podsByLabel     selector.LabelIndex
	terminatingPods nodeset.Posting
	podLog          podLog

	// varyingPods counts those whose usage depends on the accounting.
	varyingPods int32

	podsByPVC      map[Key]map[*object.Pod]nodeset.ID
	lowestPriority []int32 // by node; valid for nodes with pods
	podsByPriority map[int32]int
	// startTimes repeats the records', which are too slow to look up for every pod of the cluster.
	startTimes map[*object.Pod]int64

	// storedMembers also has the members of pod groups that are pending.
	placedMembers, storedMembers memberIndex

	ports       nodeset.Counters[object.Port] // on whatever address
	hostPorts   nodeset.Counters[object.HostPort]
	diskLocks   nodeset.Counters[object.DiskLock]
	placedTerms map[termKey]*PlacedTerm
	termsByPod  selector.PodIndex[*PlacedTerm]
}

type placedPod struct {
	pod  *object.Pod
	node nodeset.ID
}

func newPodIndex() podIndex {
	return podIndex{
		podsOnMissingNodes: map[string][]*object.Pod{},
		podIDs:             map[*object.Pod]nodeset.ID{},
		podsByNamespace:    nodeset.Postings[string]{},
		podsByLabel:        selector.LabelIndex{},
		podsByPVC:          map[Key]map[*object.Pod]nodeset.ID{},
		podsByPriority:     map[int32]int{},
		startTimes:         map[*object.Pod]int64{},
		placedMembers:      memberIndex{},
		storedMembers:      memberIndex{},
		ports:              nodeset.Counters[object.Port]{},
		hostPorts:          nodeset.Counters[object.HostPort]{},
		diskLocks:          nodeset.Counters[object.DiskLock]{},
		placedTerms:        map[termKey]*PlacedTerm{},
		termsByPod:         selector.NewPodIndex[*PlacedTerm](),
	}
}

// PodsOn returns the pods bound to or assumed on the named node, even if it is gone.
func (c *Cluster) PodsOn(name string) []*object.Pod {
	if node := c.nodesByName[name]; node != nil {
		return node.Pods
	}
	return c.podsOnMissingNodes[name]
}

// PVCUsers returns the placed pods that mount a claim, with their nodes.
func (c *Cluster) PVCUsers(claim Key) map[*object.Pod]nodeset.ID { return c.podsByPVC[claim] }

// PortUsers returns the nodes where port is open on any address.
func (c *Cluster) PortUsers(port object.Port) []nodeset.ID { return c.ports[port].IDs() }

// HostPortUsers returns the nodes where exactly this address and port is open.
func (c *Cluster) HostPortUsers(port object.HostPort) []nodeset.ID { return c.hostPorts[port].IDs() }

// LockHolders returns the nodes where a pod holds exactly this lock.
func (c *Cluster) LockHolders(lock object.DiskLock) []nodeset.ID { return c.diskLocks[lock].IDs() }

// HasPodBelow reports whether any node in set holds a pod of lower priority.
func (c *Cluster) HasPodBelow(set nodeset.Set, priority int32) bool {
	var anywhere bool
	for other := range c.podsByPriority {
		anywhere = anywhere || other < priority
	}
	if !anywhere {
		return false
	}
	for id := range set.All() {
		if c.lowestPriority[id] < priority && len(c.nodes[id].Pods) > 0 {
			return true
		}
	}
	return false
}

func (c *Cluster) setPod(was, now *object.Pod) {
	if was == now {
		return
	}
	c.storedMembers.put(was, false)
	c.storedMembers.put(now, true)
	if was != nil {
		if was.NodeName != "" {
			c.unplace(was)
		}
		if now == nil || now.UID != was.UID {
			c.dropPodReports(was.UID)
			c.forgetAllocationsOfPod(was.UID)
		}
	}
	switch {
	case now == nil:
	case now.NodeName != "":
		c.dropPodReports(now.UID)
		c.place(now)
	default:
		c.refreshNominee(now.Key, now.UID)
	}
}

func (c *Cluster) place(pod *object.Pod) {
	node := c.nodesByName[pod.NodeName]
	if node == nil {
		c.podsOnMissingNodes[pod.NodeName] = append(c.podsOnMissingNodes[pod.NodeName], pod)
		return
	}
	if len(node.Pods) == 0 || pod.Priority < c.lowestPriority[node.ID] {
		c.lowestPriority[node.ID] = pod.Priority
	}
	node.Pods = append(node.Pods, pod)
	c.indexPod(node, pod, true)
}

func (c *Cluster) unplace(pod *object.Pod) {
	node := c.nodesByName[pod.NodeName]
	if node == nil {
		putInList(c.podsOnMissingNodes, pod.NodeName, pod, false)
		return
	}
	node.Pods = without(node.Pods, pod)
	c.lowestPriority[node.ID] = math.MaxInt32
	for _, other := range node.Pods {
		c.lowestPriority[node.ID] = min(c.lowestPriority[node.ID], other.Priority)
	}
	c.indexPod(node, pod, false)
}

func (c *Cluster) indexPod(node *Node, pod *object.Pod, add bool) {
	c.indexUsage(node, pod, add)
	c.indexPodMeta(node, pod, add)
	count := c.podsByPriority[pod.Priority] + int(sign(add))
	put(c.podsByPriority, pod.Priority, count, count > 0)
	c.placedMembers.put(pod, add)
	for _, port := range pod.Ports {
		c.ports.Add(port.Port, node.ID, sign(add))
		c.hostPorts.Add(port, node.ID, sign(add))
	}
	for _, term := range pod.Terms {
		c.indexTerm(term, node.ID, add)
	}
	for _, use := range pod.PVCs {
		c.indexPVCUser(use.Key, pod, node.ID, add)
	}
	for _, disk := range pod.InlineDisks {
		for _, lock := range disk.Locks {
			c.diskLocks.Add(lock, node.ID, sign(add))
		}
	}
	if pod.HasVolumes() {
		c.diskChanges.touch(node.ID)
	}
}

// indexPodMeta indexes what selectors read.
func (c *Cluster) indexPodMeta(node *Node, pod *object.Pod, add bool) {
	var id nodeset.ID
	if add {
		id = c.takePodID()
		c.podIDs[pod] = id
		c.placed[id] = placedPod{pod, node.ID}
	} else {
		id = c.podIDs[pod]
		delete(c.podIDs, pod)
		c.placed[id] = placedPod{}
		c.freePodIDs = append(c.freePodIDs, id)
	}
	c.podsByNamespace.Put(pod.Namespace, id, add)
	c.podsByLabel.Put(id, pod.Labels, add)
	if pod.Terminating {
		c.terminatingPods.Put(id, add)
	}
	c.podLog.record(pod, node.ID, sign(add))
}

func (c *Cluster) takePodID() nodeset.ID {
	last := len(c.freePodIDs) - 1
	if last < 0 {
		c.placed = append(c.placed, placedPod{})
		return nodeset.ID(len(c.placed) - 1)
	}
	id := c.freePodIDs[last]
	c.freePodIDs = c.freePodIDs[:last]
	return id
}

func (c *Cluster) indexPVCUser(pvc Key, pod *object.Pod, node nodeset.ID, add bool) {
	users := c.podsByPVC[pvc]
	if users == nil {
		users = map[*object.Pod]nodeset.ID{}
		c.podsByPVC[pvc] = users
	}
	put(users, pod, node, add)
	if len(users) == 0 {
		delete(c.podsByPVC, pvc)
	}
}
