package server_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// story is a cluster in which the pod named stuck is pending, with the right answer. All but cause are patterns.
type story struct {
	objects []kinds.Object
	// config is a KubeSchedulerConfiguration, if the default will not do.
	config string
	cause  string
	// says is in the headline or the nearest miss's details, and fix in the first fix.
	says, fix string
	// edits is in the first fix's edits, each as "Kind/name patch".
	edits string
	// never is in no change, anywhere in the answer.
	never string
	// unchecked says that the first fix is one that the engine cannot try.
	unchecked bool
}

func objects(all ...kinds.Object) []kinds.Object { return all }

func describeEdits(fix *berthv1.Suggestion) string {
	var edits []string
	for _, edit := range fix.GetEdits() {
		text := edit.GetObject().GetKind() + "/" + edit.GetObject().GetName()
		switch {
		case edit.GetDelete():
			text += " deleted"
		case edit.GetPatch() != nil:
			text += " " + string(must(json.Marshal(edit.GetPatch().AsMap())))
		}
		if edit.GetRecreate() {
			text += " recreated"
		}
		edits = append(edits, text)
	}
	return strings.Join(edits, "; ")
}

func allChanges(x *berthv1.Explanation) string {
	changes := x.GetDiagnosis().GetFixes()
	misses := x.GetMisses()
	for _, obstacle := range x.GetObstacles() {
		misses = append(misses, obstacle.GetExample())
	}
	for _, miss := range misses {
		for _, finding := range miss.GetFindings() {
			changes = append(changes, finding.GetChanges()...)
		}
	}
	var lines []string
	for _, change := range changes {
		lines = append(lines, change.GetText()+": "+describeEdits(change))
	}
	return strings.Join(lines, "\n")
}

func tell(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			p := puzzle{objects: s.objects}
			if err := yaml.UnmarshalStrict([]byte(s.config), &p.config); err != nil {
				t.Fatal(err)
			}
			service := p.service()
			ask := func() *berthv1.Explanation {
				stuck := &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: &berthv1.PodRef{Name: "stuck"}}}
				return must(service.Explain(t.Context(), &berthv1.ExplainRequest{Pod: stuck})).GetExplanation()
			}
			x := ask()
			if again := ask(); !proto.Equal(x, again) {
				t.Errorf("the trials left a trace: got %v, and then %v", x, again)
			}
			if x.GetDiagnosis().GetCause() != s.cause {
				t.Fatalf("got the cause %q, want %q: %s\n%s", x.GetDiagnosis().GetCause(), s.cause,
					x.GetHeadline(), allChanges(x))
			}
			said := x.GetHeadline()
			for _, finding := range append(x.GetMisses(), nil)[0].GetFindings() {
				said += " (" + finding.GetDetail() + ")"
			}
			first := x.GetDiagnosis().GetFixes()[0]
			for _, pair := range [][2]string{{s.says, said}, {s.fix, first.GetText()}, {s.edits, describeEdits(first)}} {
				if !regexp.MustCompile(pair[0]).MatchString(pair[1]) {
					t.Errorf("got %q, want %q in it", pair[1], pair[0])
				}
			}
			if first.GetChecked() == s.unchecked {
				t.Errorf("%q: checked is %v", first.GetText(), first.GetChecked())
			}
			if s.never != "" && regexp.MustCompile(s.never).MatchString(allChanges(x)) {
				t.Errorf("a change matches %q:\n%s", s.never, allChanges(x))
			}
		})
	}
}

