package main

import (
	"cmp"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/pflag"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
)

const (
	emptyNode = "{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, pods: 110}}}\n---\n"
	web       = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c}]}}}}
---
`
	database = "{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {resources: {requests: {memory: 900Gi}}}}"
)

func TestSimulateSaysWhatItCouldNotJudge(t *testing.T) {
	const monitor = "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}}"
	const testHook = "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}"
	complete := writeFile(t, emptyNode)
	partial := writeFile(t, emptyNode+string(files.MarshalUnlisted([]kinds.Kind{kinds.LimitRange})))
	snapshot := writeFile(t, berth(t, "", "snapshot", "--from", partial).stdout)
	for _, c := range []struct {
		manifests, args, says string
		status                int
	}{
		{web + monitor, "--from " + complete, "Fits.", 0},
		{web + testHook, "--from " + complete, "Placed 1 of 1", 0},
		{web + database, "--from " + complete, "--ignore-kind Database", 4},
		{database, "--from " + complete, "Database default/db holds resource requests", 4},
		{web + database, "--ignore-kind database --from " + complete, "Fits.", 0},
		{web + database, "--replicas 111 --from " + complete, "Does not fit.", 3},
		{web, "-o json --from " + snapshot, "CAUSE_MISSING_KIND", 4},
	} {
		got := berth(t, c.manifests, strings.Fields("simulate -f - "+c.args)...)
		if got.status != c.status || !strings.Contains(got.stdout, c.says) || got.stderr != "" {
			t.Errorf("%s: got %+v, want status %d and %q", c.args, got, c.status, c.says)
		}
	}
}

func TestMarkdownKeepsNamesAsCode(t *testing.T) {
	named := strings.Replace(web, "name: web", `name: "a|`+"```"+`@b\n<i>"`, 1)
	got := berth(t, named, "simulate", "-f", "-", "--replicas", "111", "-o", "markdown", "--from", writeFile(t, emptyNode))
	for _, want := range []string{"### Berth: Does not fit\n", "| ```` \"deployment/a\\|```@b\\n<i>\" ```` |", "\n````text\n"} {
		if !strings.Contains(got.stdout, want) {
			t.Errorf("got\n%s\nwant %q in it", got.stdout+got.stderr, want)
		}
	}
}

func TestNoFlagDropsAValue(t *testing.T) {
	values := map[string][2]string{
		"bool": {"true", "false"}, "duration": {"1s", "2s"}, "stringToString": {"a=1", "a=2"},
		"output": {"json", "yaml"}, "log-format": {"json", "text"}, "log-level": {"info", "debug"},
		"version": {"1.35", "1.36"}, "mapStringBool": {"A=true", "A=false"},
	}
	for _, cmd := range newRootCommand().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			pair := cmp.Or(values[flag.Name], values[flag.Value.Type()], [2]string{"1", "2"})
			if err := flag.Value.Set(pair[0]); err != nil {
				t.Fatalf("%s --%s: %v", cmd.Name(), flag.Name, err)
			}
			err := flag.Value.Set(pair[1])
			list, isList := flag.Value.(pflag.SliceValue)
			if keptBoth := isList && len(list.GetSlice()) == 2; err == nil && !keptBoth {
				t.Errorf("%s --%s dropped its first value", cmd.Name(), flag.Name)
			}
		})
	}
}

// busyService turns calls away until it has had enough of them.
type busyService struct {
	berthv1.UnimplementedDecisionServiceServer
	refusals atomic.Int32
	verdict  berthv1.Simulation_Verdict
}

func (s *busyService) Simulate(_ *berthv1.SimulateRequest, stream berthv1.DecisionService_SimulateServer) error {
	if s.refusals.Add(-1) >= 0 {
		busy, _ := status.New(codes.ResourceExhausted, "2 simulations are running").
			WithDetails(&errdetails.ErrorInfo{Reason: "OVERLOADED"})
		return busy.Err()
	}
	result := &berthv1.Simulation{Verdict: s.verdict}
	return stream.Send(&berthv1.SimulateResponse{Update: &berthv1.SimulateResponse_Result{Result: result}})
}

func TestABusyServiceIsRetried(t *testing.T) {
	for _, c := range []struct {
		refusals      int32
		verdict       berthv1.Simulation_Verdict
		timeout, says string
		status        int
	}{
		{2, berthv1.Simulation_VERDICT_FITS, "0", "busy", 0},
		{1000, berthv1.Simulation_VERDICT_FITS, "300ms", "Error", 1},
		{0, berthv1.Simulation_VERDICT_UNSPECIFIED, "0", "older than this command", 1},
	} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		service := &busyService{verdict: c.verdict}
		service.refusals.Store(c.refusals)
		server := grpc.NewServer()
		berthv1.RegisterDecisionServiceServer(server, service)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)

		got := berth(t, "", "simulate", "--drain", "n1", "--request-timeout", c.timeout, "--server", listener.Addr().String())
		if got.status != c.status || !strings.Contains(got.stderr, c.says) {
			t.Errorf("after %d refusals: got %+v, want status %d and %q", c.refusals, got, c.status, c.says)
		}
	}
}
