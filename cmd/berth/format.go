package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/cmd/berth/report"
	"github.com/berth-sched/berth/internal/yamltext"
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
	// Zero counts are written too, so that a script can compare them.
	toJSON := func() ([]byte, error) { return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message) }
	return f.printData(out, toJSON, describe)
}

func (f *format) printData(out io.Writer, toJSON func() ([]byte, error), describe func(report.Options) string) error {
	if f.name != "json" && f.name != "yaml" {
		options := report.Options{Colour: isTerminal(out) && os.Getenv("NO_COLOR") == "", Wide: f.name == "wide"}
		_, err := io.WriteString(out, describe(options))
		return err
	}
	data, err := toJSON()
	if err != nil {
		return err
	}
	if f.name == "yaml" {
		data, err = yamltext.FromJSON(data)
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