func TestAdviceSeesRollouts(t *testing.T) {
	apart := podTerm("podAntiAffinity", hostname, selects("app: shop"))
	zonesApart := podTerm("podAntiAffinity", zone, selects("app: shop"))
	daemon := func(revision string) string {
		return "{metadata: {labels: {controller-revision-hash: " + revision + "}}}"
	}
	agent := ownedBy("apps/v1", "DaemonSet", "agent")
	onePod := spec("accessModes: [ReadWriteOncePod]")
	tell(t, map[string]story{
		"anti-affinity fills every node": {
			objects: objects(aNode("a"), aNode("b"), aPod("old-a", "a", ofShop("r1"), apart),
				aPod("old-b", "b", ofShop("r1"), apart), aPod("stuck", "", ofShop("r2"), apart)),
			cause: "OldRevision", says: "rollout of Deployment shop is deadlocked", fix: "maxUnavailable: 1",
			never: "move pod",
			edits: `^Deployment/shop {"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}$`,
		},
		"anti-affinity fills every zone, and a percentage rounds to none": {
			objects: objects(aNode("a", labelled(zone+": x")), aNode("b", labelled(zone+": x")),
				shopDeployment(1, "25%", aPod("", "", zonesApart)),
				aPod("old", "b", ofShop("r1"), zonesApart), aPod("stuck", "", ofShop("r2"), zonesApart)),
			cause: "OldRevision", fix: "maxUnavailable: 1", never: "move pod|add a node",
		},
		"a host port, with one pod unavailable already": {
			objects: objects(aNode("a"), shopDeployment(2, "1", aPod("", "", hostPort)),
				aPod("old", "a", ofShop("r1"), hostPort), aPod("stuck", "", ofShop("r2"), hostPort)),
			cause: "OldRevision", says: "host port 443", fix: "maxUnavailable: 2", never: "move pod",
		},
		"a claim for one pod": {
			objects: objects(aNode("a"), aNode("b"), boundClaim("db", onePod), diskOf("db", onePod),
				aPod("old", "a", ofShop("r1"), mounts("db")), aPod("stuck", "", ofShop("r2"), mounts("db"))),
			cause: "OldRevision", says: "ReadWriteOncePod", fix: "maxUnavailable: 1", never: "stop pod",
		},
		"a disk that two old pods hold on a cordoned node": {
			objects: objects(aNode("a", spec("unschedulable: true")), aNode("b"), boundClaim("db"), diskOf("db"),
				shopDeployment(2, "0", aPod("", "", mounts("db"))), aPod("old-1", "a", ofShop("r1"), mounts("db")),
				aPod("old-2", "a", ofShop("r1"), mounts("db")), aPod("stuck", "", ofShop("r2"), mounts("db"))),
			cause: "OldRevision", fix: "Recreate", edits: `{"rollingUpdate":null,"type":"Recreate"}`,
		},
		"a DaemonSet surges onto its own port": {
			objects: objects(aNode("a"), aPod("old", "a", agent, daemon("r1"), hostPort),
				aPod("stuck", "", agent, daemon("r2"), hostPort)),
			cause: "OldRevision", edits: `DaemonSet/agent .*"maxSurge":0,"maxUnavailable":1`,
		},
		"a new pod is starting": {
			objects: objects(aNode("a"), aNode("b"), aPod("old", "a", ofShop("r1"), apart),
				aPod("new", "b", ofShop("r2"), apart, "{status: {conditions: [{type: Ready, status: 'False'}]}}"),
				aPod("stuck", "", ofShop("r2"), apart)),
			cause: "OldRevision", fix: "wait for pod new to be ready", never: "maxUnavailable",
		},
		"one revision with more replicas than nodes": {
			objects: objects(aNode("a"), aPod("twin", "a", ofShop("r1"), apart), aPod("stuck", "", ofShop("r1"), apart)),
			cause:   "PodAntiAffinity", fix: "add a node like a", never: "move pod|maxUnavailable",
		},
		"the rollout is paused": {
			objects: objects(aNode("a"), merged(shopDeployment(1, "0", aPod("", "", hostPort)), spec("paused: true")),
				aPod("old", "a", ofShop("r1"), hostPort), aPod("stuck", "", ofShop("r2"), hostPort)),
			cause: "HostPortTaken", fix: "add a node like a", never: "maxUnavailable",
		},
		"a profile without VolumeSafety would choose a node that cannot attach the old pod's disk": {
			objects: objects(aNode("a"), aNode("b"), boundClaim("db"), diskOf("db"),
				aPod("old", "a", ofShop("r1"), mounts("db"), cpu("3")),
				aPod("stuck", "", ofShop("r2"), mounts("db"), cpu("3"))),
			config: "{profiles: [{plugins: {multiPoint: {disabled: [{name: VolumeSafety}]}}}]}",
			cause:  "NeverStarts", fix: "Recreate", unchecked: true,
		},
		"another Deployment has the port": {
			objects: objects(aNode("a"),
				aPod("other", "a", labelled("pod-template-hash: r1"), replicaOf("cart-r1"), hostPort),
				aPod("stuck", "", ofShop("r2"), hostPort)),
			cause: "HostPortTaken", fix: "add a node like a", never: "move pod|maxUnavailable",
		},
		"a spread counts the old revision": {
			objects: objects(aNode("a"), aNode("b"), aPod("filler", "b", cpu("4")),
				aPod("old", "a", labelled("app: shop, pod-template-hash: r1")),
				aPod("stuck", "", labelled("app: shop, pod-template-hash: r2"), cpu("2"), spreads(hostname))),
			cause: "OldRevision", says: "counts pod old of the old revision", edits: `"matchLabelKeys":\["pod-template-hash"\]`,
		},
		"a spread counts several old pods": {
			objects: objects(aNode("a"), aNode("b", offers("cpu: 1")), aPod("old-1", "a", ofShop("r1")),
				aPod("old-2", "a", ofShop("r1")), aPod("stuck", "", ofShop("r2"), cpu("2"), spreads(hostname))),
			cause: "OldRevision", fix: "matchLabelKeys", edits: "^Deployment/shop",
		},
	})
}

