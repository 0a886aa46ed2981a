package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
)

// usageError is a command line that is wrong, whatever the files hold.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// surplusHint is the annotation that says what an argument too many was probably meant as.
const surplusHint = "surplus"

// checkOperands holds a command to its Use, such as "extract SOURCE DIR [PATH...]".
func checkOperands(cmd *cobra.Command, given []string) error {
	all := strings.Fields(cmd.Use)[1:]
	required := slices.DeleteFunc(slices.Clone(all), func(operand string) bool { return operand[0] == '[' })
	form := "write: parquetfs " + cmd.Use
	switch {
	case len(given) < len(required):
		return usagef("%s is missing; %s", operandName(required[len(given)]), form)
	case all[0] == "SOURCE" && isSeveralSources(all, given):
		return usagef("%s", oneSourceExpected(cmd.Name(), given))
	case len(given) > len(all) && !strings.Contains(cmd.Use, "..."):
		hint := cmp.Or(cmd.Annotations[surplusHint], form)
		if cmd.Flags().Changed("where") {
			hint = `put the whole condition in quotes, as in --where "label = 'cat'"`
		}
		return usagef("%q is one argument too many; %s", given[len(all)], hint)
	}
	for i, operand := range required {
		switch name := operandName(operand); {
		case given[i] == "":
			return usagef("%s is empty; %s", name, form)
		case given[i] == "-" && name != "PATH":
			return usagef("%s cannot be standard input or output; give a path, or ./- for a file of that name", name)
		}
	}
	return nil
}

// operandName gives "PATH" for "PATH...", and "DIR or SOURCE" for "DIR|SOURCE".
func operandName(operand string) string {
	return strings.ReplaceAll(strings.TrimSuffix(operand, "..."), "|", " or ")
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
	example := []string{"parquetfs", command, naming.ShellWord(filepath.Dir(given[0]))}
	rest := slices.DeleteFunc(slices.Clone(given), isTableFile)
	if command == "convert" {
		rest = given[len(given)-1:]
	}
	for _, operand := range rest {
		example = append(example, naming.ShellWord(operand))
	}
	return "one SOURCE is expected; to read several shards, give their folder: " + strings.Join(example, " ")
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var usage usageError
	var unknown *pflag.NotExistError
	var bare *pflag.ValueRequiredError
	switch {
	case cmd.Flags().Changed("help"):
		return pflag.ErrHelp
	case errors.As(err, &usage):
		return usage
	case errors.As(err, &bare):
		return usagef("--%s needs a value; write --%[1]s %s", bare.GetFlag().Name, bare.GetFlag().Value.Type())
	case !errors.As(err, &unknown):
		return usageError{err}
	case unknown.GetSpecifiedShortnames() == "":
		return unknownFlag(cmd, unknown.GetSpecifiedName())
	}
	if f, ok := findFlag(cmd, unknown.GetSpecifiedShortnames()); ok {
		return usagef("%s has no flag -%s; did you mean --%[2]s?", cmd.Name(), f.name)
	}
	letter := unknown.GetSpecifiedName()
	if capital := strings.ToUpper(letter); len(capital) == 1 && cmd.Flags().ShorthandLookup(capital) != nil {
		return usagef("%s has no flag -%s; did you mean -%s?", cmd.Name(), letter, capital)
	}
	return usagef("%s has no flag -%s", cmd.Name(), letter)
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
