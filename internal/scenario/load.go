package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// file is a scenario file as written.
type file struct {
	Variants map[string]map[string]string `json:"variants"`
	// Define is only a place to put YAML anchors.
	Define json.RawMessage `json:"define"`
	setting
	Cases []entry `json:"cases"`
}

// setting is what a file gives all its cases, and a case may change.
type setting struct {
	Only    []string                       `json:"only"`
	Profile *configv1.KubeSchedulerProfile `json:"profile"`
	Cluster map[ref]json.RawMessage        `json:"cluster"`
}

// entry is one case as written.
type entry struct {
	Name string `json:"name"`
	setting
	Assumed []string            `json:"assumed"`
	Pod     json.RawMessage     `json:"pod"`
	Answer  *Answer             `json:"answer"`
	Parked  map[string][]string `json:"parked"`
	Events  []step              `json:"events"`
}

// step is one event as written.
type step struct {
	Add    ref             `json:"add"`
	Update ref             `json:"update"`
	Delete ref             `json:"delete"`
	With   json.RawMessage `json:"with"`
	Wakes  []string        `json:"wakes"`
	Fits   []string        `json:"fits"`
}

// Load reads every .yaml file in fsys. Unknown fields are errors, in the
// manifests too, so that a typing mistake cannot empty a scenario of meaning.
func Load(fsys fs.FS) ([]Scenario, error) {
	var all []Scenario
	err := fs.WalkDir(fsys, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		text, err := fs.ReadFile(fsys, name)
		if err != nil {
			return err
		}
		scenarios, err := parseVariants(strings.TrimSuffix(name, ".yaml"), text)
		all = append(all, scenarios...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// parseVariants reads a file once for each of its variants, or once if it has none.
func parseVariants(name string, text []byte) ([]Scenario, error) {
	var head struct {
		Variants map[string]map[string]string `json:"variants"`
	}
	if err := yaml.Unmarshal(text, &head); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(head.Variants) == 0 {
		return parse(name, text)
	}
	var all []Scenario
	for _, variant := range slices.Sorted(maps.Keys(head.Variants)) {
		unset := sets.New[string]()
		expanded := os.Expand(string(text), func(variable string) string {
			value, ok := head.Variants[variant][variable]
			if !ok {
				unset.Insert(variable)
			}
			return value
		})
		if unset.Len() > 0 {
			return nil, fmt.Errorf("%s: variant %s does not set %v", name, variant, sets.List(unset))
		}
		scenarios, err := parse(name+"/"+variant, []byte(expanded))
		if err != nil {
			return nil, err
		}
		all = append(all, scenarios...)
	}
	return all, nil
}

func parse(name string, text []byte) ([]Scenario, error) {
	var f file
	if err := yaml.UnmarshalStrict(text, &f); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(f.Cases) == 0 {
		return nil, fmt.Errorf("%s: no cases", name)
	}
	scenarios := make([]Scenario, len(f.Cases))
	for i, e := range f.Cases {
		s := &scenarios[i]
		s.Name = name + "/" + e.Name
		if err := s.fill(f.setting, e); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return scenarios, nil
}

func (s *Scenario) fill(shared setting, e entry) error {
	asks := e.Pod != nil && e.Answer != nil && e.Parked == nil && e.Events == nil
	waits := e.Pod == nil && e.Answer == nil && len(e.Parked) > 0 && len(e.Events) > 0
	if !asks && !waits {
		return errors.New("a case needs either pod and answer, or parked and events")
	}
	s.Config = configuration(shared, e.setting)

	objects := manifests{}
	for _, layer := range []setting{shared, e.setting} {
		for r, body := range layer.Cluster {
			if err := objects.overlay(r, body); err != nil {
				return err
			}
		}
	}
	var err error
	s.Cluster, err = objects.decodeAll()
	if err != nil {
		return err
	}
	for _, name := range e.Assumed {
		pod, err := objects.pod(name)
		if err != nil {
			return err
		}
		s.Assumed = append(s.Assumed, pod)
	}
	if asks {
		s.Answer = *e.Answer
		if err := objects.overlay("Pod/pending", e.Pod); err != nil {
			return err
		}
		s.Pod, err = objects.pod("pending")
		return err
	}

	for _, name := range slices.Sorted(maps.Keys(e.Parked)) {
		pod, err := objects.pod(name)
		if err != nil {
			return err
		}
		s.Parked = append(s.Parked, Parked{Pod: pod, RejectedBy: e.Parked[name]})
	}
	for i, st := range e.Events {
		event, err := st.apply(objects)
		if err != nil {
			return fmt.Errorf("event %d: %w", i+1, err)
		}
		s.Events = append(s.Events, event)
	}
	return nil
}

// apply makes the step's change to objects and returns it as an Event.
func (st step) apply(objects manifests) (Event, error) {
	event := Event{Wakes: st.Wakes, Fits: st.Fits}
	target := cmp.Or(st.Add, st.Update, st.Delete)
	switch {
	case target == "" || target != st.Add+st.Update+st.Delete:
		return event, errors.New("needs exactly one of add, update and delete")
	case st.Wakes == nil:
		return event, errors.New("needs wakes, even if empty")
	case !sets.New(st.Wakes...).HasAll(st.Fits...):
		return event, errors.New("a pod that fits afterwards must be woken")
	case st.Add != "" && objects[target] != nil:
		return event, fmt.Errorf("%s exists already", target)
	}

	var err error
	if st.Add == "" {
		event.Old, err = objects.decode(target)
		if err != nil {
			return event, err
		}
	}
	if st.Delete != "" {
		delete(objects, target)
		return event, nil
	}
	if st.Update != "" {
		event.Patch = st.With
	}
	if err := objects.overlay(target, st.With); err != nil {
		return event, err
	}
	event.New, err = objects.decode(target)
	return event, err
}

// configuration takes the profile and the list of rules from the case, or else from its file.
func configuration(shared, own setting) *configv1.KubeSchedulerConfiguration {
	profile := cmp.Or(own.Profile, shared.Profile, &configv1.KubeSchedulerProfile{}).DeepCopy()
	profile.SchedulerName = ptr.To("default-scheduler")

	only := own.Only
	if only == nil {
		only = shared.Only
	}
	if len(only) > 0 {
		// No scheduler starts without a queue order and a binder.
		plugins := configv1.PluginSet{
			Disabled: []configv1.Plugin{{Name: "*"}},
			Enabled:  []configv1.Plugin{{Name: "PrioritySort"}, {Name: "DefaultBinder"}},
		}
		for _, name := range only {
			plugins.Enabled = append(plugins.Enabled, configv1.Plugin{Name: name})
		}
		profile.Plugins = &configv1.Plugins{MultiPoint: plugins}
	}

	config := &configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{*profile}}
	config.SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"))
	return config
}
