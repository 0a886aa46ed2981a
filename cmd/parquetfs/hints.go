package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
)

// explain returns the lines to print for an error. It adds the advice that only
// someone who sees the whole command line can give.
func (a *app) explain(err error) []string {
	if undecided, ok := errors.AsType[*catalog.UndecidedError](err); ok {
		if commands := withEachChoice(os.Args[1:], undecided); commands != nil {
			return append([]string{store.Display(undecided.Folder) + ": " + undecided.Reason + "; run one of these:"}, commands...)
		}
	}
	return append([]string{err.Error()}, a.hints(err)...)
}

func (a *app) hints(err error) []string {
	switch {
	case !a.maySalvage(err):
	case a.command.Flags().Lookup("salvage") != nil:
		return []string{"to save what is intact, try again with --salvage"}
	default:
		return []string{"to save what is intact, try: parquetfs extract --salvage SOURCE DIR"}
	}
	operands := a.command.Flags().Args()
	if len(operands) == 0 || !strings.HasPrefix(a.command.Use, a.command.Name()+" SOURCE") || store.IsRemote(operands[0]) {
		return nil
	}
	if hint := a.hintAtSource(operands, errors.Is(err, catalog.ErrNoTables)); hint != "" {
		return []string{hint}
	}
	return nil
}

// maySalvage reports whether err is about damage for which --salvage is neither in use
// nor advised already.
func (a *app) maySalvage(err error) bool {
	return errors.Is(err, corrupt.ErrRestore) && !a.Read.Salvage && !setting.Mentions(err, setting.Salvage)
}

// hubName matches the name of a dataset on the Hub, as the datasets library takes it.
var hubName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// hintAtSource guesses what was meant by a first operand that is no source, or returns "".
func (a *app) hintAtSource(operands []string, lacksTables bool) string {
	source := operands[0]
	if _, err := os.Stat(source); err == nil && !lacksTables {
		return ""
	}
	mount, isMount, _ := daemon.Find(source)
	table, inside := splitAtTable(source)
	_, folderErr := os.Stat(filepath.Dir(source))
	switch {
	case isMount:
		return fmt.Sprintf("%s is a mount; give its SOURCE instead, which is %s", source, mount.Source)
	case len(operands) > 1 && isTableFile(operands[1]) && a.command.Name() != "mount": // it takes several
		return "SOURCE comes first; write: parquetfs " + a.command.Use
	case lacksTables && !holdsTables(source):
		return fmt.Sprintf("to make a table of its files, run: parquetfs pack %s NAME.parquet", naming.ShellWord(source))
	case table != "":
		return fmt.Sprintf("a path in a table is an argument of its own, as in: parquetfs ls %s %s", naming.ShellWord(table), naming.ShellWord(inside))
	case strings.ContainsAny(source, "*?"):
		return "SOURCE cannot be a pattern; to read several shards, give their folder"
	case hubName.MatchString(source) && store.Stem(source) == source && folderErr != nil:
		return "for a dataset on the Hugging Face Hub, write hf://datasets/" + source
	}
	return ""
}

// splitAtTable cuts a path that goes through a Parquet file. Otherwise table is "".
func splitAtTable(path string) (table, inside string) {
	for at, letter := range path {
		if letter == '/' && isTableFile(path[:at]) {
			return path[:at], path[at+1:]
		}
	}
	return "", ""
}

// withEachChoice repeats the command line with each source that would settle which
// version of a lake is meant.
func withEachChoice(args []string, undecided *catalog.UndecidedError) (lines []string) {
	at := slices.IndexFunc(args, func(arg string) bool {
		absolute, _ := filepath.Abs(arg)
		return arg == undecided.Folder || absolute == undecided.Folder
	})
	if at < 0 {
		return nil
	}
	for _, choice := range undecided.Choices {
		if !store.IsRemote(choice) {
			choice = store.Join(args[at], choice)
		}
		words := slices.Concat(args[:at], []string{choice}, args[at+1:])
		for i, word := range words {
			words[i] = naming.ShellWord(store.Display(word))
		}
		lines = append(lines, "  parquetfs "+strings.Join(words, " "))
	}
	return lines
}
