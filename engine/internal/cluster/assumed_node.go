package cluster

import "k8s.io/apimachinery/pkg/types"

// AssumedNode names the node that a scheduler has chosen for a pod that is not
// bound yet, or is empty.
func (c *Cluster) AssumedNode(uid types.UID) string {
	if assumption, ok := c.assumed[uid]; ok {
		return assumption.pod.NodeName
	}
	return ""
}
