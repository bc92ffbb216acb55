package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// query is a PromQL expression, and the legend or summary that is filled in from its result.
type query struct {
	Expr         string
	LegendFormat string
}

type alert struct {
	Alert, Expr string
	Annotations struct{ Summary string }
}

func alerts(t *testing.T) (list []alert) {
	var file struct{ Groups []struct{ Rules []alert } }
	must(t, yaml.Unmarshal(readFile(t, chart+"/monitoring/alerts.yaml"), &file))
	for _, group := range file.Groups {
		list = append(list, group.Rules...)
	}
	return list
}

func queries(t *testing.T) (list []query) {
	var dashboard struct{ Panels []struct{ Targets []query } }
	must(t, json.Unmarshal(readFile(t, chart+"/monitoring/dashboard.json"), &dashboard))
	for _, panel := range dashboard.Panels {
		list = append(list, panel.Targets...)
	}
	rules := alerts(t)
	if len(list) == 0 || len(rules) == 0 {
		t.Fatalf("found %d queries in the dashboard, and %d alerts", len(list), len(rules))
	}
	for _, rule := range rules {
		list = append(list, query{rule.Expr, rule.Annotations.Summary})
	}
	return list
}

// These cover the PromQL in the two files. Anything else reads as an unknown metric, and fails.
var (
	duration    = regexp.MustCompile(`\[[^\]]+\]|offset \w+`)
	grouping    = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	notSelector = regexp.MustCompile(`\b\w+\(|\b(?:sum|max|and|or|unless)\b`)
	selector    = regexp.MustCompile(`\b([a-zA-Z_]\w*)(?:\{([^}]*)\})?`)
	matcher     = regexp.MustCompile(`(\w+)([=!~]+)"([^"]*)"`)
	placeholder = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

// exports is what the binaries were seen to export.
type exports struct {
	labels map[string]sets.Set[string] // by metric
	// source is the shim's code. A label's value may only show in an outage, so it is looked up there.
	source string
}

func (e exports) check(q query) error {
	var problems []error
	expr := q.Expr
	for _, syntax := range []*regexp.Regexp{duration, grouping, notSelector} {
		expr = syntax.ReplaceAllString(expr, "")
	}
	available := sets.New(model.InstanceLabel) // which Prometheus adds
	for _, found := range selector.FindAllStringSubmatch(expr, -1) {
		labels, exported := e.labels[found[1]]
		if !exported {
			problems = append(problems, fmt.Errorf("no metric %s", found[1]))
		}
		available = available.Union(labels)
		for _, match := range matcher.FindAllStringSubmatch(found[2], -1) {
			if !labels.Has(match[1]) {
				problems = append(problems, fmt.Errorf("%s has no label %s", found[1], match[1]))
			}
			for value := range strings.SplitSeq(match[3], "|") {
				if !strings.Contains(e.source, `"`+value+`"`) {
					problems = append(problems, fmt.Errorf("%s is never %q", match[1], value))
				}
			}
		}
	}
	groupedBy := grouping.FindAllStringSubmatch(q.Expr, -1)
	shown := placeholder.FindAllStringSubmatch(q.LegendFormat, -1)
	for _, found := range slices.Concat(groupedBy, shown) {
		for label := range strings.SplitSeq(found[1], ", ") {
			if !available.Has(label) {
				problems = append(problems, fmt.Errorf("no label %s", label))
			}
		}
	}
	return errors.Join(problems...)
}

// shimSource returns the code that names the shim's metrics and their labels' values.
func shimSource(t *testing.T) string {
	var source strings.Builder
	must(t, filepath.WalkDir(root+"/clientshim", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			source.Write(readFile(t, path))
		}
		return err
	}))
	return source.String()
}

// shimReasons returns the values of the label "reason".
func shimReasons(t *testing.T) []string {
	return declaredInShim(t, `\bfallbackReason += "(\w+)"`)
}

// declaredInShim returns what the pattern's group matches in the shim's code.
func declaredInShim(t *testing.T, pattern string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(shimSource(t), -1) {
		names = append(names, match[1])
	}
	if len(names) == 0 {
		t.Fatalf("nothing in the shim matches %s", pattern)
	}
	return names
}

func checkMonitoring(t *testing.T, samples model.Vector) {
	e := exports{labels: map[string]sets.Set[string]{}, source: shimSource(t)}
	for _, sample := range samples {
		name := string(sample.Metric[model.MetricNameLabel])
		if e.labels[name] == nil {
			e.labels[name] = sets.New[string]()
		}
		for label := range sample.Metric {
			e.labels[name].Insert(string(label))
		}
	}
	for _, q := range queries(t) {
		if err := e.check(q); err != nil {
			t.Errorf("%s: %v", q.Expr, err)
		}
	}
	for _, slip := range []query{
		{Expr: `sum(rate(berth_cycles_total[5m]))`},
		{Expr: `berth_ready{decider="service"}`},
		{Expr: `berth_shim_cycles_total{reason=~"shadow|service_gone"}`},
		{Expr: `max by (rule) (berth_cache_objects)`},
		{Expr: `berth_ready`, LegendFormat: "{{ $labels.kind }}"},
	} {
		if e.check(slip) == nil {
			t.Errorf("the check misses the slip in %+v", slip)
		}
	}
}

func TestEveryWaitHasAnAlert(t *testing.T) {
	rules := alerts(t)
	for _, reason := range shimReasons(t) {
		series := map[string]string{"decider": "none", "reason": reason}
		covered := slices.ContainsFunc(rules, func(rule alert) bool { return selectsCycles(rule.Expr, series) })
		if !covered {
			t.Errorf("no alert fires for pods that keep waiting for the reason %s", reason)
		}
	}
}

// selectsCycles reports whether expr singles out the series of berth_shim_cycles_total that has these labels.
func selectsCycles(expr string, labels map[string]string) bool {
	for _, found := range selector.FindAllStringSubmatch(expr, -1) {
		matchers := matcher.FindAllStringSubmatch(found[2], -1)
		if found[1] != cyclesMetric || len(matchers) == 0 {
			continue
		}
		excluded := slices.ContainsFunc(matchers, func(match []string) bool {
			label, operator, values := match[1], match[2], match[3]
			listed := slices.Contains(strings.Split(values, "|"), labels[label])
			return listed == strings.HasPrefix(operator, "!")
		})
		if !excluded {
			return true
		}
	}
	return false
}

func TestManualExplainsEveryAlertReasonAndMetric(t *testing.T) {
	manual := string(readFile(t, root+"/docs/failures.md")) + string(readFile(t, root+"/docs/monitoring.md"))
	names := shimReasons(t)
	for _, rule := range alerts(t) {
		names = append(names, rule.Alert)
	}
	for _, name := range declaredInShim(t, `= (?:counter|histogram|gauge)\("(\w+)"`) {
		names = append(names, "berth_shim_"+name)
	}
	for _, name := range names {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("neither docs/failures.md nor docs/monitoring.md explains %s", name)
		}
	}
}