func TestAdviceSeesJobsThatHoldEachOthersDevices(t *testing.T) {
	gpus := offers("nvidia.com/gpu: 4")
	worker := func(job, name, node string, parts ...string) *corev1.Pod {
		return merged(aPod(name, node, ownedBy("batch/v1", "Job", job), limited("nvidia.com/gpu: 4")), parts...)
	}
	urgent := spec("priority: 9, preemptionPolicy: Never")
	tell(t, map[string]story{
		"two jobs": {
			objects: objects(aNode("a", gpus), aNode("b", gpus), worker("fit", "fit-0", "a"), worker("fit", "stuck", ""),
				worker("tune", "tune-0", "b"), worker("tune", "tune-1", "")),
			cause: "JobsDeadlocked", says: "Job fit and Job tune each hold", fix: "stop Job tune until Job fit",
			never: "move pod",
			edits: `^Job/tune {"spec":{"suspend":true}}$`,
		},
		"the other job's pod gets the same answer": {
			objects: objects(aNode("a", gpus), aNode("b", gpus), worker("fit", "fit-0", "a"), worker("fit", "fit-1", ""),
				worker("tune", "tune-0", "b"), worker("tune", "stuck", "")),
			cause: "JobsDeadlocked", fix: "stop Job tune until Job fit", unchecked: true,
		},
		"the most important of three goes on, and stops no more than it must": {
			objects: objects(aNode("a", gpus), aNode("b", gpus), aNode("c", gpus),
				worker("x", "x-0", "a"), worker("x", "x-1", ""), worker("w", "w-0", "b"), worker("w", "w-1", ""),
				worker("z", "z-0", "c", urgent), worker("z", "stuck", "", urgent)),
			cause: "JobsDeadlocked", fix: "stop Job x until Job z",
		},
		"the other job has all that it needs": {
			objects: objects(aNode("a", gpus), aNode("b", gpus), worker("fit", "fit-0", "a"), worker("fit", "stuck", ""),
				worker("tune", "tune-0", "b")),
			cause: "InsufficientResource", fix: "add a node like a", never: "move pod|stop",
		},
	})
}

func TestAdviceSeesWhatNeedsOnlyTime(t *testing.T) {
	together := podTerm("podAffinity", hostname, selects("app: shop"))
	onePod := spec("accessModes: [ReadWriteOncePod]")
	tell(t, map[string]story{
		"the only companion is terminating": {
			objects: objects(aNode("a", spec("unschedulable: true")), aNode("b"),
				aPod("last", "a", labelled("app: shop"), together, terminating),
				aPod("stuck", "", labelled("app: shop"), together)),
			cause: "BlockerTerminating", fix: "wait for pod last to terminate; the pod then fits b", edits: "^$",
		},
		"only one of two terminating pods matters": {
			objects: objects(aNode("a"), aPod("big", "a", cpu("3"), terminating), aPod("idle", "a", terminating),
				aPod("stuck", "", cpu("2"))),
			cause: "BlockerTerminating", fix: "wait for pod big to", never: "move pod",
		},
		"a terminating pod frees too little": {
			objects: objects(aNode("a"), aPod("big", "a", cpu("3")), aPod("small", "a", cpu("1"), terminating),
				aPod("stuck", "", cpu("3"))),
			cause: "InsufficientResource", fix: "add a node like a",
		},
		"a pod cannot finish terminating": {
			objects: objects(aNode("a", tainted("key: node.kubernetes.io/unreachable")), aNode("b"),
				boundClaim("db", onePod), diskOf("db", onePod), aPod("lost", "a", mounts("db"), terminating),
				aPod("stuck", "", mounts("db"))),
			cause: "VolumeInUse", fix: "repair a, whose kubelet", never: "wait for", unchecked: true,
		},
		"an attachment has outlived its pod": {
			objects: objects(aNode("a"), slots("a", "1"), boundClaim("logs"), diskOf("logs"), attached("logs", "a"),
				boundClaim("db"), diskOf("db"), aPod("stuck", "", mounts("db"))),
			cause: "VolumeDetaching", fix: "wait for VolumeAttachment logs-on-a", edits: "^$", never: "raise|deleted",
		},
		"the detaching node is not the nearest": {
			objects: objects(aNode("a"), aPod("filler", "a", cpu("3")), aNode("b"), slots("b", "1"), boundClaim("logs"),
				diskOf("logs"), attached("logs", "b"), boundClaim("db"), diskOf("db"),
				aPod("stuck", "", mounts("db"), cpu("2"))),
			cause: "VolumeDetaching", fix: "then fits b",
		},
		"a terminating pod's volume is still attached": {
			objects: objects(aNode("a"), slots("a", "1"), boundClaim("logs"), diskOf("logs"), attached("logs", "a"),
				aPod("logger", "a", mounts("logs"), terminating), boundClaim("db"), diskOf("db"),
				aPod("stuck", "", mounts("db"))),
			cause: "BlockerTerminating", fix: "pod logger to terminate and VolumeAttachment logs-on-a",
		},
		"the pod's own attachment": {
			objects: objects(aNode("a"), slots("a", "1"), boundClaim("db"), diskOf("db"), attached("db", "a"),
				aPod("stuck", "", mounts("db"))),
			cause: "AttachmentCountedTwice", says: "own volume db-disk twice", fix: "detached", never: "raise",
		},
		"the scheduler will preempt": {
			objects: objects(aNode("a"), aNode("b", offers("cpu: 2")), aPod("dns", "a", cpu("1"), spec("priority: 100")),
				aPod("cron", "a", cpu("2"), replicaOf("cron")), aPod("stuck", "", cpu("3"), spec("priority: 10"))),
			cause: "Preemption", says: "preempting pod cron", fix: "nothing need be done", never: "move pod",
			unchecked: true,
		},
	})
}

