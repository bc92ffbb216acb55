package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/cmd/berth/ui"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
)

// readForm makes the request of "What if". Unlike berth simulate, it opens no file.
func readForm(form ui.Form, defaultNamespace string) (question ui.Question, err error) {
	req := &berthv1.SimulateRequest{}
	question.Request = req
	if strings.TrimSpace(form.Manifests) != "" {
		namespace := cmp.Or(strings.TrimSpace(form.Namespace), defaultNamespace)
		req.Manifests, question.Warnings, err = readPasted(form.Manifests, namespace)
		if err != nil {
			return question, err
		}
	}
	req.DrainNodes, req.DrainSelector, err = readTargets("drain", form.Drain)
	if err != nil {
		return question, err
	}
	req.RemoveNodes, req.RemoveSelector, err = readTargets("remove", form.Remove)
	if err != nil {
		return question, err
	}
	err = errors.Join(
		setPending(req, form.Pending),
		setReplicas(req, strings.TrimSpace(form.Replicas)),
		setCopies(req, strings.TrimSpace(form.AddNodes), namesIn(form.Like)),
		setSearch(req, form.Search),
	)
	if err == nil && proto.Size(req) == 0 {
		err = errors.New("say what to try: paste manifests, or name nodes to drain, remove or add")
	}
	return question, err
}

// pastedTerms words the messages about -f for someone who gave no flag.
var pastedTerms = strings.NewReplacer("-f: ", "", "<stdin>:", "line ", "Warning: ", "")

// readPasted reads text as berth simulate -f - would.
func readPasted(text, namespace string) (_ *berthv1.Manifests, warnings []string, _ error) {
	cmd := &cobra.Command{}
	cmd.SetIn(strings.NewReader(text))
	var warned strings.Builder
	flags := questionFlags{filenames: []string{files.Stdin}, namespace: namespace}
	manifests, err := flags.manifests(cmd, &console{out: &warned})
	if err != nil {
		return nil, nil, errors.New(pastedTerms.Replace(err.Error()))
	}
	for line := range strings.Lines(warned.String()) {
		warnings = append(warnings, pastedTerms.Replace(strings.TrimSpace(line)))
	}
	return manifests, warnings, nil
}

func namesIn(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func readTargets(verb, text string) (names []string, selector string, err error) {
	_, selector, err = splitTargets(verb, []string{text}, "")
	if selector != "" || err != nil {
		return nil, selector, err
	}
	return splitTargets(verb, namesIn(text), "") // people put spaces after commas
}

func setPending(req *berthv1.SimulateRequest, text string) error {
	if text == "" {
		return nil
	}
	pending, err := strconv.ParseBool(text)
	if err != nil {
		return fmt.Errorf("pending: %q is neither true nor false", text)
	}
	req.Pending = &pending
	return nil
}

func setReplicas(req *berthv1.SimulateRequest, text string) error {
	req.MaxReplicas = text == "max"
	if text == "" || req.GetMaxReplicas() {
		return nil
	}
	replicas, err := parseCount("Replicas", text, "max")
	req.Replicas = &replicas
	return err
}

func setCopies(req *berthv1.SimulateRequest, text string, models []string) (err error) {
	if (text == "") != (len(models) == 0) {
		return errors.New(`"Add nodes" and "Like" go together`)
	}
	for _, model := range models {
		copies := &berthv1.NodeCopies{Like: strings.TrimPrefix(model, "node/"), Auto: text == "auto"}
		if !copies.GetAuto() {
			copies.Count, err = parseCount("Add nodes", text, "auto")
		}
		req.Copies = append(req.Copies, copies)
	}
	return err
}

func setSearch(req *berthv1.SimulateRequest, search string) error {
	switch name, key, _ := strings.Cut(search, "="); {
	case search == "":
	case name == "drain-each" && key != "":
		req.DrainEach = key
	case name == "remove-each" && key != "":
		req.RemoveEach = key
	case search == "shrink":
		req.Shrink = true
	default:
		return fmt.Errorf("%q is not a search", search)
	}
	return nil
}
