package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/cli"
)

// chooseCommand sets a.command, and returns the arguments that are left for it.
func (a *app) chooseCommand(args []string) ([]string, error) {
	at := a.program.FirstOperand(args)
	if at < 0 {
		switch {
		case len(args) == 0:
			_, _ = a.stderr.WriteString(a.program.Help())
			return nil, exitStatus(exitUsage)
		case !slices.Contains(args, "--help") && !slices.Contains(args, "-h"):
			return nil, cli.Usagef("%s needs a command; only --help and --version stand alone", args[0])
		}
		args, at = []string{"help"}, 0
	}
	word := args[at]
	var known bool
	if a.command, known = a.program.Find(word); known {
		return slices.Concat(args[:at], args[at+1:]), nil
	}
	if !strings.ContainsAny(word, "/.") {
		// A folder called mnt must not turn a slip for mount into a source.
		_, err := os.Stat(word)
		if err != nil || a.program.Suggest(word) != "" && !holdsTables(word) {
			return nil, a.unknownCommand(word)
		}
	}
	a.command, _ = a.program.Find("mount")
	return args, nil
}

func (a *app) unknownCommand(word string) error {
	if near := a.program.Suggest(word); near != "" {
		return cli.Usagef("there is no command %q; did you mean '%s'?", word, near)
	}
	return cli.Usagef("there is no command %q", word)
}

// holdsTables reports whether path is a file, or has a Parquet file below it.
func holdsTables(path string) (found bool) {
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, _ error) error {
		if found = filepath.Ext(name) == ".parquet"; found {
			return fs.SkipAll
		}
		return nil
	})
	info, err := os.Stat(path)
	return found || err == nil && !info.IsDir()
}
