// Package object holds Kubernetes objects as decisions read them: trimmed by
// internal/kinds, then parsed. They are immutable and know nothing of a cluster,
// so making them needs no lock, and clusters can share them.
package object
