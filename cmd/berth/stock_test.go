package main

import (
	"strings"
	"testing"
)

// The pod scores best on the larger node, birch. Every ending below makes its volume unusable there.
const twoNodesAndAPod = `
{apiVersion: v1, kind: Node, metadata: {name: alder}, status: {allocatable: {cpu: 2, memory: 2Gi, pods: 9}}}
---
{apiVersion: v1, kind: Node, metadata: {name: birch}, status: {allocatable: {cpu: 64, memory: 64Gi, pods: 9}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],
 containers: [{name: c, resources: {requests: {cpu: 1, memory: 1Gi}}, volumeMounts: [{name: v, mountPath: /v}]}]}}
---
`

const (
	boundClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, spec: {volumeName: disk, accessModes: [ReadWriteOnce]},
 metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}}
---
`
	volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, status: {phase: Available},
 spec: {storageClassName: ssd, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], `
	onAlder = `nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [alder]}]}]}}}}`
)

func TestWithoutAConfigurationAnswersAreKubeSchedulers(t *testing.T) {
	for name, c := range map[string]struct{ objects, cause string }{
		"a bound volume names another node": {boundClaim + volume + onAlder, "birch cannot reach volume disk"},
		"a free volume names another node": {volume + onAlder + `
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ssd}, provisioner: ssd.example.com,
 volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: rack, values: [none]}]}]}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {storageClassName: ssd, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
			"birch cannot reach volume disk"},
		"the disk is attached elsewhere": {boundClaim + volume + `csi: {driver: san, volumeHandle: lun}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: holder},
 spec: {nodeName: alder, containers: [{name: c}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`,
			"birch cannot attach the disk of claim data"},
	} {
		t.Run(name, func(t *testing.T) {
			const prediction = "would choose birch, where the pod could never start: "
			berthConfig := writeFile(t, "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}")
			for _, call := range []struct {
				args   []string
				status int
				says   []string
			}{
				{[]string{"explain", "db"}, 0, []string{"fits 2 of 2", prediction + c.cause}},
				{[]string{"simulate", "--pending"}, 3, []string{"Placed 0 of 1", prediction + c.cause}},
				{[]string{"explain", "db", "--config", berthConfig}, 0, []string{"only alder can take the pod"}},
				{[]string{"simulate", "--pending", "--config", berthConfig}, 0, []string{"Placed 1 of 1", "alder"}},
			} {
				got := berth(t, twoNodesAndAPod+c.objects, append(call.args, "--from", "-")...)
				for _, text := range call.says {
					if got.status != call.status || !strings.Contains(got.stdout, text) {
						t.Errorf("berth %v: got %+v, want status %d and %q", call.args, got, call.status, text)
					}
				}
			}
		})
	}
}

func TestSimulateDoesNotHideAnUnluckyTie(t *testing.T) {
	alike := strings.Replace(twoNodesAndAPod, "cpu: 64, memory: 64Gi", "cpu: 2, memory: 2Gi", 1)
	for _, node := range []string{"alder", "birch"} {
		got := berth(t, alike+boundClaim+volume+strings.Replace(onAlder, "alder", node, 1), "simulate", "--pending", "--from", "-")
		if !strings.Contains(got.stdout+got.stderr, "could never start") {
			t.Errorf("with the volume on %s: got %+v, want a word about the other node", node, got)
		}
		if got.status != 4 {
			t.Errorf("with the volume on %s: got the exit status %d, want 4, since a tie decides", node, got.status)
		}
	}
}
