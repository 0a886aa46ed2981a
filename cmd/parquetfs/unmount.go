package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func (a *app) unmountCommand() *cobra.Command {
	var discards bool
	return withFlags(&cobra.Command{
		Use: "unmount DIR", SuggestFor: []string{"umount", "eject", "close"},
		Short: "commit, then unmount",
		Long: `Returns when the edits are durable and DIR is unmounted. If the commit fails or the mount
			is in use, it says why and DIR stays mounted. It also clears a dead mount left by a crash.`,
		Example: "parquetfs unmount mnt",
		RunE: func(cmd *cobra.Command, operands []string) error {
			var stored change.Counts
			err := a.committing(cmd.Context(), func(ctx context.Context) (err error) {
				stored, err = a.unmount(ctx, operands[0], discards)
				return err
			})
			return errors.Join(err, a.printCounts(stored))
		},
	}, []flag{
		a.messageFlag(),
		a.pullRequestFlag(),
		{name: "discard", help: "give up the edits that are waiting, instead of committing them", set: into(&discards, parseSwitch)},
	})
}

// unmount returns what it has committed, also if the mount then stays.
func (a *app) unmount(ctx context.Context, dir string, discards bool) (change.Counts, error) {
	var none change.Counts
	defer sys.BlockSignals()()
	mount, top, err := daemon.Find(dir)
	switch {
	case err != nil:
		return none, notMounted(dir, err)
	case !top:
		return none, fmt.Errorf("%s is inside a mount; leave it, then run: parquetfs unmount %s", dir, naming.ShellWord(mount.Dir))
	case mount.Dead() && discards && mount.Writable:
		return none, a.discardDead(ctx, mount)
	case mount.Dead():
		return none, a.clearDead(mount)
	}
	e := edited{name: dir, mount: &mount}
	if discards && mount.Writable {
		if err := a.discard(ctx, e, nil); err != nil {
			return none, err
		}
	}
	_ = os.Chdir("/") // or this very process might keep the mount busy
	reply, err := mount.Call(ctx, daemon.Request{Action: daemon.Unmount, Message: a.Write.Message, CreatePR: a.Write.CreatePR}, a.report)
	return reply.Counts, a.explainUnmount(e, reply, err)
}

func (a *app) explainUnmount(e edited, reply daemon.Reply, err error) error {
	dir, mount := e.name, *e.mount
	switch {
	case err != nil && mount.Dead():
		return a.clearDead(mount)
	case errors.Is(err, daemon.ErrUnreachable) && !mount.Writable: // nothing to commit
		err = mount.Remove(false)
		if errors.Is(err, syscall.EBUSY) {
			return busy(dir, mount)
		}
	case errors.Is(err, daemon.ErrUnreachable):
		err = fmt.Errorf("%w; 'fusermount3 -u %s' unmounts it, and the daemon then commits", err, naming.ShellWord(dir))
	case reply.Busy:
		return busy(dir, mount)
	case reply.Changes != nil:
		if _, isMounted, _ := daemon.Find(mount.Dir); !isMounted {
			e = edited{name: mount.Source, source: mount.Source}
		}
		return a.refused(e, reply.Changes.Problems)
	case reply.Error != "":
		return unmountFailed(mount, reply.Error)
	}
	if err != nil {
		return fmt.Errorf("cannot unmount %s: %w", dir, err)
	}
	return nil
}

func unmountFailed(mount daemon.Mount, reason string) error {
	if _, top, _ := daemon.Find(mount.Dir); top {
		return fmt.Errorf("%s\nthe commit failed, so %s is still mounted, with its edits; fix that, then unmount again", reason, mount.Dir)
	}
	return fmt.Errorf("%s\nthe last commit failed after %s was unmounted, and its journal has the edits; fix that, then run: parquetfs commit %s",
		reason, mount.Dir, naming.ShellWord(mount.Source))
}

func removeDead(mount daemon.Mount) error {
	if err := mount.Remove(true); err != nil {
		return fmt.Errorf("cannot clear the dead mount at %s: %w", mount.Dir, err)
	}
	return nil
}

func (a *app) clearDead(mount daemon.Mount) error {
	if err := removeDead(mount); err != nil {
		return err
	}
	a.noticef("cleared the dead mount at %s, whose daemon had crashed or been killed", mount.Dir)
	switch {
	case !mount.Writable:
	case a.hasJournalOf(mount):
		a.awaitCommit(mount.Source)
	default:
		a.noticef("if it had edits, apply them with %s", withItsCacheDir("commit", mount))
	}
	return nil
}

func (a *app) discardDead(ctx context.Context, mount daemon.Mount) error {
	if err := removeDead(mount); err != nil {
		return err
	}
	if !a.hasJournalOf(mount) {
		return fmt.Errorf("cleared the dead mount at %s, but did not find its edits; give them up with %s", mount.Dir, withItsCacheDir("discard", mount))
	}
	return workspace.Discard(ctx, mount.Source, a.editing(), nil)
}

// hasJournalOf is false unless the journal that this command would open is known to be a dead
// mount's. A remote source has one in each cache directory.
func (a *app) hasJournalOf(dead daemon.Mount) bool {
	dir, _ := a.lastMountOf(dead.Source)
	return dir == dead.Dir || !store.IsRemote(dead.Source)
}

func withItsCacheDir(command string, mount daemon.Mount) string {
	return fmt.Sprintf("`parquetfs %s %s`, and add the --cache-dir that it was mounted with, if any", command, naming.ShellWord(mount.Source))
}

func busy(dir string, mount daemon.Mount) error {
	by := ""
	if users := mount.Users(); len(users) > 0 {
		by = ", in use by " + brief(users)
	}
	return fmt.Errorf("%s is busy%s; close its files and leave its directories, then unmount again", dir, by)
}

func notMounted(dir string, cause error) error {
	dir = store.Display(dir)
	mounts, _ := daemon.Mounts()
	if len(mounts) == 0 {
		return fmt.Errorf("%s: %w; parquetfs has nothing mounted", dir, cause)
	}
	return fmt.Errorf("%s: %w; parquetfs is mounted at %s", dir, cause, briefDirs(mounts))
}

func briefDirs(mounts []daemon.Mount) string {
	var dirs []string
	for _, m := range mounts {
		dirs = append(dirs, m.Dir)
	}
	return brief(dirs)
}

// brief lists the first few items.
func brief(items []string) string {
	const few = 5
	if len(items) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
	}
	return strings.Join(items, ", ")
}
