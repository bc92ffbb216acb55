package server

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// threeNodes has room for the pod "pending" on big and medium; gpu is tainted.
const threeNodes = `
{apiVersion: v1, kind: Node, metadata: {name: big}, status: {allocatable: {cpu: "8", memory: 8Gi, pods: "10"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: medium}, status: {allocatable: {cpu: "2", memory: 2Gi, pods: "10"}}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu}
spec: {taints: [{key: gpu, effect: NoSchedule}]}
status: {allocatable: {cpu: "8", memory: 8Gi, pods: "10"}}
---
apiVersion: v1
kind: Pod
metadata: {name: pending, uid: pending-uid}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: "1", memory: 1Gi}}}]}
`

var pendingRef = &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: &berthv1.PodRef{Name: "pending"}}}

func threeNodeSource(t testing.TB) Source {
	t.Helper()
	contents, err := files.Load("-", strings.NewReader("---"+threeNodes))
	if err != nil {
		t.Fatal(err)
	}
	return Source{Objects: contents.Objects}
}

// running is a service on a loopback port.
type running struct {
	*Service
	address string
	logs    *logBuffer
	// stop shuts the service down and returns what Serve did.
	stop func() error
}

func runService(t testing.TB, source Source, config Config) running {
	t.Helper()
	logs := &logBuffer{}
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(logs, nil))
	}
	service, err := New(source, config)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := config.Transport.Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- service.Serve(ctx, listener) }()
	stop := sync.OnceValue(func() error { cancel(); return <-served })
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	return running{Service: service, address: listener.Addr().String(), logs: logs, stop: stop}
}

func (r running) dial(t testing.TB, options transport.ClientOptions) *grpc.ClientConn {
	t.Helper()
	conn, err := options.Dial(r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r running) client(t testing.TB) berthv1.DecisionServiceClient {
	t.Helper()
	return berthv1.NewDecisionServiceClient(r.dial(t, transport.ClientOptions{}))
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// typed fills a message from JSON, as grpcurl does.
func typed[M proto.Message](t testing.TB, message M, json string) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(json), message); err != nil {
		t.Fatalf("%s: %v", json, err)
	}
	return message
}

// wantReason checks an error's code and ErrorInfo, and returns its violated fields.
func wantReason(t *testing.T, err error, want rpc.Reason) (fields []string) {
	t.Helper()
	got := rpc.Reason{Code: status.Code(err)}
	for _, detail := range status.Convert(err).Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			got.Name = detail.GetReason()
		case *errdetails.BadRequest:
			for _, v := range detail.GetFieldViolations() {
				fields = append(fields, v.GetField())
			}
		}
	}
	if got != want {
		t.Errorf("got reason %q in %v, want %v %s", got.Name, err, want.Code, want.Name)
	}
	return fields
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
