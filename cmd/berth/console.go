package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-sched/berth/engine/manifest"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// console is standard error: warnings, and progress that a terminal shows on one line.
type console struct {
	out io.Writer

	mu         sync.Mutex
	inProgress bool
	lastLine   time.Time
}

const (
	clearLine = "\r\x1b[K"
	// logInterval spaces progress out where it cannot be overwritten.
	logInterval = 5 * time.Second
)

func newConsole(cmd *cobra.Command) *console { return &console{out: cmd.ErrOrStderr()} }

func (c *console) warn(warnings ...string) {
	c.clearProgress()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, warning := range warnings {
		_, _ = fmt.Fprintln(c.out, "Warning:", manifest.Printable(warning))
	}
}

func (c *console) progress(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inProgress = isTerminal(c.out)
	if c.inProgress {
		_, _ = fmt.Fprint(c.out, clearLine, text)
	} else if time.Since(c.lastLine) >= logInterval {
		c.lastLine = time.Now()
		_, _ = fmt.Fprintln(c.out, text)
	}
}

func (c *console) clearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inProgress {
		_, _ = fmt.Fprint(c.out, clearLine)
	}
	c.inProgress = false
	c.lastLine = time.Time{}
}

// logger turns the warnings that serve would log into lines like kubectl's.
func (c *console) logger() *slog.Logger { return slog.New(warningHandler{slog.DiscardHandler, c}) }

type warningHandler struct {
	slog.Handler
	console *console
}

func (warningHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h warningHandler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for attr := range record.Attrs {
		text += ": " + attr.Value.String()
	}
	h.console.warn(text)
	return nil
}
