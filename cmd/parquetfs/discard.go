package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func (a *app) discardCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "discard DIR|SOURCE [PATH...]", SuggestFor: []string{"undo", "reset", "restore", "rollback"},
		Short: "give up the edits that are waiting",
		Long: `Gives up all the edits that have not been committed, or only those at and below each PATH. Files that
			were added are deleted, and all others come back as they were. A live mount shows that at once.` + "\n\n" +
			`A PATH is as status shows it. For a file that was moved, it may be the old one or the new one.
			'parquetfs discard mnt/2024' means the same as 'parquetfs discard mnt 2024'.`,
		Example: `parquetfs discard mnt
			parquetfs discard mnt 2024/notes.txt`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			e, err := a.findEdited(cmd.Context(), operands[0])
			if err != nil {
				return err
			}
			paths, err := e.pathsToDiscard(operands[1:])
			if err != nil {
				return err
			}
			return a.discard(cmd.Context(), e, paths)
		},
	}, []flag{a.stagingFlag()}, without("where", a.readGroups())...)
}

// pathsToDiscard returns nil for all edits. It never widens the name of a part to the whole.
func (e edited) pathsToDiscard(given []string) (paths []string, err error) {
	switch {
	case len(given) == 0 && e.inside != "":
		return []string{e.inside}, nil
	case len(given) == 0 && !e.namesAll():
		name := store.Display(e.source)
		return nil, fmt.Errorf("nothing was discarded, since the edits belong to all of %s; add the PATHs to give up, or for all of them run: parquetfs discard %s",
			name, naming.ShellWord(name))
	}
	for _, name := range given {
		inside, err := e.pathInside(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, inside)
	}
	return paths, nil
}

// namesAll is false if the user has named only a shard or a folder of the source that is being edited.
func (e edited) namesAll() bool {
	if _, isTop, _ := daemon.Find(e.name); isTop || sameSource(e.name, e.source) {
		return true
	}
	_, holdsSource := below(workspace.Resolved(e.name), e.source)
	return holdsSource
}

func (a *app) discard(ctx context.Context, e edited, paths []string) error {
	switch {
	case e.mount == nil && !e.isWaiting && paths == nil:
		if err := source.CheckExists(e.source, a.readOnce()); err != nil {
			return err
		}
		return a.printf("nothing to discard\n")
	case e.mount == nil:
		return workspace.Discard(ctx, e.source, a.editing(), paths)
	}
	reply, err := a.call(ctx, *e.mount, "discard the edits in", daemon.Request{Action: daemon.Discard, Paths: paths})
	if err == nil && reply.Error != "" {
		return errors.New(reply.Error)
	}
	return err
}

// pathInside takes a path as status shows it, or as the shell completes it.
func (e edited) pathInside(name string) (string, error) {
	if e.mount != nil && startsHere(name) {
		whole, _ := filepath.Abs(name) // without a working directory, it is in no mount
		if inside, isInside := below(e.mount.Dir, whole); isInside {
			return inside, nil
		}
	}
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%q is not a path in %s; give it as 'parquetfs status %s' shows it", name, e.name, e.whole())
	}
	return path.Clean(filepath.ToSlash(name)), nil
}

// startsHere is false for a path whose first folder the working directory lacks.
func startsHere(name string) bool {
	first, _, hasFolder := strings.Cut(name, "/")
	_, err := os.Lstat(first + "/")
	return !hasFolder || err == nil
}
