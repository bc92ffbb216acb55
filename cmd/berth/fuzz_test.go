package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-sched/berth/cmd/berth/ui"
	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// FuzzVersionFlag checks that a version gets the nearest that is matched, by its first two numbers alone.
func FuzzVersionFlag(f *testing.F) {
	for _, seed := range []string{"1.35", "v1.36.2-eks-4f2d", "1.37+", " 1.9", "2.0", "1.035", "1", "latest", "1.99999999999999999999"} {
		f.Add(seed)
	}
	numbers := regexp.MustCompile(`^\s*v?(\d+)\.(\d+)`)
	plain := regexp.MustCompile(`^v?1\.[1-9]\d?(\.\d{1,3})?(-[a-z0-9.-]+)?$`)
	versions := engine.KubernetesVersions()
	f.Fuzz(func(t *testing.T, text string) {
		if err := new(versionFlag).Set(text); err != nil {
			if plain.MatchString(text) || !strings.Contains(err.Error(), strconv.Quote(text)) {
				t.Errorf("%q: %v", text, err)
			}
			return
		}
		parts := numbers.FindStringSubmatch(text)
		if parts == nil {
			t.Fatalf("%q is taken for a version", text)
		}
		major, _ := strconv.ParseUint(parts[1], 10, 64)
		minor, _ := strconv.ParseUint(parts[2], 10, 64)
		own := fmt.Sprintf("%d.%d", major, minor)
		want := versions[len(versions)-1]
		for _, version := range slices.Backward(versions) {
			if matched, _ := strconv.ParseUint(version[len("1."):], 10, 64); major == 0 || major == 1 && minor <= matched {
				want = version
			}
		}
		if got, exact, _ := engine.NearestVersion(text); got != want || exact != (own == want) {
			t.Errorf("%q gets %s (exact: %t), want %s", text, got, exact, want)
		}
	})
}

// FuzzGatesFlag checks that gates are printed as they are read, and that giving the flag again loses none.
func FuzzGatesFlag(f *testing.F) {
	f.Add("A=true,B=false", "C=1")
	f.Add("A=true", "kube:A=false")
	f.Add("A=true", "B=true, A = false,")
	f.Add("kube: A=T", "kube:kube:A=0")
	read := func(values ...string) (gatesFlag, error) {
		var flags kubernetesFlags
		cmd := &cobra.Command{}
		flags.addTo(cmd)
		refuseRepeatedFlags(cmd)
		for _, value := range values {
			if err := cmd.Flags().Set("feature-gates", value); err != nil {
				return nil, err
			}
		}
		return flags.gates, nil
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		both, err := read(first, second)
		if err != nil {
			return
		}
		if again, err := read(both.String()); err != nil || !maps.Equal(again, both) {
			t.Errorf("%v is read back as %v: %v", both, again, err)
		}
		for _, value := range []string{first, second} {
			alone, _ := read(value)
			for name, on := range alone {
				if got, kept := both[name]; !kept || got != on {
					t.Errorf("%q and %q lose %s=%t", first, second, name, on)
				}
			}
		}
	})
}

// FuzzNodeTargets checks that --drain takes any list of names as names, and any selector that compares as a selector.
func FuzzNodeTargets(f *testing.F) {
	for _, seed := range []string{"n1", "n1,node/n2", "zone=a", "zone in (a,b)", "!spot", "generation>3", "a,b=c", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		names, selector, err := splitTargets("drain", []string{text}, "")
		if err != nil || (selector == "") == (len(names) == 0) || selector != "" && selector != text {
			t.Fatalf("%q gives %q, %q, %v", text, names, selector, err)
		}
		written := strings.Split(strings.ReplaceAll(","+text, ",node/", ",")[1:], ",")
		isNoName := func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 }
		if !slices.ContainsFunc(written, isNoName) && !slices.Equal(names, written) {
			t.Errorf("%q gives the names %q", text, names)
		}
		requirements, _ := labels.ParseToRequirements(text)
		compares := slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Values().Len() > 0 })
		if compares && selector == "" && !strings.Contains(text, "\x00") { // which ends a selector
			t.Errorf("the selector %q is taken for names", text)
		}
	})
}

