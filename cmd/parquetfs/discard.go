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
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func (a *app) discardCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "discard DIR|SOURCE [PATH...]", SuggestFor: []string{"undo", "reset", "restore", "rollback"},
		Short: "give up the edits that are waiting",
		Long: `Gives up all the edits that have not been committed, or only those at and below each PATH. Files that
			were added are deleted, and all others come back as they were. A live mount shows that at once.` + "\n\n" +
			`A PATH is as status shows it. For a file that was moved, it may be the old one or the new one.`,
		Example: `parquetfs discard mnt
			parquetfs discard mnt data/train/notes.txt`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			e, err := a.findEdited(cmd.Context(), operands[0])
			if err != nil {
				return err
			}
			return a.discard(cmd.Context(), e, operands[1:])
		},
	}, []flag{a.stagingFlag()}, a.readGroups()...)
}

func (a *app) discard(ctx context.Context, e edited, given []string) error {
	var paths []string
	for _, name := range given {
		inside, err := e.pathInside(name)
		if err != nil {
			return err
		}
		paths = append(paths, inside)
	}
	switch {
	case e.mount == nil && !e.isWaiting && paths == nil:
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
		if inside, err := filepath.Rel(e.mount.Dir, whole); err == nil && filepath.IsLocal(inside) {
			return filepath.ToSlash(inside), nil
		}
	}
	if name == "" || !filepath.IsLocal(name) {
		return "", fmt.Errorf("%q is not a path in %s; give it as 'parquetfs status' shows it", name, e.name)
	}
	return path.Clean(filepath.ToSlash(name)), nil
}

// startsHere is false for a path whose first folder the working directory lacks.
func startsHere(name string) bool {
	first, _, hasFolder := strings.Cut(name, "/")
	_, err := os.Lstat(first + "/")
	return !hasFolder || err == nil
}
