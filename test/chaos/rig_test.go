package chaos

import (
	"context"
	"errors"
	"flag"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/test/testbed"
)

var cluster *testbed.Cluster

func TestMain(m *testing.M) {
	flag.Parse()
	if *soakFaults > 0 {
		if err := runSoak(); err != nil {
			log.Fatal(err)
		}
		return
	}
	options := testbed.Options{
		ControllerResync: 2 * time.Second,
		// Each costs processor time, and does nothing for administrators on loopback.
		APIServerFlags: []string{"--feature-gates=WatchListCompression=false", "--enable-priority-and-fairness=false"},
	}
	if withGangs() {
		options.APIServerFlags = append(options.APIServerFlags, apiServerGangFlags...)
	}
	var err error
	cluster, err = testbed.Start(context.Background(), options)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(cluster.Finish(m.Run()))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is two replicas and their schedulers, with a proxy on every path:
//
//	scheduler -> streamProxy -> replica -> watchProxy -> API server
//	scheduler -> bindProxy -> API server
type rig struct {
	recorder *recorder
	replicas [2]*replica
	binds    *bindProxy

	schedulerOptions testbed.SchedulerOptions
	// schedulers are in the order that they started, so the first one leads.
	schedulers []scheduler
	started    int
	// retired holds the cycles of schedulers that are gone.
	retired []clientshim.Cycles
	// retiredAhead counts their answers ahead, by outcome.
	retiredAhead map[string]int64
}

// scheduler is a berth-scheduler process with a proxy of its own to the API server.
type scheduler struct {
	*testbed.Scheduler
	// id is its number in each write.
	id    int
	proxy *testbed.Proxy
}

func (s scheduler) stop() {
	s.Stop()
	s.proxy.Stop()
}

// newRig starts the replicas, and empties the cluster after the test.
func newRig(t *testing.T, tamper tamper, options testbed.SchedulerOptions) *rig {
	t.Helper()
	ctx := t.Context()
	t.Cleanup(func() { must(t, cluster.Reset(context.WithoutCancel(ctx))) })
	recorder, err := startRecorder(ctx, cluster.Client)
	must(t, err)
	r := &rig{recorder: recorder, binds: newBindProxy(recorder, rand.New(rand.NewPCG(*seed, 0)))}
	r.retiredAhead = map[string]int64{}

	for i := range r.replicas {
		watch := newWatchProxy()
		proxy, err := cluster.StartProxy(watch.intercept)
		must(t, err)
		t.Cleanup(proxy.Stop)
		endpoint, err := startStreamProxy(ctx, tamper)
		must(t, err)
		t.Cleanup(endpoint.stop)
		r.replicas[i] = &replica{watch: watch, apiServer: proxy, endpoint: endpoint}
		must(t, r.replicas[i].start(ctx))
		t.Cleanup(r.replicas[i].stop)
		options.Endpoints = append(options.Endpoints, endpoint.address)
	}

	// The periodic retry would hide a lost wake-up.
	options.Flags = append(options.Flags, "--pod-max-in-unschedulable-pods-duration=24h")
	r.schedulerOptions = options
	t.Cleanup(func() {
		for _, scheduler := range r.schedulers {
			scheduler.stop()
		}
	})
	return r
}

func (r *rig) addScheduler(ctx context.Context) error {
	id := r.started
	r.started++
	proxy, err := cluster.StartProxy(func(apiServer http.Handler) http.Handler { return r.binds.intercept(id, apiServer) })
	if err != nil {
		return err
	}
	options := r.schedulerOptions
	options.Kubeconfig = proxy.Kubeconfig
	process, err := cluster.ExecScheduler(ctx, options)
	if err != nil {
		return err
	}
	r.schedulers = append(r.schedulers, scheduler{process, id, proxy})
	return nil
}

func (r *rig) killOldest(ctx context.Context) error {
	return r.endOldest(ctx, func(s scheduler) error { return s.Process.Kill() })
}

// endOldest ends the scheduler that started first, and keeps its counts.
func (r *rig) endOldest(ctx context.Context, end func(scheduler) error) error {
	oldest := r.schedulers[0]
	cycles, err := oldest.Cycles(ctx)
	if err := errors.Join(err, oldest.addAnswersAhead(ctx, r.retiredAhead), end(oldest)); err != nil {
		return err
	}
	r.recorder.update(func(h *history) { h.leaderDeaths = append(h.leaderDeaths, time.Now()) })
	oldest.stop()
	r.schedulers = slices.Delete(r.schedulers, 0, 1)
	r.retired = append(r.retired, cycles)
	return nil
}

// serving returns the replica that decided last, and then the other.
func (r *rig) serving() (active, spare *replica) {
	if r.replicas[1].endpoint.seen().lastPlace.After(r.replicas[0].endpoint.seen().lastPlace) {
		return r.replicas[1], r.replicas[0]
	}
	return r.replicas[0], r.replicas[1]
}

// swap moves the schedulers to the other replica, while both stay up.
func (r *rig) swap() (undo func()) {
	active, _ := r.serving()
	active.endpoint.route("")
	return func() { active.endpoint.route(active.service.Address) }
}

func (r *rig) heal() {
	r.binds.heal()
	for _, replica := range r.replicas {
		replica.watch.heal()
	}
}

// atRest returns the whole history, or fails while a pod that fits is pending
// or an assumption is open.
func (r *rig) atRest(ctx context.Context) (history, error) {
	if writing, _ := r.binds.counts(); writing > 0 {
		return history{}, errors.New("a binding is in progress")
	}
	h, err := r.recorder.completeWith(ctx, history.stranded)
	if err != nil {
		return h, err
	}
	if orphans := h.orphanedClaims(); len(orphans) > 0 {
		return h, errors.New("the pod of a ResourceClaim is gone: " + orphans[0].Name)
	}
	return h, errors.Join(r.replicas[0].clean(ctx, h), r.replicas[1].clean(ctx, h))
}

// cycles adds up who decided, over every scheduler so far.
func (r *rig) cycles(ctx context.Context) (clientshim.Cycles, error) {
	all := clientshim.Cycles{Standby: map[string]int64{}, Waited: map[string]int64{}}
	add := func(cycles clientshim.Cycles) {
		all.Service += cycles.Service
		all.Preemptions.Service += cycles.Preemptions.Service
		all.Preemptions.Standby += cycles.Preemptions.Standby
		for reason, count := range cycles.Standby {
			all.Standby[reason] += count
		}
		for reason, count := range cycles.Waited {
			all.Waited[reason] += count
		}
	}
	for _, cycles := range r.retired {
		add(cycles)
	}
	for _, scheduler := range r.schedulers {
		cycles, err := scheduler.Cycles(ctx)
		if err != nil {
			return all, err
		}
		add(cycles)
	}
	return all, nil
}

func (s scheduler) addAnswersAhead(ctx context.Context, byOutcome map[string]int64) error {
	metrics, err := s.Metrics(ctx)
	for _, sample := range metrics["berth_shim_answers_ahead_total"].GetMetric() {
		byOutcome[sample.GetLabel()[0].GetValue()] += int64(sample.GetCounter().GetValue())
	}
	return err
}

func total(byReason map[string]int64) (cycles int64) {
	for _, count := range byReason {
		cycles += count
	}
	return cycles
}
