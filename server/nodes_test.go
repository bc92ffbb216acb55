package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/structpb"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
)

// mappedService serves testdata/node_map.yaml, whose opening comment has the figures.
func mappedService(t *testing.T) *Service {
	t.Helper()
	contents, err := files.Load("testdata/node_map.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	return newService(t, Source{Objects: contents.Objects}, Config{})
}

func mustMapNodes(t *testing.T, s *Service, req *berthv1.MapNodesRequest) *berthv1.MapNodesResponse {
	t.Helper()
	resp, err := s.MapNodes(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

// compareWithText compares a message with one in the text format.
func compareWithText(t *testing.T, got proto.Message, text string) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMapNodesAddsUpEachResource(t *testing.T) {
	got := mustMapNodes(t, mappedService(t), &berthv1.MapNodesRequest{})
	got.Groups = nil
	compareWithText(t, got, `
group_by: "topology.kubernetes.io/zone"
resource {name: "cpu" type: TYPE_CPU}
label_keys: ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]
rooms {
  resource {name: "cpu" type: TYPE_CPU} total: 89000 used: 8500 free: 81500
  largest {node: "a2" amount: 2500 cpu: 2500 memory: 700}
  largest_tolerating {node: "gpu" amount: 15000 cpu: 15000 memory: 900}
}
rooms {
  resource {name: "memory" type: TYPE_MEMORY} total: 6000 used: 600 free: 5400
  largest {node: "a1" amount: 900 cpu: 1000 memory: 900}
}
rooms {resource {name: "pods" type: TYPE_PODS} total: 51 used: 5 free: 46}
rooms {
  resource {name: "driver:fpga.example.com" type: TYPE_DEVICES} total: 3 used: 1 free: 2
  largest {node: "a1" amount: 2 cpu: 1000 memory: 900}
}
rooms {
  resource {name: "example.com/gpu" type: TYPE_DEVICES} total: 4 used: 1 free: 3
  largest_tolerating {node: "gpu" amount: 3 cpu: 15000 memory: 900}
}
rooms {
  resource {name: "class:local" type: TYPE_STORAGE} total: 600 used: 300 free: 300
  largest {node: "a1" amount: 200 cpu: 1000 memory: 900}
}
rooms {
  resource {name: "class:lvm" type: TYPE_STORAGE} total: 500 used: 150 free: 350
  largest {node: "a2" amount: 350 cpu: 2500 memory: 700}
}`)
}

func TestMapNodesGroupsByALabel(t *testing.T) {
	s := mappedService(t)
	for _, test := range []struct {
		request *berthv1.MapNodesRequest
		want    []string
	}{
		{&berthv1.MapNodesRequest{}, []string{
			"a, 3500 free: a1 3000/4000, a2 1500/4000",
			"b, 47000 free: cordoned 0/32000 cordoned, gpu 1000/16000 tainted",
			"unlabelled, 31000 free: no-slot 1000/32000, overcommitted 2000/1000",
		}},
		{&berthv1.MapNodesRequest{GroupBy: "absent", Resource: "class:local"}, []string{
			"unlabelled, 300 free: a1 300/600, a2 0/0, cordoned 0/0 cordoned, gpu 0/0 tainted, no-slot 0/0, overcommitted 0/0",
		}},
	} {
		var got []string
		for _, group := range mustMapNodes(t, s, test.request).GetGroups() {
			got = append(got, describeGroup(group))
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%v (-want +got):\n%s", test.request, diff)
		}
	}
}

func describeGroup(group *berthv1.NodeGroup) string {
	var nodes []string
	for _, node := range group.GetNodes() {
		text := fmt.Sprintf("%s %d/%d", node.GetName(), node.GetUsed(), node.GetTotal())
		if node.GetCordoned() {
			text += " cordoned"
		}
		if node.GetTainted() {
			text += " tainted"
		}
		nodes = append(nodes, text)
	}
	name := group.GetValue()
	if group.GetUnlabelled() {
		name = "unlabelled"
	}
	return fmt.Sprintf("%s, %d free: %s", name, group.GetRoom().GetFree(), strings.Join(nodes, ", "))
}

func TestTheLargestPodFitsAndNoLargerOne(t *testing.T) {
	s := mappedService(t)
	feasible := func(cpu, memory int64, tolerations string) string {
		manifest := &structpb.Struct{}
		err := manifest.UnmarshalJSON(fmt.Appendf(nil, `{"spec": {"tolerations": [%s], "containers": [
			{"name": "a", "image": "a", "resources": {"requests": {"cpu": "%dm", "memory": "%d"}}}]}}`, tolerations, cpu, memory))
		if err != nil {
			t.Fatal(err)
		}
		pod := &berthv1.Pod{Source: &berthv1.Pod_Manifest{Manifest: manifest}}
		filtered, err := s.Filter(t.Context(), &berthv1.FilterRequest{Pod: pod})
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(filtered.GetFeasible(), ",")
	}
	cpu := mustMapNodes(t, s, &berthv1.MapNodesRequest{}).GetRooms()[0]
	for tolerations, pod := range map[string]*berthv1.LargestPod{
		"":                                     cpu.GetLargest(),
		`{"key": "gpu", "operator": "Exists"}`: cpu.GetLargestTolerating(),
	} {
		if got := feasible(pod.GetAmount(), pod.GetMemory(), tolerations); got != pod.GetNode() {
			t.Errorf("%v fits %q", pod, got)
		}
		if got := feasible(pod.GetAmount()+1, 1, tolerations); got != "" {
			t.Errorf("a pod larger than %v fits %q", pod, got)
		}
	}
}

func TestMapNodesBoundsAnOddNode(t *testing.T) {
	var resources, labels []string
	for i := range 1000 {
		resources = append(resources, fmt.Sprintf(`example.com/r%d: "1"`, i))
		labels = append(labels, fmt.Sprintf("k%d: v", i))
	}
	const node = "---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, status: {allocatable: {%s}}}\n"
	text := fmt.Sprintf(node, "odd", strings.Join(labels, ", "), "memory: 7Ei, "+strings.Join(resources, ", ")) +
		fmt.Sprintf(node, "huge", "k999: v", `memory: 7Ei, example.com/r999: "1"`)
	contents, err := files.Load(files.Stdin, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	got := mustMapNodes(t, newService(t, Source{Objects: contents.Objects}, Config{}), &berthv1.MapNodesRequest{})
	rooms, keys := got.GetRooms(), got.GetLabelKeys()
	if len(rooms) != 32 || len(keys) != 200 {
		t.Fatalf("got %d rooms and %d label keys, want 32 and 200", len(rooms), len(keys))
	}
	if rooms[31].GetResource().GetName() != "example.com/r999" || keys[199] != "k999" {
		t.Errorf("the lists end with %v and %q, want what both nodes have", rooms[31], keys[199])
	}
	if total := rooms[0].GetTotal(); total < 7<<60 {
		t.Errorf("the total of memory wrapped around to %d", total)
	}
}

func TestDescribeNode(t *testing.T) {
	got, err := mappedService(t).DescribeNode(t.Context(), &berthv1.DescribeNodeRequest{Name: "gpu"})
	if err != nil {
		t.Fatal(err)
	}
	got.Rooms = got.GetRooms()[2:]
	compareWithText(t, got, `
name: "gpu"
labels {key: "topology.kubernetes.io/zone" value: "b"}
taints: "gpu=yes:NoSchedule"
rooms {resource {name: "pods" type: TYPE_PODS} total: 10 used: 1 free: 9}
rooms {
  resource {name: "example.com/gpu" type: TYPE_DEVICES} total: 4 used: 1 free: 3
  largest_tolerating {node: "gpu" amount: 3 cpu: 15000 memory: 900}
}
pods {
  pod {kind: "Pod" namespace: "ml" name: "train"}
  controller {kind: "Job" namespace: "ml" name: "train"}
  priority: 7
  requests [{key: "cpu" value: 1000}, {key: "memory" value: 100}, {key: "pods" value: 1}, {key: "example.com/gpu" value: 1}]
}`)
}

func TestNodeCallsRefuseBadInput(t *testing.T) {
	s := mappedService(t)
	long := strings.Repeat("x", maxMapNameBytes+1)
	_, unknown := s.DescribeNode(t.Context(), &berthv1.DescribeNodeRequest{Name: "absent"})
	_, unnamed := s.DescribeNode(t.Context(), &berthv1.DescribeNodeRequest{})
	_, longKey := s.MapNodes(t.Context(), &berthv1.MapNodesRequest{GroupBy: long})
	_, longResource := s.MapNodes(t.Context(), &berthv1.MapNodesRequest{Resource: long})
	got := []codes.Code{status.Code(unknown), status.Code(unnamed), status.Code(longKey), status.Code(longResource)}
	want := []codes.Code{codes.NotFound, codes.InvalidArgument, codes.InvalidArgument, codes.InvalidArgument}
	if !cmp.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNodeCallsLeaveTheLiveEngineToAScheduler(t *testing.T) {
	for name, call := range map[string]func(*Service) (proto.Message, error){
		"MapNodes": func(s *Service) (proto.Message, error) { return s.MapNodes(t.Context(), &berthv1.MapNodesRequest{}) },
		"DescribeNode": func(s *Service) (proto.Message, error) {
			return s.DescribeNode(t.Context(), &berthv1.DescribeNodeRequest{Name: "a1"})
		},
	} {
		s := mappedService(t)
		s.scheduleStreams.Add(1)
		if _, err := call(s); err != nil || s.forks.count() != 1 {
			t.Errorf("%s: got error %v and %d forks, want an answer from a fork", name, err, s.forks.count())
		}
	}
}

func TestSimulateMapsTheOutcome(t *testing.T) {
	s := mappedService(t)
	stream := &fakeStream[berthv1.SimulateResponse]{ctx: t.Context()}
	err := s.Simulate(&berthv1.SimulateRequest{
		RemoveNodes: []string{"a2"}, AddNodes: 1, Like: "a1", Map: &berthv1.MapNodesRequest{},
	}, stream)
	if err != nil {
		t.Fatal(err)
	}
	result := stream.sent[len(stream.sent)-1].GetResult()
	want := "a, 3500 free: a1 3000/4000, " + result.GetAddedNodes()[0] + " 1500/4000"
	if got := describeGroup(result.GetMap().GetGroups()[0]); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
