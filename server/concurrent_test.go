package server

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
)

var concurrentSeed = flag.Uint64("concurrent.seed", 1, "Seeds the test of concurrent use.")

const crowdNodes, crowdPods = 12, 60

// crowdSpecs give each index work. POD stands for the pod's name.
var crowdSpecs = []string{
	`containers: [{name: app, image: app, resources: {requests: {cpu: "1"}}}]`,
	`containers: [{name: app, image: app, ports: [{containerPort: 80, hostPort: 80}]}]`,
	`containers: [{name: app, image: app}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
	 [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: app-2}}}]}}`,
	`containers: [{name: app, image: app}], topologySpreadConstraints:
	 [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: app-3}}}]`,
	`containers: [{name: app, image: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: POD}}]`,
}

// crowd is the truth about a changing cluster, which it feeds to an engine as a watch would.
type crowd struct {
	engine    *engine.Engine
	templates []kinds.Object
	pods      []*corev1.Pod

	mu      sync.Mutex
	version int
	// objects holds what exists, by the index of its template.
	objects map[int]kinds.Object
}

func newCrowd(t *testing.T, e *engine.Engine) *crowd {
	t.Helper()
	documents := []string{"", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local},
		provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`}
	for i := range crowdNodes {
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Node,
			metadata: {name: node-%[1]d, labels: {kubernetes.io/hostname: node-%[1]d}}, status: {allocatable: {cpu: "2", memory: 2Gi, pods: "10"}}}`, i),
			fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk-%[1]d}, status: {phase: Available},
			spec: {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /disk}, nodeAffinity:
			{required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-%[1]d]}]}]}}}}`, i))
	}
	for i := range crowdPods {
		name, app := fmt.Sprint("pod-", i), i%len(crowdSpecs)
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: app-%d}}, spec: {%s}}`,
			name, app, strings.ReplaceAll(crowdSpecs[app], "POD", name)))
		if strings.Contains(crowdSpecs[app], "POD") {
			documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
				spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name))
		}
	}
	contents, err := files.Load("-", strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	c := &crowd{engine: e, templates: contents.Objects, objects: map[int]kinds.Object{}}
	for i, template := range c.templates {
		template.SetUID(types.UID(strconv.Itoa(i)))
		if pod, ok := template.(*corev1.Pod); ok {
			c.pods = append(c.pods, pod)
		}
		c.put(i, rand.New(rand.NewPCG(*concurrentSeed, uint64(i))))
	}
	return c
}

func (c *crowd) stamp(object kinds.Object) kinds.Object {
	object = object.DeepCopyObject().(kinds.Object)
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version))
	return object
}

// put adds an object, or moves a node to some zone, or may bind a pod.
func (c *crowd) put(i int, random *rand.Rand) {
	was, exists := c.objects[i]
	if !exists {
		was = c.templates[i]
	}
	c.objects[i] = c.stamp(was)
	switch object := c.objects[i].(type) {
	case *corev1.Node:
		object.Labels["zone"] = strconv.Itoa(random.IntN(3))
	case *corev1.Pod:
		if object.Spec.NodeName == "" && random.IntN(3) == 0 {
			object.Spec.NodeName = fmt.Sprint("node-", random.IntN(crowdNodes))
		}
	}
	c.engine.Put(engine.NewRecord(c.objects[i]))
}

func (c *crowd) change(random *rand.Rand) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := random.IntN(len(c.templates))
	kind, _ := kinds.Of(c.templates[i])
	was, exists := c.objects[i]
	switch roll := random.IntN(20); {
	case !exists || roll > 4 || kind == kinds.StorageClass:
		c.put(i, random)
	case roll > 0:
		delete(c.objects, i)
		c.engine.Delete(engine.NewRecord(c.stamp(was)))
	default: // a deletion that only a list shows
		delete(c.objects, i)
		c.version++
		c.engine.Store().Replace(kind, c.records(kind), strconv.Itoa(c.version))
	}
}

