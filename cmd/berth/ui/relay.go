package ui

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// method has an empty message of each of a call's types.
type method struct{ request, response proto.Message }

// methods are all that the page may call. None changes anything.
var methods = map[string]method{
	"ListPending":  {&berthv1.ListPendingRequest{}, &berthv1.ListPendingResponse{}},
	"Explain":      {&berthv1.ExplainRequest{}, &berthv1.ExplainResponse{}},
	"Filter":       {&berthv1.FilterRequest{}, &berthv1.FilterResponse{}},
	"Score":        {&berthv1.ScoreRequest{}, &berthv1.ScoreResponse{}},
	"MapNodes":     {&berthv1.MapNodesRequest{}, &berthv1.MapNodesResponse{}},
	"DescribeNode": {&berthv1.DescribeNodeRequest{}, &berthv1.DescribeNodeResponse{}},
	"Simulate":     {&berthv1.SimulateRequest{}, &berthv1.SimulateResponse{}},
}

// relay passes a call in JSON on to the service.
type relay struct {
	service grpc.ClientConnInterface
	timeout time.Duration
}

func (h relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := newAnswer(w)
	if err := h.call(w, r, out); err != nil {
		out.fail(err)
	}
}

func (h relay) call(w http.ResponseWriter, r *http.Request, out *answer) error {
	name := r.PathValue("method")
	m, allowed := methods[name]
	if !allowed {
		return status.Errorf(codes.PermissionDenied, "the page may not call %q", name)
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	request := m.request.ProtoReflect().New().Interface()
	if err := protojson.Unmarshal(body, request); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if h.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, h.timeout)
		defer cancel()
	}
	// On the wire, a unary call is a stream of one response.
	path := "/" + berthv1.DecisionService_ServiceDesc.ServiceName + "/" + name
	stream, err := h.service.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, path)
	if err != nil {
		return err
	}
	if err := stream.SendMsg(request); err != nil {
		return err
	}
	return copyResponses(out, stream, m.response.ProtoReflect().New().Interface())
}

func copyResponses(out *answer, stream grpc.ClientStream, response proto.Message) error {
	for {
		err := stream.RecvMsg(response)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		// With the empty lists and zeros written out, the page need not test for each.
		result, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(response)
		if err != nil {
			return err
		}
		out.result(result)
	}
}
