package main

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/store"
)

// chooseCommand sets a.command, and returns args with its name first. Cobra
// alone would not supply a missing "mount", and would take the command in
// "--json ls" for the flag's value.
func (a *app) chooseCommand(args []string) ([]string, error) {
	at := a.firstOperand(args)
	switch {
	case len(args) == 0:
		_, _ = a.stderr.WriteString(helpText(a.root))
		return nil, exitStatus(exitUsage)
	case args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd:
		a.command, _, _ = a.root.Find(args[1:])
		return args, nil
	case at < 0 && !slices.Contains(args, "--help") && !slices.Contains(args, "-h"):
		return nil, usagef("%s needs a command; only --help and --version stand alone", args[0])
	case at < 0:
		args, at = []string{"help"}, 0
	}
	word := args[at]
	if cmd, ok := a.findCommand(word); ok {
		a.command = cmd
		return slices.Concat([]string{word}, args[:at], args[at+1:]), nil
	}
	if !strings.ContainsAny(word, "/.") {
		// A folder called mnt must not turn a slip for mount into a source.
		_, err := os.Stat(word)
		if err != nil || a.suggestCommand(word) != "" && !holdsTables(word) {
			return nil, a.unknownCommand(word)
		}
	}
	a.command, _ = a.findCommand("mount")
	a.isImplied = true
	return slices.Concat([]string{"mount"}, args), nil
}

func (a *app) findCommand(name string) (*cobra.Command, bool) {
	cmd, _, _ := a.root.Find([]string{name})
	return cmd, cmd != a.root
}

// firstOperand returns the index in args of the first that is neither a flag of
// any command nor a flag's value, or -1.
func (a *app) firstOperand(args []string) int {
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			return i
		}
		takesValue := func(f flag) bool {
			return f.value != "" && (args[i] == "--"+f.name || f.short != "" && args[i] == "-"+f.short)
		}
		if slices.ContainsFunc(a.root.Commands(), func(cmd *cobra.Command) bool { return slices.ContainsFunc(flagsOf(cmd), takesValue) }) {
			i++
		}
	}
	return -1
}

// holdsTables reports whether path is a file, or has a Parquet file below it.
func holdsTables(path string) (found bool) {
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, _ error) error {
		found = store.Stem(name) != name
		if found {
			return fs.SkipAll
		}
		return nil
	})
	info, err := os.Stat(path)
	return found || err == nil && !info.IsDir()
}
