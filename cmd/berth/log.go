package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
)

// logFlags choose what is logged to standard error, and how.
type logFlags struct {
	level, format string
}

func (f *logFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.level, "log-level", "info", "One of debug, info, warn or error. debug logs every call.")
	cmd.Flags().StringVar(&f.format, "log-format", "text", "One of text or json.")
	completeWith(cmd, "log-level", "debug", "info", "warn", "error")
	completeWith(cmd, "log-format", "text", "json")
}

func (f *logFlags) logger(cmd *cobra.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, fmt.Errorf("--log-level is %q; want debug, info, warn or error", f.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.format {
	case "text":
		return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)), nil
	default:
		return nil, fmt.Errorf("--log-format is %q; want text or json", f.format)
	}
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}