// FuzzExplainTarget checks that the argument of explain is a workload, or a pod in the namespace that was asked for.
func FuzzExplainTarget(f *testing.F) {
	for _, seed := range []string{"web", "shop/web", "other/web", "pod/web", "Deployments.v1.apps/web", "sts/", "/a", "a/b/c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name := text[strings.LastIndex(text, "/")+1:]
		kind, workload := parseWorkload(text)
		if again, same := parseWorkload(workload); again != kind || same != workload || !strings.HasSuffix(workload, name) {
			t.Errorf("%q is read as %q, and that as %q", text, workload, same)
		}
		flags := questionFlags{namespace: "shop"}
		ref, err := flags.podRef(&cobra.Command{}, text)
		switch {
		case err == nil && (ref.GetNamespace() != "shop" || ref.GetName() != name):
			t.Errorf("%q is read as %v", text, ref)
		case err != nil && (text == name || name != "" && text == "shop/"+name || !strings.Contains(err.Error(), strconv.Quote(text))):
			t.Errorf("%q: %v", text, err)
		}
	})
}

// submit posts a form as the page does. It returns nil if the form is refused.
func submit(t *testing.T, form ui.Form) (req *berthv1.SimulateRequest, manifestsInAddress string) {
	t.Helper()
	body, _ := json.Marshal(form)
	request := httptest.NewRequest(http.MethodPost, "http://localhost/api/question", strings.NewReader(string(body)))
	request.Header.Set("Authorization", "Bearer token")
	response := httptest.NewRecorder()
	read := func(form ui.Form) (ui.Question, error) { return readForm(form, "default") }
	ui.NewHandler(ui.Options{Token: "token", ReadForm: read}).ServeHTTP(response, request)

	var answer struct {
		Result struct {
			Request   json.RawMessage
			Manifests string
		}
		Error struct{ Message string }
	}
	if err := json.Unmarshal(response.Body.Bytes(), &answer); err != nil {
		t.Fatalf("%v in %s", err, response.Body)
	}
	if response.Code == http.StatusBadRequest && answer.Error.Message != "" {
		return nil, ""
	}
	req = &berthv1.SimulateRequest{}
	if err := protojson.Unmarshal(answer.Result.Request, req); err != nil {
		t.Fatalf("%v in %s", err, response.Body)
	}
	return req, answer.Result.Manifests
}

// FuzzFormFields checks that no field of the page's form is passed over or misread.
func FuzzFormFields(f *testing.F) {
	f.Add("3", "n1, n2", "auto", "node/n1 n2", "true", "drain-each=zone")
	f.Add("max", "zone in (a, b)", "2", "n1", "false", "shrink")
	f.Add("1", "", "", "", "yes", "")
	f.Add("1", "", "", "", "", "drain-each")
	f.Add("1", "", "", "", "", "=zone")
	f.Fuzz(func(t *testing.T, replicas, drain, add, like, pending, search string) {
		req, _ := submit(t, ui.Form{Replicas: replicas, Drain: drain, AddNodes: add, Like: like, Pending: pending, Search: search})
		if req == nil {
			return
		}
		says := func(text string, count int32, word string, isWord bool) bool {
			number, err := strconv.Atoi(strings.TrimSpace(text))
			return isWord && strings.TrimSpace(text) == word || !isWord && err == nil && number == int(count) && count >= 0
		}
		_, notBool := strconv.ParseBool(pending)
		copiesAgree := len(req.GetCopies()) == len(namesIn(like))
		for _, copies := range req.GetCopies() {
			copiesAgree = copiesAgree && says(add, copies.GetCount(), "auto", copies.GetAuto())
		}
		for field, isRead := range map[string]bool{
			"replicas": strings.TrimSpace(replicas) == "" || says(replicas, req.GetReplicas(), "max", req.GetMaxReplicas()),
			"drain":    req.GetDrainSelector() != "" || len(req.GetDrainNodes()) == len(namesIn(drain)),
			"like":     copiesAgree,
			"pending":  pending == "" || notBool == nil && req.Pending != nil,
			"search":   search == "" || req.GetShrink() || req.GetDrainEach()+req.GetRemoveEach() != "",
		} {
			if !isRead {
				t.Errorf("%s is lost in {%v}", field, req)
			}
		}
	})
}

// FuzzPastedManifests checks that the page's address asks the same question as what was pasted.
func FuzzPastedManifests(f *testing.F) {
	f.Add(web + database)
	f.Add(emptyNode + "{apiVersion: v1, kind: Secret, metadata: {name: s}}")
	f.Add(`{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "p", "labels": {"on": "1e3"}}}]}`)
	f.Fuzz(func(t *testing.T, manifests string) {
		pasted, address := submit(t, ui.Form{Manifests: manifests})
		if pasted == nil {
			return
		}
		reopened, _ := submit(t, ui.Form{Manifests: address})
		if diff := cmp.Diff(pasted, reopened, protocmp.Transform()); diff != "" {
			t.Errorf("(-pasted +reopened):\n%s", diff)
		}
	})
}
