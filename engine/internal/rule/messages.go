package rule

import "fmt"

// PVCNotFound is kube-scheduler's message for a missing claim.
func PVCNotFound(name string) string {
	return fmt.Sprintf("persistentvolumeclaim %q not found", name)
}
