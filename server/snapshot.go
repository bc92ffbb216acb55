package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// snapshotBatchBytes keeps a batch well under the 4 MiB that most clients accept.
const snapshotBatchBytes = 512 << 10

// Snapshot implements berthv1.DecisionServiceServer.
func (s *Service) Snapshot(req *berthv1.SnapshotRequest, stream berthv1.DecisionService_SnapshotServer) error {
	if err := s.admission.snapshots.enter(); err != nil {
		return err
	}
	defer s.admission.snapshots.leave()
	c, err := s.admit(stream.Context(), req, defaultStreamTimeout)
	if err != nil {
		return err
	}
	defer c.end()

	if err := s.settle(c); err != nil {
		return err
	}
	records := s.engine.Store().Records()
	unlisted := s.engine.Store().Unlisted()
	assumptions := s.engine.Store().Stats().Assumptions
	slices.SortFunc(records, byKindAndName)
	batch := &berthv1.SnapshotResponse{Warnings: s.warnings(c)}
	if assumptions > 0 {
		batch.Warnings = append(batch.Warnings, fmt.Sprintf(
			"a scheduler is still binding %d pods and volumes, which the snapshot shows as unbound", assumptions))
	}
	if stated := s.matched.Load().stated; stated.Version != "" || len(stated.FeatureGates) > 0 {
		batch.Objects = append(batch.Objects, string(files.MarshalKubernetes(stated)))
	}
	if len(unlisted) > 0 {
		batch.Objects = append(batch.Objects, string(files.MarshalUnlisted(unlisted)))
		batch.Warnings = append(batch.Warnings, fmt.Sprintf("these kinds could not be listed: %v", unlisted))
	}

	out := sender[berthv1.SnapshotResponse]{stream: stream}
	for {
		if err := c.resume(); err != nil {
			return err
		}
		objects, err := encodeBatch(records)
		if err != nil {
			return rpc.StatusOf(err)
		}
		batch.Objects = append(batch.Objects, objects...)
		records = records[len(objects):]
		c.pause()
		if err := out.send(c.ctx, batch); err != nil || len(records) == 0 {
			return err
		}
		batch = &berthv1.SnapshotResponse{}
	}
}

func byKindAndName(a, b engine.Record) int {
	return cmp.Or(
		cmp.Compare(a.Kind(), b.Kind()),
		cmp.Compare(a.Namespace(), b.Namespace()),
		cmp.Compare(a.Name(), b.Name()),
	)
}

// encodeBatch encodes as many of the first records as fill one message.
func encodeBatch(records []engine.Record) ([]string, error) {
	var objects []string
	size := 0
	for _, record := range records {
		data, err := json.Marshal(record.Object())
		if err != nil {
			return nil, err
		}
		objects = append(objects, string(data))
		size += len(data)
		if size >= snapshotBatchBytes {
			break
		}
	}
	return objects, nil
}
