package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/daemon"
)

func (a *app) commitCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "commit DIR|SOURCE", SuggestFor: []string{"sync", "save", "flush", "recover"},
		Short: "store the edits of a live mount, or of a journal left by a crash",
		Long: `Writes the edits so far as a new version of the source, and prints what it has stored. If any
			edit cannot be stored, it names each one and stores nothing.` + "\n\n" +
			`A live mount may be named by its DIR or its SOURCE, and uses the flags that it was mounted
			with. Any other SOURCE has its journal replayed, which needs no FUSE. Ctrl-C abandons the
			commit, and loses nothing.`,
		Example: `parquetfs commit mnt
			parquetfs commit --keys keys.txt papers.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			var done fs.Committed
			err := a.committing(cmd.Context(), func(ctx context.Context) (err error) {
				done, err = a.commit(ctx, operands[0])
				return err
			})
			switch {
			case err != nil:
				return err
			case !done.Changed:
				return a.printf("nothing to commit\n")
			}
			if err := a.printf("committed: %d bytes compressed, %d bytes copied\n", done.Compressed, done.Copied); err != nil {
				return err
			}
			return a.printCounts(done.Counts)
		},
	}, []flag{
		a.messageFlag(),
		{name: "reapply", help: "if someone else has changed SOURCE, unmount it and apply the edits to their version", set: into(&a.Reapply, parseSwitch)},
		a.stagingFlag(),
	}, slices.Concat(a.readGroups(), a.writeGroups())...)
}

func (a *app) printCounts(counts change.Counts) error {
	if counts == (change.Counts{}) {
		return nil
	}
	return a.printf("%s\n", counts)
}

// committing runs work that waits for a commit, and shows its progress.
func (a *app) committing(ctx context.Context, work func(context.Context) error) error {
	advance, stop := a.progress(ctx, "committing", func(context.Context) int64 { return 0 })
	defer stop()
	a.CommitProgress = advance
	return abandonably(ctx, "no edit is lost, and running the command again finishes the work", work)
}

func (a *app) commit(ctx context.Context, target string) (fs.Committed, error) {
	e, err := a.findEdited(ctx, target)
	if err != nil {
		return fs.Committed{}, err
	}
	if e.mount != nil {
		return a.commitMount(ctx, e)
	}
	return a.commitJournal(ctx, e)
}

func (a *app) commitJournal(ctx context.Context, e edited) (fs.Committed, error) {
	done, err := fs.RecoverContext(ctx, e.source, a.Options)
	if refused, isRefused := errors.AsType[*change.Refused](err); isRefused {
		return done, a.refused(e, refused.Problems)
	}
	return done, err
}

func (a *app) commitMount(ctx context.Context, e edited) (fs.Committed, error) {
	reply, err := a.call(ctx, *e.mount, "commit", daemon.Request{Action: daemon.Commit, Message: a.Write.Message, CreatePR: a.Write.CreatePR})
	switch {
	case err != nil:
	case reply.Conflict && a.Reapply:
		return a.reapply(ctx, *e.mount)
	case reply.Changes != nil:
		err = a.refused(e, reply.Changes.Problems)
	case reply.Error != "":
		err = fmt.Errorf("commit FAILED: %s\n%s still has its edits; put that right, then commit again", reply.Error, e.mount.Dir)
	}
	return fs.Committed{Changed: reply.Changed, Compressed: reply.Compressed, Copied: reply.Copied, Counts: reply.Counts}, err
}

// reapply ends a mount, which shows a version that is gone, and commits its journal.
func (a *app) reapply(ctx context.Context, mount daemon.Mount) (fs.Committed, error) {
	if err := mount.Remove(false); errors.Is(err, syscall.EBUSY) {
		return fs.Committed{}, busy(mount.Dir, mount)
	} else if err != nil {
		return fs.Committed{}, fmt.Errorf("cannot unmount %s: %w", mount.Dir, err)
	}
	a.noticef("unmounted %s, which showed the old version", mount.Dir)
	return a.commitJournal(ctx, edited{name: mount.Source, source: mount.Source})
}
