package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
)

// offerSources repeats the command line with each source that would settle which
// version of a lake is meant.
func (a *app) offerSources(err error) {
	undecided, ok := errors.AsType[*catalog.UndecidedError](err)
	if !ok {
		return
	}
	args := os.Args[1:]
	at := slices.IndexFunc(args, func(arg string) bool { return isSameFolder(arg, undecided.Folder) })
	if at < 0 {
		return
	}
	for _, choice := range undecided.Choices {
		if !store.IsRemote(choice) {
			choice = store.InFolder(args[at], choice)
		}
		words := slices.Concat(args[:at], []string{choice}, args[at+1:])
		for i, word := range words {
			words[i] = quoted(store.Display(word))
		}
		a.notice("  parquetfs " + strings.Join(words, " "))
	}
}

func isSameFolder(arg, folder string) bool {
	absolute, _ := filepath.Abs(arg)
	return arg == folder || absolute == folder
}
