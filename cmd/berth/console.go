package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/cmd/berth/report"
	"github.com/berth-sched/berth/server/manifest"
)

// format is the value of -o.
type format struct {
	name    string
	choices []string
}

func (f *format) addTo(cmd *cobra.Command, choices ...string) {
	f.choices = choices
	cmd.Flags().VarP(f, "output", "o", "Output format. One of "+strings.Join(choices, ", ")+".")
	completeWith(cmd, "output", choices...)
}

func (f *format) String() string { return f.name }
func (*format) Type() string     { return "string" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.choices, name) {
		return fmt.Errorf("want one of %s", strings.Join(f.choices, ", "))
	}
	f.name = name
	return nil
}

// print writes message as data, or else what describe makes of it.
func (f *format) print(out io.Writer, message proto.Message, describe func(report.Options) string) error {
	if f.name != "json" && f.name != "yaml" {
		_, err := io.WriteString(out, describe(report.Options{Colour: isTerminal(out) && os.Getenv("NO_COLOR") == "", Wide: f.name == "wide"}))
		return err
	}
	// Zero counts are written too, so that a script can compare them.
	data, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}
	if f.name == "yaml" {
		data, err = yaml.JSONToYAML(data)
	} else {
		data, err = indent(data, "")
		data = append(data, '\n')
	}
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}

func indent(data []byte, prefix string) ([]byte, error) {
	var indented bytes.Buffer
	err := json.Indent(&indented, data, prefix, "  ")
	return indented.Bytes(), err
}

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
	if c.inProgress = isTerminal(c.out); c.inProgress {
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
	c.inProgress, c.lastLine = false, time.Time{}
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