func TestAdviceNamesWhatIsBehindARequest(t *testing.T) {
	status := func(amount, more string) string {
		requests := "{cpu: " + amount + "}"
		return "{status: {" + more + " containerStatuses: [{name: main, allocatedResources: " + requests +
			", resources: {requests: " + requests + "}}]}}"
	}
	const deferred = "conditions: [{type: PodResizePending, status: 'True', reason: Deferred}],"
	const withOverhead = "allocatedResources: {cpu: 2500m}, resources: {requests: {cpu: 2500m}},"
	tell(t, map[string]story{
		"an init container": {
			objects: objects(aNode("a"), aPod("filler", "a", cpu("1")),
				aPod("stuck", "", cpu("1"),
					spec("initContainers: [{name: migrate, image: i, resources: {requests: {cpu: 4}}}]"))),
			cause: "InsufficientResource", says: "4 from init container migrate", edits: `"initContainers":\[{"name":"migrate"`,
		},
		"a sidecar and overhead": {
			objects: objects(aNode("a"), aPod("stuck", "", cpu("1"), spec(`runtimeClassName: vm, overhead: {cpu: 1500m},
				initContainers: [{name: proxy, image: i, restartPolicy: Always, resources: {requests: {cpu: 2}}}]`))),
			cause: "RequestTooLarge",
			says:  "2 from container proxy and 1 from container main, plus 1500m overhead of RuntimeClass vm",
		},
		"far more than any node has": {
			objects: objects(aNode("a"), aPod("agent", "a", cpu("1"), ownedBy("apps/v1", "DaemonSet", "agent")),
				aPod("stuck", "", cpu("16"))),
			cause: "RequestTooLarge", fix: "add a node with at least 17 CPU",
		},
		"a deferred resize": {
			objects: objects(aNode("a"), aPod("growing", "a", cpu("5"), status("2", deferred)),
				aPod("stuck", "", cpu("1"))),
			cause: "DeferredResize", says: "deferred resize of pod growing counts for 3 CPU more",
			fix: "take back the resize",
		},
		"a deferred resize is only a part of it": {
			objects: objects(aNode("a"), aPod("growing", "a", cpu("4"), status("3", deferred)),
				aPod("stuck", "", cpu("2"))),
			cause: "InsufficientResource", says: `\(.*deferred resize of pod growing`, never: "take back",
		},
		"overhead counted twice": {
			objects: objects(aNode("a"), aPod("vm", "a", cpu("2"),
				spec("overhead: {cpu: 500m}"), status("2", withOverhead)),
				aPod("stuck", "", cpu("1500m"))),
			cause: "OverheadCountedTwice", says: "overhead of pod vm twice, which adds 500m CPU",
		},
		"the limit on pods": {
			objects: objects(aNode("a", offers("pods: 1")), aPod("only", "a", replicaOf("only")), aPod("stuck", "")),
			cause:   "PodLimit", fix: "raise maxPods .* to at least 2", never: "move pod",
		},
		"nodes offer another resource of the vendor": {
			objects: objects(aNode("a", offers("nvidia.com/mig-1g.5gb: 7")),
				aPod("stuck", "", limited("nvidia.com/gpu: 1"))),
			cause: "ResourceNotAdvertised", says: "only nvidia.com/mig-1g.5gb", unchecked: true,
		},
		"a device plugin has stopped": {
			objects: objects(aNode("a"), aNode("b", offers("amd.com/gpu: 0"), "{status: {capacity: {amd.com/gpu: 2}}}"),
				aPod("stuck", "", limited("amd.com/gpu: 1"))),
			cause: "ResourceNotAdvertised", says: "no node offers amd.com/gpu; b has capacity 2, but allocatable 0",
			fix: "device plugin of amd.com/gpu on b", never: "Node/", unchecked: true,
		},
		"some devices are unhealthy": {
			objects: objects(aNode("a", offers("amd.com/gpu: 3"), "{status: {capacity: {amd.com/gpu: 4}}}"),
				aPod("stuck", "", limited("amd.com/gpu: 4"))),
			cause: "DevicesUnhealthy", says: "only 3 of its 4", fix: "device plugin", edits: "^$",
		},
		"huge pages": {
			objects: objects(aNode("a"), aPod("stuck", "", limited("hugepages-2Mi: 4Mi, cpu: 1"))),
			cause:   "ResourceNotAdvertised", fix: "set aside hugepages-2Mi", unchecked: true,
		},
	})
}