func (c *crowd) records(kind kinds.Kind) (records []engine.Record) {
	for object := range maps.Values(c.objects) {
		if record := engine.NewRecord(object); record.Kind() == kind {
			records = append(records, record)
		}
	}
	return records
}

// somePod returns a pod as it was while pending, which it may no longer be.
func (c *crowd) somePod(random *rand.Rand) (*berthv1.Pod, types.UID) {
	pod := c.pods[random.IntN(len(c.pods))].DeepCopy()
	pod.ResourceVersion = "1"
	data, _ := pod.Marshal() // generated code, which cannot fail
	return &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: data}}, pod.UID
}

func (c *crowd) wakeUp(random *rand.Rand) *berthv1.ShouldRequeueRequest {
	gone, _ := c.somePod(random)
	refused, _ := c.somePod(random)
	return &berthv1.ShouldRequeueRequest{
		Event: &berthv1.Event{Old: &berthv1.Object{Kind: "Pod", Source: &berthv1.Object_Encoded{Encoded: gone.GetEncoded()}}},
		Pods:  []*berthv1.RefusedPod{{Pod: refused, RejectedBy: []string{"NodeResourcesFit", "InterPodAffinity", "PodTopologySpread"}}},
	}
}

// read makes each unary call, and checks that Filter saw one state of the nodes.
func (c *crowd) read(ctx context.Context, client berthv1.DecisionServiceClient, random *rand.Rand) error {
	pod, _ := c.somePod(random)
	filtered, filterErr := client.Filter(ctx, &berthv1.FilterRequest{Pod: pod})
	_, scoreErr := client.Score(ctx, &berthv1.ScoreRequest{Pod: pod, Breakdown: true})
	_, wakeErr := client.ShouldRequeue(ctx, c.wakeUp(random))
	if err := errors.Join(filterErr, scoreErr, wakeErr); err != nil {
		return err
	}
	nodes := len(filtered.GetFeasible())
	for _, rejection := range filtered.GetRejections() {
		nodes += len(rejection.GetNodes())
	}
	if !strings.HasPrefix(filtered.GetSummary(), fmt.Sprintf("%d/%d ", len(filtered.GetFeasible()), nodes)) {
		return fmt.Errorf("the answer disagrees with itself: %v", filtered)
	}
	return nil
}

// schedule plays one stream, and leaves it with assumptions and nominations open.
func (c *crowd) schedule(ctx context.Context, client berthv1.DecisionServiceClient, random *rand.Rand) (assumed int, err error) {
	stream, err := client.Schedule(ctx)
	if err != nil {
		return 0, err
	}
	// receive passes over wake-ups.
	receive := func() (*berthv1.ScheduleResponse, error) {
		for {
			resp, err := stream.Recv()
			if resp.GetWakeUp() == nil {
				return resp, err
			}
		}
	}
	exchange := func(req *berthv1.ScheduleRequest) (*berthv1.PlaceResponse, error) {
		if err := stream.Send(req); err != nil {
			return nil, err
		}
		resp, err := receive()
		if failure := resp.GetFailure(); failure != nil {
			return nil, errors.New(failure.GetMessage())
		}
		return resp.GetPlace(), err
	}
	_, err = exchange(&berthv1.ScheduleRequest{Id: 1, Call: &berthv1.ScheduleRequest_Hello{Hello: &berthv1.Hello{BarrierTimeoutMillis: 10_000}}})
	var changes []*berthv1.Change
	for id := uint64(2); id < 21 && err == nil; id++ {
		pod, _ := c.somePod(random)
		next, nextUID := c.somePod(random)
		var place *berthv1.PlaceResponse
		place, err = exchange(
			&berthv1.ScheduleRequest{
				Id: id, Changes: changes, Barrier: map[string]string{"Pod": c.engine.Store().Stats().Versions[kinds.Pod]},
				Call: &berthv1.ScheduleRequest_Place{Place: &berthv1.PlaceRequest{Pod: pod, Next: []*berthv1.Pod{next}}},
			})
		changes = []*berthv1.Change{{Kind: &berthv1.Change_Forget{Forget: string(nextUID)}}}
		if place.GetNode() == "" {
			changes = append(changes, &berthv1.Change{Kind: &berthv1.Change_Nominate{Nominate: &berthv1.Nomination{Pod: pod, Node: "node-0"}}})
			continue
		}
		changes = append(changes, &berthv1.Change{Kind: &berthv1.Change_Assume{Assume: &berthv1.Assumption{Pod: pod, Node: place.GetNode(), Volumes: place.GetVolumes()}}})
		assumed = max(assumed, c.engine.Store().Stats().Assumptions)
	}
	if err := errors.Join(err, stream.CloseSend()); err != nil {
		return assumed, err
	}
	if _, err := receive(); !errors.Is(err, io.EOF) {
		return assumed, fmt.Errorf("the stream did not end cleanly: %w", err)
	}
	return assumed, nil
}

