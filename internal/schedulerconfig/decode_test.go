package schedulerconfig

import (
	"strings"
	"testing"
)

const configurationHead = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func TestConfigurationFormats(t *testing.T) {
	const (
		asYAML = configurationHead + "profiles:\n- pluginConfig:\n  - {name: InterPodAffinity, args: {hardPodAffinityWeight: 5}}\n"
		asJSON = "{\n\t\"apiVersion\": \"kubescheduler.config.k8s.io/v1\",\n\t\"kind\": \"KubeSchedulerConfiguration\",\n" +
			"\t\"profiles\": [{\"pluginConfig\": [{\"name\": \"InterPodAffinity\", \"args\": {\"hardPodAffinityWeight\": 5}}]}]\n}\n"
	)
	fromWindows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, text := range []string{asYAML, asJSON, fromWindows(asYAML), fromWindows(asJSON), "# A comment\n---\n" + asYAML} {
		config, err := Decode([]byte(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := string(config.Profiles[0].PluginConfig[0].Args.Raw); got != `{"hardPodAffinityWeight":5}` {
			t.Errorf("%q: got arguments %s", text, got)
		}
	}
}

func TestConfigurationIsStrict(t *testing.T) {
	for text, want := range map[string]string{
		configurationHead + "profiles: [{schedulername: a}]": `unknown field "profiles[0].schedulername"`,
		configurationHead + "profiles: []\nprofiles: []":     "already set",
		configurationHead + "profiles: [":                    "line 3",
		configurationHead + "parallelism: many":              "parallelism",
		"apiVersion: v1\nkind: ConfigMap\ndata: {}":          `found kind "ConfigMap"`,
		"": "want KubeSchedulerConfiguration",
	} {
		if _, err := Decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %s", text, err, want)
		}
	}
}