func TestAdviceNamesNearMatches(t *testing.T) {
	const oldZone = corev1.LabelFailureDomainBetaZone
	elsewhere := "{metadata: {namespace: data}}"
	nearCache := func(more string) string { return podTerm("podAffinity", hostname, selects("app: cache")+more) }
	tell(t, map[string]story{
		"a selector has the old key": {
			objects: objects(aNode("a"), aNode("b", labelled("kubernetes.io/arch: arm64")),
				aPod("stuck", "", spec("nodeSelector: {beta.kubernetes.io/arch: arm64}"))),
			cause: "RenamedLabel", edits: `{"beta.kubernetes.io/arch":null,"kubernetes.io/arch":"arm64"}`,
		},
		"an affinity has the new key": {
			objects: objects(aNode("a", labelled(oldZone+": x")), aPod("stuck", "", spec(`affinity: {nodeAffinity: {
				requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [
				{key: `+zone+`, operator: In, values: [x, w]}]}]}}}`))),
			cause: "RenamedLabel", fix: "select " + oldZone,
		},
		"a spread has the old key": {
			objects: objects(aNode("a", labelled(zone+": x")), aPod("stuck", "", spreads(oldZone))),
			cause:   "RenamedLabel", fix: "topologyKey to " + zone,
		},
		"a pod affinity has the old key": {
			objects: objects(aNode("a", labelled(zone+": x")), aPod("cache", "a", labelled("app: cache")),
				aPod("stuck", "", podTerm("podAffinity", oldZone, selects("app: cache")))),
			cause: "RenamedLabel", fix: "topologyKey to " + zone,
		},
		"a volume has the old key": {
			objects: objects(aNode("a", labelled(zone+": w")), aNode("b", labelled(zone+": x")), boundClaim("db"),
				diskOf("db", within(oldZone, "x")), aPod("stuck", "", mounts("db"))),
			cause: "RenamedLabel", fix: "label b " + oldZone + "=x",
		},
		"a value in another case": {
			objects: objects(aNode("a"), aNode("b", labelled("disk: SSD")), aPod("stuck", "",
				spec("nodeSelector: {disk: ssd}"))),
			cause: "MistypedLabel", fix: "select disk=SSD",
		},
		"a key with a slip": {
			objects: objects(aNode("a", labelled("workload: web")), aPod("stuck", "",
				spec("nodeSelector: {worklaod: web}"))),
			cause: "MistypedLabel", fix: "select workload=web",
		},
		"another pool is no slip": {
			objects: objects(aNode("a", labelled("pool: web-a")), aPod("stuck", "", spec("nodeSelector: {pool: web-b}"))),
			cause:   "NodeSelectorUnmet", fix: "add a node with pool=web-b", never: "select pool", unchecked: true,
		},
		"the companion is in another namespace": {
			objects: objects(aNode("a"), aPod("cache", "a", labelled("app: cache"), elsewhere),
				aPod("stuck", "", nearCache(""))),
			cause: "NamespaceLeftOut", says: "pod data/cache has the labels", edits: `"namespaces":\["default","data"\]`,
		},
		"a namespace selector leaves it out": {
			objects: objects(aNode("a"), aPod("cache", "a", labelled("app: cache"), elsewhere),
				aPod("stuck", "", nearCache(", namespaceSelector: {matchLabels: {team: web}}"))),
			cause: "NamespaceLeftOut", says: "namespaceSelector team=web leaves out data",
		},
		"the companion differs in one label": {
			objects: objects(aNode("a"), aPod("cache", "a", labelled("app: cache, tier: cold")),
				aPod("stuck", "", podTerm("podAffinity", hostname, selects("app: cache, tier: hot")))),
			cause: "PodLabelsDiffer", says: "pod cache nearly matches, but has tier=cold", unchecked: true,
		},
		"a tainted node is a spread's emptiest domain": {
			objects: objects(aNode("a", tainted("key: node-role.kubernetes.io/control-plane")), aNode("b"),
				aPod("twin", "b", labelled("app: shop")), aPod("stuck", "", labelled("app: shop"), spreads(hostname))),
			cause: "TaintedDomain", says: "tainted a", edits: `"nodeTaintsPolicy":"Honor"`, never: "tolerate|remove the taint",
		},
		"a zone's only node needs repair": {
			objects: objects(aNode("a", labelled(zone+": w")), aPod("twin", "a", labelled("app: shop")),
				aNode("b", labelled(zone+": x"), tainted("key: node.kubernetes.io/disk-pressure")),
				aPod("stuck", "", labelled("app: shop"), spreads(zone))),
			cause: "NodeUnhealthy", fix: "repair b: free some of its disk space",
		},
	})
}

