package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

// readOnce returns the options for a command that, unlike a mount, does not come
// back to what it has read, and so has no use for a large cache.
func (a *app) readOnce() option.Read {
	read := a.Read
	read.CacheSize = cmp.Or(read.CacheSize, 48<<20)
	return read
}

// withSource opens a source for as long as use runs.
func (a *app) withSource(location string, use func(*source.Source) error) error {
	return a.withOpened(source.Open, location, use)
}

func (a *app) withOpened(open func([]string, option.Read) (*source.Source, error), location string, use func(*source.Source) error) error {
	a.awaitCommit(location)
	tree, err := open([]string{location}, a.readOnce())
	if err != nil {
		return err
	}
	defer tree.Close()
	err = use(tree)
	if err == nil && a.problems.Load() == 0 {
		tree.NoteNoMatch()
		a.warnOfUnusedKeys(location, tree.Encrypted() || a.command.Name() == "ls" && isFolder(location))
	}
	return err
}

// awaitCommit lets a daemon that was just unmounted finish with a source, and
// says if the source lacks edits that a crash left behind.
func (a *app) awaitCommit(location string) {
	waiting, err := workspace.Await(location, a.Read.CacheDir)
	if err != nil {
		a.noticef("cannot tell whether edits to %s are waiting: %v", store.Display(location), err)
	}
	if waiting {
		a.noticef("edits to %s are waiting in its journal; to apply them, run: parquetfs commit %s",
			store.Display(location), naming.ShellWord(store.Display(location)))
	}
}

// warnOfUnusedKeys tells a user who expects encryption that there is none.
func (a *app) warnOfUnusedKeys(location string, encrypted bool) {
	if a.keysNamed && !encrypted {
		a.noticef("warning: --keys was given, but %s is not encrypted", store.Display(location))
	}
}

// isFolder reports whether a source is one whose files are opened only when
// visited, so that it may be encrypted without having shown it.
func isFolder(location string) bool {
	if store.IsRemote(location) {
		return !strings.HasPrefix(location, "http") && store.Stem(location) == location
	}
	info, err := os.Stat(location)
	return err == nil && info.IsDir()
}

// pathError explains a failure on a path in the command's SOURCE.
func (a *app) pathError(name string, err error) error {
	source := store.Display(a.command.Flags().Arg(0))
	switch isMissing := errors.Is(err, syscall.ENOENT); {
	case !view.IsAnswer(err):
	case isMissing && isTableFile(name):
		return fmt.Errorf("%s is taken as a path in %s, since one SOURCE is expected; to read several shards, give their folder, %s",
			name, source, naming.ShellWord(filepath.Dir(name)))
	case isMissing:
		return fmt.Errorf("%s: %w in %s; 'parquetfs ls -R %s' lists its paths", name, err, source, naming.ShellWord(source))
	case errors.Is(err, syscall.EISDIR):
		return fmt.Errorf("%s: %w; name a file in it, which 'parquetfs ls %s %s' lists", name, err, naming.ShellWord(source), naming.ShellWord(name))
	}
	return fmt.Errorf("%s: %w", name, err)
}

// sizeOf measures a source for a progress bar. Only a table that stores modes
// stores sizes too; any other would have to be decoded twice.
func sizeOf(tree *source.Source) func(context.Context) int64 {
	return func(ctx context.Context) (total int64) {
		if !tree.StoresMode(view.Root) {
			return 0
		}
		_ = view.Walk(ctx, tree, view.Root, "", func(_ string, e view.Entry) error {
			if attr, err := tree.Stat(ctx, e.ID); err == nil && e.Type == syscall.S_IFREG {
				total += attr.Size
			}
			return ctx.Err()
		})
		return total
	}
}

func unknownSize(context.Context) int64 { return 0 }
