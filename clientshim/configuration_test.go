package clientshim

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	profiles "k8s.io/kubernetes/pkg/scheduler/profile"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func load(t *testing.T, text string) configuration {
	t.Helper()
	loaded, err := loadConfiguration([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// expand returns the plugins that kube-scheduler would run for a profile.
func expand(t *testing.T, from config.KubeSchedulerProfile) *config.Plugins {
	t.Helper()
	client := fake.NewClientset()
	sched, err := scheduler.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), nil,
		profiles.NewRecorderFactory(events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})),
		scheduler.WithProfiles(from), scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{Name: unconnected}))
	if err != nil {
		t.Fatal(err)
	}
	return sched.Profiles[from.SchedulerName].ListPlugins()
}

func unconnected(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	return plugin{}, nil
}

// Whatever the profile, kube-scheduler's plugins stay as they are, and Berth's comes last at its four points.
func TestProfilesGainOnlyThePlugin(t *testing.T) {
	for name, plugins := range map[string]string{
		"the defaults":          `{}`,
		"no plugin but a few":   `{multiPoint: {disabled: [{name: '*'}], enabled: [{name: PrioritySort}, {name: DefaultBinder}, {name: NodePorts}, {name: NodeAffinity, weight: 4}]}}`,
		"no filter":             `{preFilter: {disabled: [{name: '*'}]}, filter: {disabled: [{name: '*'}]}}`,
		"filters reordered":     `{filter: {disabled: [{name: '*'}], enabled: [{name: NodePorts}, {name: DynamicResources}, {name: TaintToleration}]}}`,
		"one filter first":      `{filter: {enabled: [{name: VolumeZone}], disabled: [{name: NodeAffinity}]}}`,
		"no score":              `{preScore: {disabled: [{name: '*'}]}, score: {disabled: [{name: '*'}]}}`,
		"only volumes score":    `{score: {disabled: [{name: '*'}], enabled: [{name: VolumeBinding, weight: 6}]}}`,
		"weights":               `{multiPoint: {enabled: [{name: VolumeBinding, weight: 3}]}, score: {enabled: [{name: TaintToleration, weight: 9}]}}`,
		"no volumes":            `{multiPoint: {disabled: [{name: VolumeBinding}]}}`,
		"nothing after filters": `{postFilter: {disabled: [{name: '*'}]}, reserve: {disabled: [{name: '*'}]}, preBind: {disabled: [{name: '*'}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			file := header + "profiles: [{plugins: " + plugins + "}]"
			loaded := load(t, file)
			want := expand(t, loaded.written[0])
			for _, point := range []*config.PluginSet{&want.PreFilter, &want.Filter, &want.Reserve, &want.PreBind} {
				point.Enabled = append(point.Enabled, config.Plugin{Name: Name})
			}
			if diff := cmp.Diff(want, expand(t, loaded.stock.Profiles[0])); diff != "" {
				t.Errorf("The plugins differ (-want +got):\n%s", diff)
			}
		})
	}
}

func TestOwnRulesAreTakenOut(t *testing.T) {
	for plugins, want := range map[string]string{
		`{}`: "VolumeSafety",
		`{multiPoint: {disabled: [{name: VolumeSafety}]}}`:                                                                     "",
		`{filter: {disabled: [{name: VolumeSafety}]}}`:                                                                         "",
		`{filter: {disabled: [{name: '*'}]}}`:                                                                                  "",
		`{filter: {disabled: [{name: '*'}], enabled: [{name: VolumeSafety}]}}`:                                                 "VolumeSafety",
		`{score: {enabled: [{name: ServiceAffinity}]}}`:                                                                        "VolumeSafety",
		`{multiPoint: {enabled: [{name: ServiceAffinity}, {name: CinderLimits}]}}`:                                             "CinderLimits ServiceAffinity VolumeSafety",
		`{multiPoint: {enabled: [{name: EBSLimits}]}, filter: {disabled: [{name: EBSLimits}]}}`:                                "VolumeSafety",
		`{multiPoint: {disabled: [{name: '*'}], enabled: [{name: PrioritySort}, {name: DefaultBinder}, {name: GCEPDLimits}]}}`: "GCEPDLimits",
	} {
		loaded := load(t, header+"profiles: [{pluginConfig: [{name: ServiceAffinity, args: {affinityLabels: [rack]}}], plugins: "+plugins+"}]")
		var own []string
		for _, rule := range loaded.rules["default-scheduler"].OwnRules() {
			own = append(own, rule.Name)
		}
		slices.Sort(own)
		if got := strings.Join(own, " "); got != want {
			t.Errorf("%s: got the own rules %q, want %q", plugins, got, want)
		}
		expand(t, loaded.stock.Profiles[0]) // which fails on a name that kube-scheduler does not know
		if !strings.Contains(string(loaded.forService), "affinityLabels") {
			t.Errorf("%s: the service is sent %s", plugins, loaded.forService)
		}
	}
}

func TestServiceIsNotToldAnExtendersSecrets(t *testing.T) {
	loaded := load(t, header+`
clientConnection: {kubeconfig: /etc/secret}
extenders: [{urlPrefix: "https://secret.example.com", filterVerb: filter, tlsConfig: {keyFile: /etc/secret}, managedResources: [{name: example.com/gpu}]}]`)
	if sent := string(loaded.forService); strings.Contains(sent, "secret") || !strings.Contains(sent, "example.com/gpu") {
		t.Errorf("The service is sent %s", sent)
	}
}

func TestFilesFromOtherEditorsReadAlike(t *testing.T) {
	const text = header + "parallelism: 3\nprofiles:\n- schedulerName: batch\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"CRLF":   strings.ReplaceAll(text, "\n", "\r\n"),
		"BOM":    "\ufeff" + text,
		"UTF-16": utf16,
		"JSON with a BOM": "\ufeff" + `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
			"parallelism": 3, "profiles": [{"schedulerName": "batch"}]}`,
	} {
		if diff := cmp.Diff(load(t, text).stock, load(t, file).stock); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		"":                                    "want KubeSchedulerConfiguration of kubescheduler.config.k8s.io/v1",
		"apiVersion: v1\nkind: Pod":           "want KubeSchedulerConfiguration of kubescheduler.config.k8s.io/v1",
		header + "profils: []":                `unknown field "profils"`,
		header + "parallelism: -1":            "parallelism",
		header + "parallelism: many":          "parallelism",
		header + "profiles: []\nprofiles: []": "already set",
		header + "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoring: {}}}]}]": `unknown field "scoring"`,
		header + "profiles: [{plugins: {multiPoint: {enabled: [{name: Berth}]}}}]":             "names the plugin Berth",
	} {
		if _, err := New([]byte(file), Options{Endpoints: []string{"127.0.0.1:1"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", file, err, want)
		}
	}
}
