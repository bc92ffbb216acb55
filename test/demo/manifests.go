package main

import (
	"os"
	"path/filepath"
)

// manifests are the demo's YAML files, read first so that a wrong path fails at once.
type manifests struct {
	cluster, workload, newNode, backup, gpus, trainer []byte
}

func readManifests(dir string) (m manifests, err error) {
	read := func(name string) (data []byte) {
		if err == nil {
			data, err = os.ReadFile(filepath.Join(dir, name))
		}
		return data
	}
	m.cluster = read("cluster.yaml")
	m.workload = read("workload.yaml")
	m.newNode = read("new-node.yaml")
	m.backup = read("backup.yaml")
	m.gpus = read("gpus.yaml")
	m.trainer = read("trainer.yaml")
	return m, err
}
