package simulation

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth-sched/berth/server/files"
)

// FuzzManifests checks that manifests are refused or get a verdict that agrees with its counts, and repeats.
func FuzzManifests(f *testing.F) {
	for _, seed := range []string{
		web.upgraded().scaled(3).having("strategy: {rollingUpdate: {maxSurge: 50%, maxUnavailable: 1}}").yaml(),
		db.scaled(2).having(claimTemplates + ", ordinals: {start: 1}, updateStrategy: {rollingUpdate: {partition: 1}}").yaml(),
		app{kind: kindDaemonSet, name: "agent"}.yaml(),
		web.whose("resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]").yaml() + "\n---\n" + gpuTemplate,
		"{apiVersion: batch/v1, kind: Job, metadata: {name: x, annotations: {helm.sh/hook: pre-install}}, " +
			"spec: {parallelism: 2, completions: 3, template: " + oneCPUTemplate + "}}",
		argoRollout + "strategy: {blueGreen: {}}, template: " + oneCPUTemplate + "}}",
		jobSet + "[{name: w, replicas: 2, template: {spec: {template: " + oneCPUTemplate + "}}}]}}",
		leaderWorkers + "{replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: " + oneCPUTemplate + "}}}",
		database + "{resources: {cpu: 1}}}",
		node("n3", "b", 1) + "\n---\n" + budgetOf("web", "minAvailable: 50%", ""),
	} {
		f.Add(strings.ReplaceAll(seed, "\t", " "), false)
		f.Add(strings.ReplaceAll(seed, "\t", " "), true)
	}
	state := list{nodes(4, 4), web.on("n1", "n2"), db.on("n1"), localClass, localVolume("v", "n2", ""), gpuClass, gpusOn("n2", 1)}
	live, base := prepare(f, state, nil, Request{})

	f.Fuzz(func(t *testing.T, text string, drain bool) {
		documents, _ := files.Read(files.Stdin, strings.NewReader(text))
		req := base
		if drain {
			req.DrainNodes = list{"n1"}
		}
		for _, document := range documents {
			if _, err := req.Manifests.Add(document.TypeMeta, document.JSON); err != nil {
				return
			}
		}
		pods := 0
		for _, load := range req.Manifests.workloads {
			pods += 1 + load.count(nil)
		}
		if pods > 30 && pods <= MaxPods {
			return // only slow
		}
		result, err := Run(t.Context(), live, req)
		if err != nil {
			if !errors.Is(err, ErrRequest) {
				t.Errorf("the error does not blame the request: %v", err)
			}
			return
		}
		lacks := result.Unplaced+len(result.BlockedEvictions) > 0
		switch result.Verdict {
		case Fits:
			if lacks || len(result.Unjudged) > 0 {
				t.Errorf("it fits, with %+v", result)
			}
		case DoesNotFit:
			if !lacks {
				t.Errorf("it does not fit, with %+v", result)
			}
		default:
			if len(result.Unjudged) == 0 {
				t.Errorf("it is not judged, with %+v", result)
			}
		}
		if again := must(Run(t.Context(), live, req)); digest(again) != digest(result) {
			t.Errorf("first:\n%s\nand then:\n%s", digest(result), digest(again))
		}
	})
}
