package main

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/cobra"
)

func TestEverySettingIsSpelledAsARealFlag(t *testing.T) {
	source, err := os.ReadFile("../../internal/setting/settings.go")
	if err != nil {
		t.Fatal(err)
	}
	settings := regexp.MustCompile(`Name: "(\w+)"`).FindAllSubmatch(source, -1)
	if len(settings) != len(flagNames) {
		t.Errorf("there are %d settings, and %d flags for them", len(settings), len(flagNames))
	}
	commands := newApp(newConsole(os.Stdout, os.Stderr)).root.Commands()
	for _, match := range settings {
		name := flagNames[string(match[1])]
		if !slices.ContainsFunc(commands, func(c *cobra.Command) bool { return c.Flags().Lookup(name) != nil }) {
			t.Errorf("no command has the flag %q, for the setting %s", name, match[1])
		}
	}
}
