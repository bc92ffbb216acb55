package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Component is a running service or scheduler.
type Component struct {
	// Process is nil for a component that runs in this process. Signal it to kill
	// or freeze a binary.
	Process *os.Process
	// Log is the path of a binary's output.
	Log string

	task *task
}

// Stop shuts the component down and waits for it to end. It may be called again,
// and on a binary that was killed or frozen.
func (c *Component) Stop() { c.task.stop() }

// Exec starts one of the project's binaries and waits until probe succeeds.
func (c *Cluster) Exec(
	ctx context.Context, name string, args []string, probe func(context.Context) error,
) (Component, error) {
	path, err := c.Binary(ctx, name)
	if err != nil {
		return Component{}, err
	}
	return c.execPath(ctx, path, args, probe)
}

func (c *Cluster) execPath(
	ctx context.Context, path string, args []string, probe func(context.Context) error,
) (Component, error) {
	name := filepath.Base(path)
	log, err := os.CreateTemp(c.Dir, name+"-*.log")
	if err != nil {
		return Component{}, err
	}
	lifetime, terminate := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(lifetime, path, args...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second // and then it is killed
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		terminate()
		return Component{}, err
	}
	task := c.spawn(func(ctx context.Context) error {
		context.AfterFunc(ctx, terminate)
		return cmd.Wait()
	})
	if err := task.awaitReady(ctx, probe); err != nil {
		return Component{}, fmt.Errorf("%s (see %s): %w", name, log.Name(), err)
	}
	return Component{Process: cmd.Process, Log: log.Name(), task: task}, nil
}
