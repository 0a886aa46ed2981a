// Package fs mounts Parquet tables as a directory tree, through FUSE.
//
// A read-only mount shows the tables as they were when it was made. A writable
// mount keeps its edits in a journal beside the source, where fsync makes them
// durable, and a commit turns them into a new version of the source. After a
// crash, the next writable Mount, or Recover, replays the journal.
//
// Use a mount from another process than the one that serves it. A process that
// touches its own mount can deadlock, since a thread that waits for the kernel
// may hold up the runtime that has to answer. To read tables within a process,
// use package tree, which needs no FUSE.
package fs

import (
	"context"
	"log/slog"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

// Options are the settings of a mount. The zero value mounts read-only.
type Options struct {
	// Read says how the sources become a tree.
	Read option.Read
	// Write says how a commit writes. What it leaves unset stays as the table recorded.
	Write option.Write

	// Writable accepts edits. It takes exactly one source, and creates that if
	// it is missing.
	Writable bool
	// Staging is a directory for the journal, in place of one beside the source.
	Staging string
	// CommitAfter is how long after the last edit a commit starts. Under a steady
	// writer, edits wait at most 20 times as long. Zero means 30 seconds, or longer
	// if commits would take over a twentieth of the time, for a table that parquetfs
	// packed, and never for another writer's. A negative value means never.
	CommitAfter time.Duration
	// CommitProgress, unless nil, is called now and then during a commit, with the
	// bytes read from edited files and written since the last call.
	CommitProgress func(bytes int64)
	// Reapply lets the edits that are waiting in a journal go to the version that another
	// writer has put in place since.
	Reapply bool

	// AllowOther lets other users in, as far as modes and owners allow.
	AllowOther bool
	// MountOptions are further options of mount(8), such as "noexec". A mount is
	// always nosuid, nodev and noatime.
	MountOptions []string
	// Log receives commits, and the reasons behind EIO and other refusals. The
	// default discards them.
	Log *slog.Logger
}

// Committed is the outcome of a commit.
type Committed struct {
	// Changed is false when there were no edits, and nothing was touched.
	Changed bool
	// Compressed counts the bytes of files that went through the codec, and
	// Copied the stored bytes that were carried over without it.
	Compressed, Copied int64
	// Counts sums up what was stored.
	Counts change.Counts
}

func committed(r overlay.Result) Committed {
	return Committed{r.Changed, r.Compressed, r.Copied, r.Counts}
}

func (o Options) logger() *slog.Logger {
	if o.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return o.Log
}

func (o Options) editing() workspace.Options {
	return workspace.Options{
		Read: o.Read, Write: o.Write, Staging: o.Staging, CommitAfter: o.CommitAfter, Progress: o.CommitProgress, Log: o.logger(),
		Reapply: o.Reapply,
	}
}

// Recover commits the edits that a crash or a failed commit left in the journal
// of source. It needs no FUSE, and fails if source is mounted for writing. If there
// are problems, the error is a *change.Refused.
func Recover(source string, o Options) (Committed, error) {
	return RecoverContext(context.Background(), source, o)
}

// RecoverContext is a Recover whose commit gives up, with nothing lost, when ctx ends.
func RecoverContext(ctx context.Context, source string, o Options) (Committed, error) {
	result, err := workspace.Recover(ctx, source, o.editing())
	return committed(result), err
}
