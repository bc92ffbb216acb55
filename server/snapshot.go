package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/grpc"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// snapshotBatchBytes keeps a batch well under the 4 MiB that most clients accept.
const snapshotBatchBytes = 512 << 10

// Snapshot implements berthv1.DecisionServiceServer.
func (s *Service) Snapshot(_ *berthv1.SnapshotRequest, stream grpc.ServerStreamingServer[berthv1.SnapshotResponse]) error {
	leave, err := s.enterCopy()
	if err != nil {
		return err
	}
	defer leave()
	records := s.engine.Records()
	slices.SortFunc(records, func(a, b engine.Record) int {
		return cmp.Or(cmp.Compare(a.Kind(), b.Kind()), cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
	})
	batch, size := &berthv1.SnapshotResponse{Warnings: slices.Clone(s.origin.warnings(stream.Context()))}, 0
	if open := s.engine.Stats().Assumptions; open > 0 {
		batch.Warnings = append(batch.Warnings, fmt.Sprintf("a scheduler is still binding %d pods and volumes, which the snapshot shows as unbound", open))
	}
	for _, record := range records {
		data, err := json.Marshal(record.Object())
		if err != nil {
			return rpc.StatusOf(err)
		}
		batch.Objects = append(batch.Objects, string(data))
		if size += len(data); size >= snapshotBatchBytes {
			if err := stream.Send(batch); err != nil {
				return err
			}
			batch, size = &berthv1.SnapshotResponse{}, 0
		}
	}
	return stream.Send(batch)
}
