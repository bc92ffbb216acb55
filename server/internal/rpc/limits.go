package rpc

// docs/api.md states these limits.
const (
	MaxNodeNames   = 100_000
	MaxObjectBytes = 3 << 20 // an API server's own limit
)

// AtMost refuses a field that has too many items.
func AtMost(field string, count, limit int) error {
	if count > limit {
		return Invalid(field, "has %d items; the limit is %d", count, limit)
	}
	return nil
}

// CheckObjectSize refuses an object that no API server would take.
func CheckObjectSize(field string, data []byte) error {
	if len(data) > MaxObjectBytes {
		return Invalid(field, "has %d bytes; the limit is %d", len(data), MaxObjectBytes)
	}
	return nil
}
