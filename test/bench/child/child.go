// Package child runs parts of a benchmark in fresh copies of the running
// program, so that no contestant inherits another's heap or feature gates.
package child

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// Role is a job that a copy of the program can do, from an In to an Out.
type Role[In, Out any] struct {
	// Name is the copy's first argument.
	Name string
	Do   func(context.Context, In) (Out, error)
}

// Call does the job in a new process and waits for it to exit.
func (r Role[In, Out]) Call(ctx context.Context, in In) (out Out, err error) {
	cmd, err := Command(ctx, r.Name, in)
	if err != nil {
		return out, err
	}
	output, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("%s process: %w", r.Name, err)
	}
	return out, json.Unmarshal(output, &out)
}

// Serve does the job and exits if Call started this process. Otherwise it returns.
func (r Role[In, Out]) Serve() {
	if len(os.Args) != 3 || os.Args[1] != r.Name {
		return
	}
	Main(func(ctx context.Context) error {
		var in In
		if err := json.Unmarshal([]byte(os.Args[2]), &in); err != nil {
			return err
		}
		out, err := r.Do(ctx, in)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(out)
	})
}

// Command prepares a copy of the program with a role's name and input as its
// arguments. When ctx ends, the copy gets a moment to stop what it started.
func Command[In any](ctx context.Context, role string, in In) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, role, string(input))
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd, nil
}

// Main runs a program until it is done or interrupted, and exits.
func Main(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
