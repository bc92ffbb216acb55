package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
)

const auto = "auto"

// parseCount reads the value of a flag, or of a field of the page, that also takes a word.
func parseCount(name, value, word string) (int32, error) {
	count, err := strconv.ParseInt(value, 10, 32)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%s: want a number from 0 up, or %s, and not %q", name, word, value)
	}
	return int32(count), nil
}

// parseCopies pairs the values of --add-nodes and --like in order. A last auto takes all the models that are left.
func parseCopies(counts, likes []string) (all []*berthv1.NodeCopies, err error) {
	if len(counts) > len(likes) || len(counts) < len(likes) && counts[len(counts)-1] != auto {
		return nil, errors.New("give one --like for each --add-nodes; only a last --add-nodes auto takes several")
	}
	for i, like := range likes {
		models, err := readModels(like)
		if err != nil {
			return nil, fmt.Errorf("--like: %w", err)
		}
		all = append(all, models...)
		count := counts[min(i, len(counts)-1)]
		if count == auto {
			for _, model := range models {
				model.Auto = true
			}
			continue
		}
		if len(models) > 1 {
			return nil, fmt.Errorf("--like: %s holds %d nodes, and only --add-nodes auto chooses among them", like, len(models))
		}
		models[0].Count, err = parseCount("--add-nodes", count, auto)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// readModels takes the name of a node, or the path of a file with one or more.
func readModels(like string) (models []*berthv1.NodeCopies, err error) {
	name := strings.TrimPrefix(like, "node/")
	isFile := slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(like))
	switch {
	case name == "":
		return nil, errors.New("want a node or a file")
	case !isFile && !strings.ContainsAny(name, `/\`):
		return []*berthv1.NodeCopies{{Like: name}}, nil
	}
	documents, err := files.Read(like, nil)
	if err != nil {
		return nil, err
	}
	objects := &berthv1.Manifests{}
	var checked simulation.Manifests
	for _, document := range documents {
		fields, err := check(&checked, document)
		if err != nil {
			return nil, &files.Error{Place: document.Place, Err: fmt.Errorf("%s: %w", manifest.Printable(document.Kind), err)}
		}
		if fields != nil {
			objects.Objects = append(objects.Objects, fields)
		}
		if document.Kind == string(kinds.Node) {
			name := fields.GetFields()["metadata"].GetStructValue().GetFields()["name"].GetStringValue()
			models = append(models, &berthv1.NodeCopies{Like: name, Objects: objects})
		}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("%s holds no Node", like)
	}
	return models, nil
}

// checkOneSearch names the flags, which the service cannot, and spares reading the cluster.
func checkOneSearch(req *berthv1.SimulateRequest) error {
	var given []string
	for flag, asked := range map[string]bool{
		"--add-nodes auto": slices.ContainsFunc(req.GetCopies(), (*berthv1.NodeCopies).GetAuto),
		"--replicas max":   req.GetMaxReplicas(),
		"--drain-each":     req.GetDrainEach() != "",
		"--remove-each":    req.GetRemoveEach() != "",
		"--shrink":         req.GetShrink(),
	} {
		if asked {
			given = append(given, flag)
		}
	}
	if len(given) > 1 {
		slices.Sort(given)
		return fmt.Errorf("give only one search, and not %s", strings.Join(given, " and "))
	}
	return nil
}
