package server_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/berth-sched/berth/internal/scenario"
	"github.com/berth-sched/berth/server"
)

// diskLimitScenario puts a pod with as many disks as the limit to two nodes,
// one of which holds a disk already.
const diskLimitScenario = `
only: [{rule}]
cluster:
  Node/empty: {node}
  Node/used: {node}
  Pod/holder: {spec: {nodeName: used, volumes: [{held}]}}
cases:
- name: at the limit
  pod: {spec: {volumes: [{disks}]}}
  answer:
    feasible: [empty]
    rejected: {used: {rule: {rule}, code: CODE_UNSCHEDULABLE, reasons: [node(s) exceed max volume count]}}
`

// These scenarios are generated because they need up to 256 disks and an
// environment variable.
func TestScenariosOfDefaultDiskLimits(t *testing.T) {
	sources := map[string]string{
		"EBSLimits":       "awsElasticBlockStore: {volumeID: %s}",
		"GCEPDLimits":     "gcePersistentDisk: {pdName: %s}",
		"AzureDiskLimits": `azureDisk: {diskName: %[1]s, diskURI: "https://blobs.example.com/%[1]s"}`,
		"CinderLimits":    "cinder: {volumeID: %s}",
	}
	instance := func(name string) string {
		return "{metadata: {labels: {node.kubernetes.io/instance-type: " + name + "}}}"
	}
	for _, test := range []struct {
		name, rule, node, env string
		limit                 int
	}{
		{"EBS", "EBSLimits", "{}", "", 39},
		{"GCE PD", "GCEPDLimits", "{}", "", 16},
		{"Azure Disk", "AzureDiskLimits", "{}", "", 16},
		{"Cinder", "CinderLimits", "{}", "", 256},

		{"EBS on m4", "EBSLimits", instance("m4.large"), "", 39},
		{"EBS on c5", "EBSLimits", instance("c5n.xlarge"), "", 25},
		{"EBS on m5", "EBSLimits", instance("m5.large"), "", 25},
		{"EBS on r5", "EBSLimits", instance("r5.large"), "", 25},
		{"EBS on t3", "EBSLimits", instance("t3.micro"), "", 25},
		{"EBS on z1d", "EBSLimits", instance("z1d.large"), "", 25},
		{"EBS by the beta label", "EBSLimits", "{metadata: {labels: {beta.kubernetes.io/instance-type: m5.large}}}", "", 25},
		{"only EBS reads the instance type", "GCEPDLimits", instance("m5.large"), "", 16},

		{"the variable raises the default", "GCEPDLimits", "{}", "48", 48},
		{"the variable outranks the instance type", "EBSLimits", instance("m5.large"), "3", 3},
		{"the node outranks the variable", "CinderLimits", "{status: {allocatable: {attachable-volumes-cinder: 5}}}", "3", 5},
		{"a variable that is no number is ignored", "GCEPDLimits", "{}", "plenty", 16},
		{"a negative variable is ignored", "GCEPDLimits", "{}", "-7", 16},
		{"a variable of zero is ignored", "GCEPDLimits", "{}", "0", 16},
	} {
		t.Run(test.name, func(t *testing.T) {
			disks := make([]string, test.limit+1)
			for i := range disks {
				name := fmt.Sprintf("disk-%d", i)
				disks[i] = "{name: " + name + ", " + fmt.Sprintf(sources[test.rule], name) + "}"
			}
			text := strings.NewReplacer("{rule}", test.rule, "{node}", test.node,
				"{held}", disks[0], "{disks}", strings.Join(disks[1:], ", ")).Replace(diskLimitScenario)
			scenarios, err := scenario.Load(fstest.MapFS{"limit.yaml": {Data: []byte(text)}})
			if err != nil {
				t.Fatal(err)
			}

			t.Setenv("KUBE_MAX_PD_VOLS", test.env)
			options, _ := server.ProfileOptionsFromEnv() // The error is a warning that the value was ignored.
			s := scenarios[0]
			newStage(t, s, options).checkAnswer(s.Pod, s.Answer)
		})
	}
}
