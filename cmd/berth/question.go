package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
)

// questionFlags are what explain and simulate share.
type questionFlags struct {
	client                 clientFlags
	output                 format
	filenames, ignoreKinds []string
	namespace, profile     string
}

func (f *questionFlags) addTo(cmd *cobra.Command, moreFormats ...string) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.filenames, "filename", "f", nil,
		"File or folder of manifests to try, or - for standard input. Repeatable.")
	flags.StringSliceVar(&f.ignoreKinds, "ignore-kind", nil,
		"Pass over the objects of this KIND or KIND.GROUP in -f. Repeatable.")
	flags.StringVarP(&f.namespace, "namespace", "n", "",
		"Namespace of what names none. Defaults to the kubeconfig context's.")
	flags.StringVar(&f.profile, "profile", "", "Profile to decide with. Defaults to each pod's schedulerName.")
	f.output.addTo(cmd, append([]string{"json", "yaml", "wide"}, moreFormats...)...)
	f.client.addTo(cmd)
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", f.completeNames(kinds.Namespace)))
}

// manifests reads -f, if given. It checks each object here, where its line is
// known, and sends only those that count: a chart's Secrets never leave.
func (f *questionFlags) manifests(cmd *cobra.Command, c *console) (*berthv1.Manifests, error) {
	if len(f.filenames) == 0 {
		return nil, nil
	}
	if slices.Contains(f.filenames, files.Stdin) && f.client.state.from == files.Stdin {
		return nil, errors.New("-f and --from cannot both read standard input")
	}
	message := &berthv1.Manifests{Namespace: f.client.namespace(cmd, f.namespace)}
	checked := simulation.Manifests{Namespace: message.GetNamespace(), IgnoreKinds: f.ignoreKinds}
	skipped := sets.New[string]()
	for _, name := range f.filenames {
		documents, err := files.Read(name, cmd.InOrStdin())
		if err != nil {
			return nil, fmt.Errorf("-f: %w", err)
		}
		for _, document := range documents {
			fields, err := check(&checked, document)
			if err != nil {
				err = fmt.Errorf("%s: %w", manifest.Printable(document.Kind), err)
				return nil, &files.Error{Place: document.Place, Err: err}
			}
			if fields == nil {
				if !bytes.Contains(document.JSON, []byte(`"helm.sh/hook"`)) { // such as a chart's test pod
					skipped.Insert(document.Kind)
				}
				continue
			}
			message.Objects = append(message.Objects, fields)
			for _, key := range document.RepeatedKeys {
				c.warn(fmt.Sprintf("key %q is given twice; the last value counts: %s", key, document.Place))
			}
		}
	}
	// What is left may be a misspelling, or a custom resource whose operator makes pods.
	unexpected := slices.DeleteFunc(sets.List(skipped.Difference(inertKinds)), f.ignores)
	if len(unexpected) > 0 {
		c.warn("-f: skipped objects of the kinds " + strings.Join(unexpected, ", "))
	}
	if len(message.GetObjects()) == 0 {
		return nil, errors.New("-f: found no pod, workload or other object that scheduling reads")
	}
	return message, nil
}

// inertKinds are common in charts, and never ask for room.
var inertKinds = sets.New(
	"ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding",
	"Ingress", "IngressClass", "NetworkPolicy", "CustomResourceDefinition", "APIService", "Lease",
	"ServiceMonitor", "PodMonitor", "PrometheusRule", "Certificate", "Issuer", "HTTPRoute",
)

func (f *questionFlags) ignores(kind string) bool {
	return slices.ContainsFunc(f.ignoreKinds, func(ignored string) bool {
		name, _, _ := strings.Cut(ignored, ".")
		return strings.EqualFold(name, kind)
	})
}

// check returns nil for a document that does not affect scheduling.
func check(checked *simulation.Manifests, document files.Document) (*structpb.Struct, error) {
	counts, err := checked.Add(document.TypeMeta, document.JSON)
	if !counts || err != nil {
		return nil, err
	}
	fields := &structpb.Struct{}
	if err := fields.UnmarshalJSON(document.JSON); err != nil {
		return nil, err
	}
	// The items of a typed list do not state their own type.
	fields.Fields["apiVersion"] = structpb.NewStringValue(document.APIVersion)
	fields.Fields["kind"] = structpb.NewStringValue(document.Kind)
	return fields, nil
}
