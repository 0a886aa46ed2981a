package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flag describes one flag, and is its pflag.Value.
type flag struct {
	name, short string
	// value names the argument, and is empty for a switch. FILE, PROGRAM and DIR
	// complete as paths.
	value          string
	choices        []string // the only values allowed, if any
	firstIsDefault bool     // has the help mark the first of choices
	help           string
	set            func(value string) error // a switch gets "true" unless given a value

	group *flagGroup // set by withFlags
}

// flagGroup is flags that help shows under one title.
type flagGroup struct {
	title string
	about string // a paragraph for below the title, or ""
	flags []flag
}

// ownFlags is the title of the flags that a command does not share.
const ownFlags = "Flags"

// withFlags gives cmd its own flags, and those that it shares with others.
func withFlags(cmd *cobra.Command, own []flag, shared ...flagGroup) *cobra.Command {
	cmd.Flags().SortFlags = false
	for _, group := range append([]flagGroup{{title: ownFlags, flags: own}}, shared...) {
		for _, f := range group.flags {
			f.group = &group
			f.addTo(cmd.Flags())
			_ = cmd.RegisterFlagCompletionFunc(f.name, f.complete) // fails only for a flag that was not just added
		}
	}
	return cmd
}

// without takes a shared flag from a command that has its own of that name.
func without(name string, groups []flagGroup) []flagGroup {
	for i := range groups {
		groups[i].flags = slices.DeleteFunc(groups[i].flags, func(f flag) bool { return f.name == name })
	}
	return groups
}

func (f flag) addTo(set *pflag.FlagSet) {
	if added := set.VarPF(f, f.name, f.short, f.usage()); f.value == "" {
		added.NoOptDefVal = "true"
	}
}

// flagsOf returns what withFlags gave cmd, in order.
func flagsOf(cmd *cobra.Command) (flags []flag) {
	cmd.Flags().VisitAll(func(added *pflag.Flag) {
		if f, ok := added.Value.(flag); ok {
			flags = append(flags, f)
		}
	})
	return flags
}

// groupsOf returns the groups that withFlags gave cmd, apart from any that is empty.
func groupsOf(cmd *cobra.Command) (groups []*flagGroup) {
	for _, f := range flagsOf(cmd) {
		groups = append(groups, f.group)
	}
	return slices.Compact(groups)
}

func findFlag(cmd *cobra.Command, name string) (f flag, ok bool) {
	if added := cmd.Flags().Lookup(name); added != nil {
		f, ok = added.Value.(flag)
	}
	return f, ok
}

// Set checks a value, and applies it.
func (f flag) Set(value string) error {
	if len(f.choices) > 0 && !slices.Contains(f.choices, value) {
		return usagef("--%s takes %s, not %q", f.name, alternatives(f.choices), value)
	}
	err := f.set(value)
	if err != nil && !errors.As(err, new(usageError)) {
		return usagef("--%s %q: %w", f.name, value, err)
	}
	return err
}

// Type is the name of the argument in help, where pflag leaves "bool" out.
func (f flag) Type() string { return cmp.Or(f.value, "bool") }

// String is empty, since a flag's help states its default in words.
func (flag) String() string { return "" }

func (f flag) usage() string {
	choices := slices.Clone(f.choices)
	if len(choices) == 0 {
		return f.help
	}
	if f.firstIsDefault {
		choices[0] += " (default)"
	}
	return f.help + ": " + alternatives(choices)
}

func (f flag) complete(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	switch f.value {
	case "FILE", "PROGRAM":
		return nil, cobra.ShellCompDirectiveDefault
	case "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return f.choices, cobra.ShellCompDirectiveNoFileComp
}
