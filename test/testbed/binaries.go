package testbed

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// modules maps each binary to the module whose cmd directory holds it.
var modules = map[string]string{
	"berth":           "github.com/berth-sched/berth",
	"berth-scheduler": "github.com/berth-sched/berth/clientshim",
}

type binaries struct {
	prebuilt string // a directory, or empty to build into scratch
	scratch  string

	mu    sync.Mutex
	built map[string]bool
}

func newBinaries(prebuilt, scratch string) *binaries {
	return &binaries{prebuilt: prebuilt, scratch: scratch, built: map[string]bool{}}
}

// Binary returns the path of "berth" or "berth-scheduler": the one in
// Options.Bin, or else one built from this checkout, once.
func (c *Cluster) Binary(ctx context.Context, name string) (string, error) {
	b := c.binaries
	if b.prebuilt != "" {
		return filepath.Abs(filepath.Join(b.prebuilt, name))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	path := filepath.Join(b.scratch, name)
	if !b.built[name] {
		if err := build(ctx, name, path); err != nil {
			return "", fmt.Errorf("building %s: %w", name, err)
		}
		b.built[name] = true
	}
	return path, nil
}

func build(ctx context.Context, name, path string) error {
	module, ok := modules[name]
	if !ok {
		return errors.New("the project has no such binary")
	}
	dir, err := moduleField(ctx, module, "Dir")
	if err != nil {
		return err
	}
	kubeVersion, err := moduleField(ctx, "k8s.io/kubernetes", "Version")
	if err != nil {
		return err
	}
	// As in the Makefile. Debug information would double the time to link.
	ldflags := "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=" + kubeVersion
	cmd := exec.CommandContext(ctx, "go", "build", ldflags, "-o", path, "./cmd/"+name)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// moduleField returns one field of what "go list -m" says about a module.
func moduleField(ctx context.Context, module, field string) (string, error) {
	output, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{."+field+"}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("finding module %s: %w", module, err)
	}
	return strings.TrimSpace(string(output)), nil
}
