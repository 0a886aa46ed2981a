package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/store"
)

func (a *app) commitCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "commit DIR|SOURCE", SuggestFor: []string{"sync", "save", "flush", "recover"},
		Annotations: map[string]string{surplusHint: "commit stores all of the edits, and a message goes after -m"},
		Short:       "store the edits that are waiting, as a new version",
		Long: `Writes the edits so far as a new version of the source, and prints what it has stored. If any
			edit cannot be stored, it names each one and stores nothing.` + "\n\n" +
			`Name a live mount by its DIR or its SOURCE. It uses the flags that it was mounted with. If SOURCE is not
			mounted, as after a crash, its edits are read from its journal, which needs no FUSE. Ctrl-C abandons the
			commit, and loses nothing.`,
		Example: `parquetfs commit mnt
			parquetfs commit -m "Add a note" project.parquet
			parquetfs commit --keys keys.txt secret.parquet`,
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
	advance, stop := a.progress(ctx, "committing", unknownSize)
	defer stop()
	a.CommitProgress = advance
	return runUntilSignal(ctx, "no edit is lost, and running the command again finishes the work", work)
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
	if err := job.CheckMessage(e.source, a.Read, a.Write); err != nil {
		return fs.Committed{}, err
	}
	done, err := fs.RecoverContext(ctx, e.source, a.Options)
	if refused, isRefused := errors.AsType[*change.Refused](err); isRefused {
		return done, a.refused(e, refused.Problems)
	}
	return done, err
}

func (a *app) commitMount(ctx context.Context, e edited) (fs.Committed, error) {
	if name := a.flagThatAMountIgnores(); name != "" && !a.Reapply {
		return fs.Committed{}, usagef("--%s cannot change a commit of %s, which uses the flags that it was mounted with; leave it out",
			name, e.mount.Dir)
	}
	reply, err := a.call(ctx, *e.mount, "commit", daemon.Request{Action: daemon.Commit, Message: a.Write.Message, CreatePR: a.Write.CreatePR})
	switch {
	case err != nil:
	case reply.Conflict && a.Reapply:
		return a.reapply(ctx, *e.mount, reply.Place)
	case reply.Changes != nil:
		err = a.refused(e, reply.Changes.Problems)
	case reply.Error != "":
		err = fmt.Errorf("%s\n%s still has its edits", reply.Error, e.mount.Dir)
	}
	return fs.Committed{Changed: reply.Changed, Compressed: reply.Compressed, Copied: reply.Copied, Counts: reply.Counts}, err
}

// flagThatAMountIgnores returns a flag that was given to change what is stored, or "".
func (a *app) flagThatAMountIgnores() string {
	names := []string{"where"}
	for _, group := range a.writeGroups() {
		for _, f := range group.flags {
			names = append(names, f.name)
		}
	}
	for _, name := range names {
		if name != "create-pr" && a.command.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

// reapply ends a mount, which shows a version that is gone, and commits its journal.
func (a *app) reapply(ctx context.Context, mount daemon.Mount, place daemon.Place) (fs.Committed, error) {
	if isOnAnotherServer(mount, place) {
		return fs.Committed{}, fmt.Errorf("%s was mounted from %s, but your settings now lead to %s; set the endpoint back, then run this again",
			mount.Dir, place.Server, store.Server(mount.Source))
	}
	a.Read.CacheDir = cmp.Or(place.CacheDir, a.Read.CacheDir)
	switch err := mount.Remove(false); {
	case errors.Is(err, syscall.EBUSY):
		return fs.Committed{}, busy(mount.Dir, mount)
	case err != nil:
		return fs.Committed{}, fmt.Errorf("cannot unmount %s: %w", mount.Dir, err)
	}
	a.noticef("unmounted %s, which showed the old version", mount.Dir)
	return a.commitJournal(ctx, edited{name: mount.Source, source: mount.Source})
}
