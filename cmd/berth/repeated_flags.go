package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseRepeatedFlags keeps the flags of cmd and its subcommands from dropping
// one value for a later one, as pflag does.
func refuseRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch flag.Value.(type) {
		case pflag.SliceValue, *gatesFlag: // they drop none
			return
		}
		flag.Value = &singleValue{Value: flag.Value, given: map[string]string{}}
		// Help leaves out these zero defaults only for pflag's own types.
		if flag.DefValue == "0s" || flag.DefValue == "[]" {
			flag.DefValue = ""
		}
	})
	for _, sub := range cmd.Commands() {
		refuseRepeatedFlags(sub)
	}
}

// singleValue accepts one value, however often, or for a map one value for each key.
type singleValue struct {
	pflag.Value
	given map[string]string
}

func (v *singleValue) Set(text string) error {
	isMap := v.Type() == "stringToString"
	entries := []string{text}
	if isMap {
		entries = strings.Split(text, ",")
	}
	for _, entry := range entries {
		key := ""
		if isMap {
			key, _, _ = strings.Cut(entry, "=")
		}
		if earlier, seen := v.given[key]; seen && earlier != entry {
			return fmt.Errorf("it was already given as %q, and takes only one value", earlier)
		}
		v.given[key] = entry
	}
	return v.Value.Set(text)
}
