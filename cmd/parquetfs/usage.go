package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parquetfs/parquetfs/internal/store"
)

// usageError is a command line that is wrong, whatever the files hold.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// checkOperands holds a command to its Use, such as "extract SOURCE DIR [PATH...]".
func checkOperands(cmd *cobra.Command, given []string) error {
	name, operands, _ := strings.Cut(cmd.Use, " ")
	all := strings.Fields(operands)
	required := slices.DeleteFunc(slices.Clone(all), func(operand string) bool { return operand[0] == '[' })
	switch {
	case len(given) < len(required):
		return usagef("%s needs %s; %s is missing", name, operands, strings.TrimSuffix(required[len(given)], "..."))
	case len(all) > 0 && all[0] == "SOURCE" && isSeveralSources(all, given):
		return usagef("%s takes %s, and %s", name, operands, oneSourceExpected(name, given))
	case len(given) > len(all) && !strings.Contains(operands, "..."):
		return usagef("%s takes %s; %q is one argument too many", name, operands, given[len(all)])
	case slices.Contains(given[:len(required)], ""):
		return usagef("%s needs %s, and an argument is empty", name, operands)
	}
	return nil
}

// isSeveralSources reports whether a shell's pattern has made many operands of
// SOURCE. A second table is no mistake where it may be an output or a PATH.
func isSeveralSources(wanted, given []string) bool {
	if len(given) < 2 || !isTableFile(given[0]) || !isTableFile(given[1]) {
		return false
	}
	return len(wanted) > 1 && wanted[1] == "DIR" || len(given) > len(wanted) && !strings.Contains(wanted[len(wanted)-1], "...")
}

func isTableFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && store.Stem(path) != path
}

func oneSourceExpected(command string, given []string) string {
	example := []string{"parquetfs", command, quoted(filepath.Dir(given[0]))}
	rest := slices.DeleteFunc(slices.Clone(given), isTableFile)
	if command == "convert" {
		rest = given[len(given)-1:]
	}
	for _, operand := range rest {
		example = append(example, quoted(operand))
	}
	return "one SOURCE is expected; to read several shards, give their folder: " + strings.Join(example, " ")
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var usage usageError
	var unknown *pflag.NotExistError
	switch {
	case cmd.Flags().Changed("help"):
		return pflag.ErrHelp
	case errors.As(err, &usage):
		return usage
	case !errors.As(err, &unknown):
		return usageError{err}
	case unknown.GetSpecifiedShortnames() == "":
		return unknownFlag(cmd, unknown.GetSpecifiedName())
	}
	if f, ok := findFlag(cmd, unknown.GetSpecifiedShortnames()); ok {
		return usagef("%s has no flag -%s; did you mean --%[2]s?", cmd.Name(), f.name)
	}
	return usagef("%s has no flag -%s", cmd.Name(), unknown.GetSpecifiedName())
}

func unknownFlag(cmd *cobra.Command, name string) error {
	var owners, names []string
	for _, other := range cmd.Root().Commands() {
		if _, ok := findFlag(other, name); ok {
			owners = append(owners, other.Name())
		}
	}
	if len(owners) > 0 {
		return usagef("%s has no flag --%s, which is for %s", cmd.Name(), name, alternatives(owners))
	}
	for _, f := range flagsOf(cmd) {
		names = append(names, f.name)
	}
	if near := nearest(name, names); near != "" {
		return usagef("%s has no flag --%s; did you mean --%s?", cmd.Name(), name, near)
	}
	return usagef("%s has no flag --%s", cmd.Name(), name)
}

func (a *app) unknownCommand(word string) error {
	if near := a.suggestCommand(word); near != "" {
		return usagef("there is no command %q; did you mean '%s'?", word, near)
	}
	return usagef("there is no command %q", word)
}

// suggestCommand returns the command that a word may be a slip for, or "".
func (a *app) suggestCommand(word string) string {
	var names []string
	for _, cmd := range a.root.Commands() {
		if slices.Contains(cmd.SuggestFor, word) {
			return cmd.Name()
		}
		names = append(names, cmd.Name())
	}
	return nearest(word, names)
}

// nearest returns the name that word abbreviates or is within two slips of, or
// "". Cobra measures only commands, so each name poses as one. It would find
// anything near to a very short word or name, so those are left out.
func nearest(word string, names []string) string {
	for slips := 1; slips <= 2 && len(word) > 2; slips++ {
		parent := cobra.Command{SuggestionsMinimumDistance: slips}
		for _, name := range names {
			if len(name) > slips {
				parent.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
			}
		}
		if near := parent.SuggestionsFor(word); len(near) > 0 {
			return near[0]
		}
	}
	return ""
}

// alternatives joins words as "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
