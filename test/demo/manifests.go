package main

import (
	"os"
	"path/filepath"
)

// manifests are the demo's YAML files, read first so that a wrong path fails at once.
type manifests struct {
	cluster, workload, newNode, backup []byte
}

func readManifests(dir string) (m manifests, err error) {
	m.cluster, err = os.ReadFile(filepath.Join(dir, "cluster.yaml"))
	if err != nil {
		return m, err
	}
	m.workload, err = os.ReadFile(filepath.Join(dir, "workload.yaml"))
	if err != nil {
		return m, err
	}
	m.newNode, err = os.ReadFile(filepath.Join(dir, "new-node.yaml"))
	if err != nil {
		return m, err
	}
	m.backup, err = os.ReadFile(filepath.Join(dir, "backup.yaml"))
	return m, err
}