func TestAdviceAboutVolumes(t *testing.T) {
	const late = "WaitForFirstConsumer"
	const losesData = "replace|delete|replicate"
	tell(t, map[string]story{
		"a claim listed twice": {
			objects: objects(aNode("a"), staticClass(late), aVolume("disk", "2Gi"), aClaim("db", "1Gi"),
				aPod("stuck", "", mounts("db", "db"))),
			cause: "ClaimListedTwice", fix: "list claim db once", never: "add a",
		},
		"a smaller claim takes the only match": {
			objects: objects(aNode("a"), staticClass(late), aVolume("nvme", "4Gi", labelled("speed: high")),
				aVolume("hdd", "9Gi"),
				aClaim("logs", "1Gi"), aClaim("db", "2Gi", spec("selector: {matchLabels: {speed: high}}")),
				aPod("stuck", "", mounts("db", "logs"))),
			cause: "VolumeTakenByOtherClaim", says: "claim logs chooses first and takes volume nvme", never: "add a",
			edits: `PersistentVolume/nvme .*"claimRef":{"name":"db"`,
		},
		"two claims and one volume": {
			objects: objects(aNode("a"), staticClass(late), aVolume("disk", "4Gi"), aClaim("logs", "1Gi"),
				aClaim("db", "2Gi"),
				aPod("stuck", "", mounts("db", "logs"))),
			cause: "NoFreeVolume", fix: "add a 2Gi volume",
		},
		"the claim's earlier volume is Released": {
			objects: objects(aNode("a"), aNode("b"), staticClass("Immediate"), aClaim("db", "1Gi"),
				aVolume("another", "1Gi", releasedBy("logs")),
				aVolume("disk", "1Gi", releasedBy("db"), within(hostname, "b")),
				aPod("stuck", "", mounts("db"))),
			cause: "VolumeReleased", says: "volume disk would suit it, but is Released", edits: `{"claimRef":{"uid":null}}`,
		},
		"another claim's volume is Released on a later node": {
			objects: objects(aNode("a"), aNode("b"), staticClass(late), aClaim("db", "1Gi"),
				aVolume("disk", "1Gi", releasedBy("logs"), within(hostname, "b")), aPod("stuck", "", mounts("db"))),
			cause: "VolumeReleased", says: "b, has no free volume.*volume disk", never: "PersistentVolume/disk",
		},
		"a Released volume is too small": {
			objects: objects(aNode("a"), staticClass("Immediate"), aClaim("db", "2Gi"),
				aVolume("disk", "1Gi", releasedBy("db")),
				aPod("stuck", "", mounts("db"))),
			cause: "ClaimUnbound", never: "claimRef", unchecked: true,
		},
		"the claim's selector leaves out a volume": {
			objects: objects(aNode("a"), staticClass(late), aVolume("disk", "1Gi"),
				aClaim("db", "1Gi", spec("selector: {matchLabels: {speed: high}}")), aPod("stuck", "", mounts("db"))),
			cause: "NoFreeVolume", says: "volume disk is left out by the claim's selector speed=high",
		},
		"the volume's zone has no node": {
			objects: objects(aNode("a", labelled("disks.example.org/zone: w")), boundClaim("db"),
				diskOf("db", within("disks.example.org/zone", "x")), aPod("stuck", "", mounts("db"))),
			cause: "NoNodeForVolume", fix: "add a node in zone x", never: losesData,
		},
		"the zone in the volume's label has no node": {
			objects: objects(aNode("a", labelled(zone+": w")), boundClaim("db"), diskOf("db", labelled(zone+": x")),
				aPod("stuck", "", mounts("db"))),
			cause: "NoNodeForVolume", fix: "add a node in zone x", never: losesData,
		},
		"a local volume's node is gone": {
			objects: objects(aNode("a"), boundClaim("db"), diskOf("db", within(hostname, "gone")),
				aPod("stuck", "", mounts("db"))),
			cause: "NoNodeForVolume", fix: "bring back node gone", never: losesData + "|add a node", unchecked: true,
		},
		"the volume is gone": {
			objects: objects(aNode("a"), boundClaim("db"), aPod("stuck", "", mounts("db"))),
			cause:   "VolumeMissing", fix: "for the same disk", never: losesData, unchecked: true,
		},
		"a running pod uses the missing claim": {
			objects: objects(aNode("a"), aPod("user", "a", mounts("db")), aPod("stuck", "", mounts("db"))),
			cause:   "ClaimMissing", says: "in use by pod user", never: "create", unchecked: true,
		},
	})
}

