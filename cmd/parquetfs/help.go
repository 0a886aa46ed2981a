package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 80

func (a *app) helpCommand() *cobra.Command {
	var man bool
	return withFlags(&cobra.Command{
		Use: "help [COMMAND]", SuggestFor: []string{"man", "usage"},
		Short: "explain a command",
		Long:  "Lists the commands, or explains one.",
		Example: `parquetfs help mount
			parquetfs help --man | man -l -`,
		RunE: func(_ *cobra.Command, operands []string) error {
			switch {
			case man:
				return a.printf("%s", manPage(a.root))
			case len(operands) == 0:
				return a.root.Help()
			}
			cmd, ok := a.findCommand(operands[0])
			if !ok {
				return a.unknownCommand(operands[0])
			}
			return cmd.Help()
		},
	}, []flag{{name: "man", help: "print the man page, in roff", set: into(&man, parseSwitch)}})
}

// helpText is what --help prints. Cobra's own would not group the flags.
func helpText(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		text := fmt.Sprintf("parquetfs: %s\n\nUsage: parquetfs COMMAND [FLAGS] ARGUMENTS\n\nCommands:\n", cmd.Short)
		for _, sub := range cmd.Commands() {
			text += fmt.Sprintf("  %-12s%s\n", sub.Name(), sub.Short)
		}
		return text + fill(cmd.Long) + "\nExample:\n  " + cmd.Example + "\n" +
			"\nRun 'parquetfs COMMAND --help' for its flags, or 'parquetfs --version'.\n"
	}
	text := "Usage: parquetfs " + synopsis(cmd) + "\n" + fill(cmd.Long) + "\nExamples:\n"
	for example := range strings.Lines(cmd.Example) {
		text += "  " + strings.TrimSpace(example) + "\n"
	}
	for _, group := range groupsOf(cmd) {
		set := pflag.NewFlagSet(group.title, pflag.ContinueOnError)
		set.SortFlags = false
		for _, f := range group.flags {
			f.addTo(set)
		}
		text += "\n" + group.title + ":\n"
		if group.about != "" {
			text += wrap(group.about, "  ") + "\n"
		}
		text += set.FlagUsagesWrapped(helpWidth)
	}
	return text
}

func synopsis(cmd *cobra.Command) string {
	if len(flagsOf(cmd)) == 0 {
		return cmd.Use
	}
	return strings.Replace(cmd.Use, " ", " [FLAGS] ", 1)
}

// fill wraps paragraphs, and puts a blank line before each.
func fill(paragraphs string) (text string) {
	for paragraph := range strings.SplitSeq(paragraphs, "\n\n") {
		text += "\n" + wrap(paragraph, "")
	}
	return text
}

// wrap breaks a paragraph into lines that start with indent.
func wrap(paragraph, indent string) (text string) {
	line := ""
	for word := range strings.FieldsSeq(paragraph) {
		if len(indent)+len(line)+1+len(word) > helpWidth {
			text += indent + line + "\n"
			line = ""
		}
		line = strings.TrimSpace(line + " " + word)
	}
	return text + indent + line + "\n"
}
