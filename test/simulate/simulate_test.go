package simulate

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/testbed"
)

var (
	cases     = flag.Int("cases", batchSize, "how many random cases to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first case")
)

const (
	// batchSize is how many cases share a control plane, and wait for it together.
	batchSize = 40
	// retryPatience covers a controller's backoff after a quota has refused a pod.
	retryPatience = 30 * time.Second
)

// trial is a case with what was known before its change.
type trial struct {
	*scenario
	dump    []kinds.Object
	pods    string
	running map[string]int
	result  *simulation.Result
}

func TestVerdictsComeTrue(t *testing.T) {
	verdicts := map[simulation.Verdict]int{}
	for done := 0; done < *cases; done += batchSize {
		var batch []*trial
		for i := done; i < min(done+batchSize, *cases); i++ {
			batch = append(batch, &trial{scenario: draw(*firstSeed + uint64(i))})
		}
		t.Run(fmt.Sprint("from seed ", batch[0].seed), func(t *testing.T) {
			runBatch(t, batch)
			for _, trial := range batch {
				verdicts[trial.result.Verdict]++
			}
		})
	}
	t.Logf("%d cases: %d fit, %d do not fit, %d not judged",
		*cases, verdicts[simulation.Fits], verdicts[simulation.DoesNotFit], verdicts[simulation.NotJudged])
	rarer := min(verdicts[simulation.Fits], verdicts[simulation.DoesNotFit])
	if *cases >= batchSize && !t.Failed() && rarer <= verdicts[simulation.NotJudged] {
		t.Error("cases that fit, and cases that do not, should each outnumber those that are not judged")
	}
}

func runBatch(t *testing.T, batch []*trial) {
	ctx := t.Context()
	c := startControlPlane(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	forEach := func(do func(context.Context, *scenario) error) error {
		var group errgroup.Group
		group.SetLimit(workers)
		for _, trial := range batch {
			group.Go(func() error { return do(ctx, trial.scenario) })
		}
		return group.Wait()
	}

	check(c.Create(ctx, sharedClasses...))
	check(forEach(c.build))
	check(c.settle(ctx))
	check(forEach(c.limit))
	all := c.listAll(ctx)
	for _, trial := range batch {
		trial.dump = slices.DeleteFunc(slices.Clone(all), trial.isForeign)
		trial.pods = c.describe(trial.scenario)
		trial.running = c.running(trial.scenario)
		trial.result = must(trial.simulate(ctx))
	}
	check(forEach(c.makeChange))
	check(c.settle(ctx))

	patient, cancel := context.WithTimeout(ctx, retryPatience)
	defer cancel()
	for _, trial := range batch {
		shortfall := c.shortfall(trial.scenario, trial.running)
		if shortfall != nil && trial.result.Verdict == simulation.Fits {
			shortfall = testbed.Eventually(patient, func(context.Context) error {
				return c.shortfall(trial.scenario, trial.running)
			})
		}
		switch verdict := trial.result.Verdict; {
		case verdict == simulation.NotJudged:
			t.Logf("seed %d (%s) is not judged: %s; in the cluster: %v",
				trial.seed, trial.change, trial.result.Unjudged[0].Reason, shortfall)
		case (verdict == simulation.Fits) != (shortfall == nil):
			t.Errorf("seed %d (%s %s%s): the verdict is %q, and the cluster's shortfall %v\nbefore:\n%safter:\n%sfiles: %s",
				trial.seed, trial.change, trial.drained, trial.removed, verdict, shortfall,
				trial.pods, c.describe(trial.scenario), trial.save())
		}
	}
}

// listAll returns every object of the kinds that Berth reads.
func (c *controlPlane) listAll(ctx context.Context) (all []kinds.Object) {
	client := must(dynamic.NewForConfig(c.Config))
	for _, info := range kinds.All {
		list, err := client.Resource(info.Resource).List(ctx, metav1.ListOptions{})
		if info.Is(kinds.Optional) && apierrors.IsNotFound(err) {
			continue
		}
		for _, item := range must(list, err).Items {
			typed := must(scheme.Scheme.New(item.GroupVersionKind()))
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, typed); err != nil {
				panic(err)
			}
			all = append(all, typed.(kinds.Object))
		}
	}
	return all
}

// isForeign reports whether obj is another case's.
func (s *scenario) isForeign(obj kinds.Object) bool {
	name := obj.GetNamespace()
	if name == "" {
		name = obj.GetName()
	}
	return strings.HasPrefix(name, "case-") && !strings.HasPrefix(name+"-", s.name+"-")
}

func (trial *trial) simulate(ctx context.Context) (*simulation.Result, error) {
	state := engine.New()
	for _, obj := range trial.dump {
		state.Put(engine.NewRecord(obj))
	}
	var request simulation.Request
	switch {
	case trial.drained != "":
		request.DrainNodes = []string{trial.drained}
	case trial.removed != "":
		request.RemoveNodes = []string{trial.removed}
	default:
		if _, err := request.Manifests.Add(trial.manifest()); err != nil {
			return nil, err
		}
	}
	return simulation.RunInPlace(ctx, state, request)
}

// save writes the case as files for berth simulate, and returns their directory.
func (trial *trial) save() string {
	dir := must(os.MkdirTemp("", "berth-"+trial.name+"-"))
	var cluster []byte
	for _, obj := range trial.dump {
		obj.SetManagedFields(nil)
		cluster = slices.Concat(cluster, []byte("---\n"), must(yaml.Marshal(obj)))
	}
	files := map[string][]byte{"cluster.yaml": cluster}
	if trial.applied != nil {
		_, files["manifest.json"] = trial.manifest()
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err.Error()
		}
	}
	return dir
}