func TestAdviceLeavesTaintsAndPlatformsAlone(t *testing.T) {
	const harm = "tolerat|remove the|uncordon|Node/a"
	stories := map[string]story{
		"the pod asks for the hardware": {
			objects: objects(aNode("a", offers("nvidia.com/gpu: 1"), tainted("key: nvidia.com/gpu")),
				aPod("stuck", "", limited("nvidia.com/gpu: 1"))),
			cause: "UntoleratedTaint", fix: "tolerate", never: "remove", edits: `^Pod/stuck {.*}$`,
		},
		"a team's taint on a node with GPUs": {
			objects: objects(aNode("a", offers("amd.com/gpu: 1"), tainted("key: team, value: ml")), aPod("stuck", "")),
			cause:   "NodeReserved", fix: "pods that ask for its hardware", never: harm, unchecked: true,
		},
		"a full worker is nearer than the control plane": {
			objects: objects(aNode("a", tainted("key: node-role.kubernetes.io/master")), aNode("b"),
				aPod("other", "b", hostPort), aPod("stuck", "", hostPort)),
			cause: "HostPortTaken", fix: "add a node like b", never: "tolerat|remove the taint",
		},
		"the node says why it is not ready": {
			objects: objects(aNode("a", tainted("key: node.kubernetes.io/not-ready"), `{status: {conditions: [
				{type: DiskPressure, status: 'False', message: fine}, {type: Ready, status: 'False', message: runtime is down}]}}`),
				aPod("stuck", "")),
			cause: "NodeUnhealthy", says: `since Ready is False \(runtime is down\) \(\)$`, fix: "repair a: runtime is down", never: harm,
		},
		"an autoscaler has cordoned the node": {
			objects: objects(aNode("a", spec("unschedulable: true"), tainted("key: ToBeDeletedByClusterAutoscaler")),
				aPod("stuck", "")),
			cause: "Cordoned", fix: "being removed", never: harm, unchecked: true,
		},
	}
	for key, cause := range map[string]string{
		"node.kubernetes.io/memory-pressure":             "NodeUnhealthy",
		"node.cloudprovider.kubernetes.io/uninitialized": "NodeUnhealthy",
		"node.cilium.io/agent-not-ready":                 "NodeUnhealthy",
		"karpenter.sh/disrupted":                         "NodeLeaving",
		"cloud.google.com/impending-node-termination":    "NodeLeaving",
		"node-role.kubernetes.io/control-plane":          "NodeReserved",
		"kubernetes.azure.com/scalesetpriority":          "NodeReserved",
		"eks.amazonaws.com/compute-type":                 "NodeReserved",
		"CriticalAddonsOnly":                             "NodeReserved",
		"google.com/tpu":                                 "NodeReserved",
	} {
		stories[key] = story{
			objects: objects(aNode("a", tainted("key: "+key)), aPod("stuck", "")),
			cause:   cause, never: harm, unchecked: cause != "NodeUnhealthy",
		}
	}
	for _, key := range []string{corev1.LabelArchStable, corev1.LabelOSStable} {
		stories[key] = story{
			objects: objects(aNode("a"), aNode("b", labelled(key+": this")), aPod("stuck", "",
				spec("nodeSelector: {"+key+": other}"))),
			cause: "NodeSelectorUnmet", fix: "add a node with " + key + "=other", never: "remove|label", unchecked: true,
		}
	}
	tell(t, stories)
}

func TestAdviceMovesOnlyWhatItMay(t *testing.T) {
	// The pod needs all of node a. What is there would fit node b.
	withBlocker := func(more []kinds.Object, parts ...string) []kinds.Object {
		blocker := merged(aPod("blocker", "a", cpu("3"), labelled("app: mail")), parts...)
		stuck := aPod("stuck", "", cpu("4"), replicaOf("web"))
		return append(more, aNode("a"), aNode("b", offers("cpu: 3"), labelled("size: small")), blocker, stuck,
			merged(&corev1.LimitRange{ObjectMeta: named("floor")}, spec("limits: [{type: Container, min: {cpu: 3500m}}]")))
	}
	budget := merged(&policyv1.PodDisruptionBudget{ObjectMeta: named("mail")}, spec("selector: {matchLabels: {app: mail}}"))
	stays := func(all []kinds.Object) story {
		return story{objects: all, cause: "InsufficientResource", fix: "add a node", never: "move pod|lower"}
	}
	tell(t, map[string]story{
		"it has somewhere to go": {
			objects: withBlocker(nil, replicaOf("mail")),
			cause:   "InsufficientResource", fix: "^move pod blocker away$", edits: "^Pod/blocker deleted$",
		},
		"it is more important":        stays(withBlocker(nil, replicaOf("mail"), spec("priority: 1"))),
		"it is a sibling":             stays(withBlocker(nil, replicaOf("web"))),
		"it has nowhere to go":        stays(withBlocker(nil, replicaOf("mail"), spec("nodeSelector: {"+hostname+": a}"))),
		"its budget allows no outage": stays(withBlocker(objects(budget), replicaOf("mail"))),
		"nothing would create it again": {
			objects: withBlocker(nil), cause: "InsufficientResource", fix: "add a node", never: "deleted",
		},
	})
}

