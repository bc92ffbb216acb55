package rule

import "fmt"

// ClaimNotFound is kube-scheduler's message for a missing claim.
func ClaimNotFound(name string) string {
	return fmt.Sprintf("persistentvolumeclaim %q not found", name)
}