// behaviour is all that an engine shows of its state.
type behaviour struct {
	Objects     map[kinds.Kind]int
	Assumptions int
	Filtered    map[string]engine.Filtered
	Rankings    map[string]engine.Ranking
}

func (c *crowd) behaviourOf(t *testing.T, e *engine.Engine, profile *engine.Profile) behaviour {
	t.Helper()
	stats := e.Store().Stats()
	b := behaviour{stats.Objects, stats.Assumptions, map[string]engine.Filtered{}, map[string]engine.Ranking{}}
	for _, pod := range c.pods {
		candidate := engine.NewPendingPod(pod)
		query := engine.Query{Pod: candidate, Profile: profile}
		filtered, filterErr := e.Filter(context.Background(), query)
		ranking, scoreErr := e.Score(context.Background(), query, crowdNodes, true)
		if err := errors.Join(filterErr, scoreErr); err != nil {
			t.Fatal(err)
		}
		b.Filtered[pod.Name], b.Rankings[pod.Name] = filtered, ranking
	}
	return b
}

func TestConcurrentUseLeavesTheEngineAsIfFreshlyBuilt(t *testing.T) {
	t.Logf("-concurrent.seed=%d", *concurrentSeed)
	service := runService(t, Source{}, Config{})
	c, client := newCrowd(t, service.Engine()), service.client(t)

	// Each worker follows every step with events, so that they go on as long as calls do.
	var workers sync.WaitGroup
	work := func(id, steps, events int, step func(*rand.Rand) error) {
		random := rand.New(rand.NewPCG(*concurrentSeed, uint64(len(c.templates)+id)))
		workers.Go(func() {
			for range steps {
				if err := step(random); err != nil {
					t.Error(err)
					return
				}
				for range events {
					c.change(random)
				}
			}
		})
	}
	var mostAssumed [3]int
	for i := range mostAssumed {
		work(2*i, 100, 5, func(random *rand.Rand) error { return c.read(t.Context(), client, random) })
		work(2*i+1, 10, 5, func(random *rand.Rand) error {
			assumed, err := c.schedule(t.Context(), client, random)
			mostAssumed[i] = max(mostAssumed[i], assumed)
			return err
		})
	}
	workers.Wait()
	if mostAssumed == [3]int{} {
		t.Error("no assumption ever held")
	}

	fresh := engine.New()
	for _, object := range c.objects {
		fresh.Put(engine.NewRecord(object))
	}
	profile := service.profiles()[corev1.DefaultSchedulerName]
	want := c.behaviourOf(t, fresh, profile)
	// Nodes are listed in the order that an engine heard of them.
	unordered := cmp.Options{
		cmpopts.SortSlices(strings.Compare),
		cmpopts.SortSlices(func(a, b engine.NodeScore) bool { return a.Node < b.Node }),
	}
	// A stream's assumptions are released just after it ends.
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		diff := cmp.Diff(want, c.behaviourOf(t, service.Engine(), profile), unordered)
		if diff == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the engine differs (-fresh +used):\n%s", diff)
		}
	}
}
