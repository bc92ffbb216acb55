// Package deviceproto converts device allocations for both ends of a scheduler's stream.
package deviceproto

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Encode keeps only which devices are taken. Drivers' configuration stays where it is.
func Encode(allocations []engine.DeviceAllocation) (messages []*berthv1.DeviceAllocation) {
	for _, allocation := range allocations {
		devices := resourcev1.DeviceAllocationResult{Results: allocation.Result.Devices.Results}
		encoded, _ := devices.Marshal() // generated code, which cannot fail
		messages = append(messages, &berthv1.DeviceAllocation{
			Claim:        allocation.Claim,
			ClaimUid:     string(allocation.ClaimUID),
			ClaimVersion: allocation.ClaimVersion,
			Devices:      encoded,
		})
	}
	return messages
}

// Decode undoes Encode.
func Decode(messages []*berthv1.DeviceAllocation) (allocations []engine.DeviceAllocation, err error) {
	for _, message := range messages {
		result := &resourcev1.AllocationResult{}
		if err := result.Devices.Unmarshal(message.GetDevices()); err != nil {
			return nil, fmt.Errorf("claim %q: %w", message.GetClaim(), err)
		}
		allocations = append(allocations, engine.DeviceAllocation{
			Claim:        message.GetClaim(),
			ClaimUID:     types.UID(message.GetClaimUid()),
			ClaimVersion: message.GetClaimVersion(),
			Result:       result,
		})
	}
	return allocations, nil
}