func TestAdvicePassesOverPodsThatMustStay(t *testing.T) {
	// Either pod on node a would make room, and anchor comes first by name.
	moves := func(want, ofAnchor, ofStuck string, more ...kinds.Object) story {
		all := objects(aNode("a"), aNode("b", offers("cpu: 2")),
			aPod("anchor", "a", cpu("1"), labelled("app: cache"), replicaOf("cache"), ofAnchor),
			aPod("blocker", "a", cpu("1"), replicaOf("mail")),
			aPod("stuck", "", cpu("3"), replicaOf("web"), ofStuck),
			merged(&corev1.LimitRange{ObjectMeta: named("floor")}, spec("limits: [{type: Container, min: {cpu: 2500m}}]")))
		return story{objects: append(all, more...), cause: "InsufficientResource", fix: "^move pod " + want + " away$"}
	}
	tell(t, map[string]story{
		"nothing holds it":        moves("anchor", "{}", "{}"),
		"the pod needs it nearby": moves("blocker", "{}", podTerm("podAffinity", hostname, selects("app: cache"))),
		"its disk is on the node": moves("blocker", mounts("data"), "{}", boundClaim("data"), diskOf("data", within(hostname, "a"))),
	})
}

func TestAdvicePatchesTheOwningWorkload(t *testing.T) {
	node := aNode("a", tainted("key: team"))
	const toleration = `{"spec":{"template":{"spec":{"tolerations":\[{"effect":"NoSchedule","key":"team","operator":"Equal"}\]}}}}`
	admitted := spec("tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]")
	owned := func(edits string, parts ...string) story {
		return story{objects: objects(node, merged(aPod("stuck", "", admitted), parts...)), cause: "UntoleratedTaint",
			edits: edits}
	}
	nightly := owned(`^CronJob/nightly {"spec":{"jobTemplate":`+toleration, ownedBy("batch/v1", "Job", "nightly-1"))
	nightly.objects = append(nightly.objects,
		merged(&batchv1.Job{ObjectMeta: named("nightly-1")}, ownedBy("batch/v1", "CronJob", "nightly")))
	argo := owned("^$", replicaOf("canary-1"))
	argo.fix = `\(in Rollout canary\)`
	argo.objects = append(argo.objects,
		merged(&appsv1.ReplicaSet{ObjectMeta: named("canary-1")}, ownedBy("argoproj.io/v1alpha1", "Rollout", "canary")))
	tell(t, map[string]story{
		"Deployment":        owned("^Deployment/shop "+toleration+"$", ofShop("r1")),
		"DaemonSet":         owned("^DaemonSet/agent "+toleration+"$", ownedBy("apps/v1", "DaemonSet", "agent")),
		"StatefulSet":       owned("^StatefulSet/db "+toleration+"; Pod/stuck deleted$", ownedBy("apps/v1", "StatefulSet", "db")),
		"Job":               owned("^Job/once "+toleration+" recreated$", ownedBy("batch/v1", "Job", "once")),
		"CronJob":           nightly,
		"a custom resource": argo,
		"a namesake of Job": owned("^$", ownedBy("batch.example.org/v1", "Job", "once")),
		"no controller":     owned(`^Pod/stuck .*not-ready.*"team".*}$`),
		"an injected container": {
			objects: objects(aNode("a"), shopDeployment(1, "0", aPod("", "", cpu("1"))),
				aPod("stuck", "", ofShop("r1"), cpu("1"),
					spec("containers: [{name: mesh, image: i, resources: {requests: {cpu: 3500m}}}]"))),
			cause: "RequestTooLarge", fix: "template of Deployment shop differs", edits: "^$",
		},
		"what the API server merged into a selector": {
			objects: objects(aNode("a", labelled(zone+": x")), aPod("stuck", "", ofShop("r1"), spec(`topologySpreadConstraints: [{
				maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: `+corev1.LabelFailureDomainBetaZone+`,
				matchLabelKeys: [pod-template-hash],
				labelSelector: {matchExpressions: [{key: pod-template-hash, operator: In, values: [r1]}]}}]`))),
			cause: "RenamedLabel", edits: "^Deployment/shop.*matchLabelKeys", never: "r1",
		},
		"two findings in one patch": {
			objects: objects(node, aPod("stuck", "", ofShop("r1"), cpu("5"))),
			cause:   "UntoleratedTaint", fix: "tolerate.*, and lower", edits: `^Deployment/shop [^;]*"cpu":"4"[^;]*"team"[^;]*$`,
		},
	})
}
