// Package overlay keeps edits over a view.Table until a commit turns them into
// its next version.
//
// In memory, a tree of nodes covers what has been edited or looked up, and
// everything else is read from the table. A file's bytes are a map of extents
// over those that it has in the table, so an edit costs the edit and not the
// file.
//
// On disk, each edit is one frame appended to a journal, written before the edit
// shows in memory. Written data travels in its frame, and is read from there.
// A file called head says which version of the source the journal applies to.
//
//	.NAME.parquetfs/  lock  head  journal-4  journal-5
//
// The journal's files are called segments. The records of a frame, and each block of
// its data, carry a CRC-32C or a GCM nonce and tag, which also covers the segment's
// header and their own offset.
//
// # Commits
//
// A commit freezes the tree, and sends later edits to a new segment. It has the table
// write drafts, syncs them, records them in head, renames them into place, syncs the
// directory, updates head, and only then deletes the segments that it covered. After a
// crash, recovery finishes a commit that head records, and replays the later segments.
// If head records none, it replays the whole journal on the old version.
//
// Readers outlive the version that a commit replaces. What open listings and orphans
// (files that were removed while open) still need of it, or of a segment, is copied. A
// read that an upload overtakes waits for the new version.
//
// # Nodes
//
// A node has up to three places, each a name in a directory. After `mv a b`, the node is
// at b, and its home is a, where the table has it. While a commit is writing, its frozen
// place is where the new version will have it, which then becomes its home.
//
// The table is never read while the tree is locked, since it may be on a slow server.
// Code notes what it needs, unlocks, reads, and starts again: see ask.go.
//
// # Errors
//
// Errors follow view.Tree: a bare errno is a plain answer, and anything else is
// a fault, except for a *Refusal. None holds the name of an entry.
package overlay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Config says what to edit.
type Config struct {
	// Source is a file, a folder of shards or an s3:// object, and Open opens it.
	Source string
	Open   view.Opener
	// Create makes a missing source. Otherwise that is an error.
	Create bool
	// InRoot is the source's path in the folder whose files its commits replace, such as
	// data in a dataset's repository. It is "" if they replace only the source.
	InRoot string
	// NewCommitter is publish's by default.
	NewCommitter func(publish.Config) (publish.Committer, error)
	// Reapply lets waiting edits go to another writer's version. Rebase gives the state for
	// that, from the names in the source of the files that differ.
	Reapply bool
	Rebase  func(state []byte, changed []string) ([]byte, error)
	// IsOvertaken makes Reapply go to the newest version even if files were only added to it.
	IsOvertaken bool
	// Inspect is for Status, or a Discard of some paths, and only Leave may follow. It tries waiting edits on
	// another writer's version, even those that do not fit, and records nothing of that version.
	Inspect bool
	// WrittenPaths and FindTaken, unless nil, keep a commit off a version in which another
	// writer's rows have the same paths. They are those of source.Writable.
	WrittenPaths func(state []byte, shards []string) ([]string, error)
	FindTaken    func(ctx context.Context, state []byte, revision string, shards, paths []string) (string, error)
	// Discard gives up the edits that are waiting, without reading them.
	Discard bool
	// Message is that of the first commit.
	Message string
	// Secret, unless nil, encrypts everything that is staged.
	Secret []byte
	// Staging is a directory for the journal, in place of the one with the lock.
	Staging string
	// CacheDir holds the lock of a remote source.
	CacheDir string
	// Store publishes the versions.
	Store *store.Store
	// Progress, unless nil, is told of the bytes that a commit has read and written
	// since it was last called.
	Progress func(bytes int64)
}

// Overlay is an editable tree, safe for concurrent use. Its root is view.Root,
// and its other IDs are its own. IDs and inode numbers hold, across
// commits too, until they are forgotten.
type Overlay struct {
	name      string // of the source, for messages
	created   bool   // the source, by Open
	config    Config
	disk      sys.Disk
	staging   *staging
	target    publish.Committer
	remote    bool
	slack     int64 // defaultSlack, except in tests
	restartAt int64 // defaultRestartAt, except in tests
	progress  func(bytes int64)

	// isTrial is set if Inspect has replayed the edits on a version that they were not made for.
	isTrial bool
	// mergeConflicts are the edits that the replay found no place for. They keep Open from
	// succeeding, except in a trial.
	mergeConflicts []change.Problem
	// contested has the names that the table has, and that the replay has given to other entries.
	contested []place

	// The locks are taken in this order. The table and the base change under both
	// committing and mu, so either is enough to read them.
	committing ctxMutex
	pending    *pending
	unreported Result // of the commits that have ended since Commit last returned
	message    string // of the next commit
	closed     bool
	outcome    error // of Close

	syncing sync.Mutex

	previewing ctxMutex
	previewed  previewed

	mu        sync.Mutex
	table     *version
	tableSize int64 // of its largest shard
	base      base
	journal   journal
	nodes     map[view.ID]*node
	mostNodes int                 // since the maps were made
	byLink    map[uint64]*node    // the files that have had several names
	inodes    map[uint64]struct{} // the numbers below freshInodes that nodes have
	removed   map[*node]struct{}  // that the table has, or the next one will
	history   []*move             // if the table needs it
	applied   uint64              // counts the steps that have changed the tree
	lastID    view.ID
	changed   uint64 // the generation of the last edit
	changedAt time.Time
	begunAt   map[uint64]time.Time // the first edit of each generation
	attempt   *attempt             // while a commit writes
	ballast   ballast
	garbage   int64 // staged bytes removed since free space was last looked at
	compactAt int64
	closing   bool
	unusable  error    // why nothing more is served
	inquiry   *inquiry // of the call that holds mu
	listings  map[*Listing]struct{}
	// switching is open while a remote source is being replaced.
	switching chan struct{}
}

var errPanicked = errors.New("parquetfs has stopped serving this table because of a bug of its own; " +
	"your edits are kept in its journal: run `umount` on the mount, and then `parquetfs commit` on the table")

// Open takes the source's lock, and recovers whatever edits are waiting.
func Open(ctx context.Context, c Config) (*Overlay, error) { return open(ctx, c, sys.OS{}) }

func open(ctx context.Context, c Config, d sys.Disk) (_ *Overlay, err error) {
	name := store.Display(c.Source)
	remote := store.IsRemote(c.Source)
	if c.NewCommitter == nil {
		c.NewCommitter = publish.NewCommitter
	}
	if _, err := c.NewCommitter(publish.Config{Store: c.Store, Location: c.Source}); err != nil {
		return nil, err
	}
	at, err := publish.LocateStaging(c.Source, c.CacheDir)
	if err == nil && !remote {
		_, err = os.Stat(filepath.Dir(at.Source))
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cannot edit %s: %w: check the path, or create its folder first", name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot edit %s: %w", name, err)
	}
	lock, err := at.Lock(ctx, d)
	if err != nil {
		return nil, err
	}
	s := &staging{Lock: lock, disk: d, dir: lock.Home}
	o := &Overlay{
		name: name, config: c, disk: d, staging: s, remote: remote, message: c.Message, progress: c.Progress,
		slack: defaultSlack, compactAt: defaultSlack, restartAt: defaultRestartAt,
		committing: make(ctxMutex, 1), previewing: make(ctxMutex, 1),

		nodes:    map[view.ID]*node{},
		byLink:   map[uint64]*node{},
		inodes:   map[uint64]struct{}{},
		removed:  map[*node]struct{}{},
		begunAt:  map[uint64]time.Time{},
		listings: map[*Listing]struct{}{},
	}
	defer func() {
		if err != nil {
			o.shutDown()
		}
	}()
	if err := s.chooseDir(c.Staging); err != nil {
		return nil, err
	}
	o.journal = journal{disk: d, dir: s.dir, secret: c.Secret}
	if err := o.recover(ctx); err != nil {
		return nil, err
	}
	// A source that cannot be written is better refused now than at the commit, with edits waiting.
	if c.Create {
		if err := o.target.CheckWritable(ctx, o.base.Identity); err != nil {
			return nil, err
		}
	}
	switch {
	case o.table.Exists(), c.Discard:
	case c.Create:
		if err := o.commit(ctx); err != nil {
			return nil, fmt.Errorf("cannot create %s: %w", name, err)
		}
		o.unreported, o.created = Result{}, true
	default:
		return nil, fmt.Errorf("cannot edit %s: %w; check the path", name, os.ErrNotExist)
	}
	o.fillBallast()
	return o, nil
}

// Created reports whether the source was missing, and Open has made it.
func (o *Overlay) Created() bool { return o.created }

// locked runs use with the tree to itself. If use panics the tree may be half
// changed, and from then on nothing is served or committed from it.
func (o *Overlay) locked(use func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unusable != nil {
		return o.unusable
	}
	o.unusable = errPanicked
	err := use()
	o.unusable = nil
	return err
}

// StagingDir is where the journal is.
func (o *Overlay) StagingDir() string { return o.journal.dir }

// Close refuses further edits, commits, and gives up the lock. If the commit
// fails the journal stays; otherwise nothing is left beside the source.
func (o *Overlay) Close(ctx context.Context) (Result, error) {
	o.staging.Leaving()
	o.mu.Lock()
	o.closing = true
	o.mu.Unlock()
	result, err := o.Commit(ctx, "")
	if err != nil {
		if syncErr := o.Sync(); syncErr != nil {
			err = fmt.Errorf("%w; the latest edits may not survive a crash: %w", err, syncErr)
		}
	}
	_ = o.committing.lock(context.Background())
	defer o.committing.unlock()
	if o.closed {
		return Result{}, o.outcome
	}
	o.closed, o.outcome = true, err
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		// What is left holds only the data of files that were already removed.
		o.dropSegments(0)
		if left, err := generations(o.staging.dir); err == nil {
			_ = o.removeLeftovers(left)
		}
	}
	o.shutDown()
	return result, err
}

// Leave gives up the lock without a commit. Any edits stay in the journal.
func (o *Overlay) Leave() error {
	err := o.Sync()
	_ = o.committing.lock(context.Background())
	defer o.committing.unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.closed, o.outcome = true, os.ErrClosed
		o.shutDown()
	}
	return err
}

// IsForeign reports whether the table is another writer's.
func (o *Overlay) IsForeign() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.table.IsForeign()
}

// Unstored lists the files that the tree shows and the table does not store. It may be called after Close.
func (o *Overlay) Unstored() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.table.Unstored()
}

func (o *Overlay) shutDown() {
	o.unusable = os.ErrClosed
	o.journal.freeing.Wait()
	for _, n := range o.nodes {
		n.keep(nil)
	}
	if o.pending != nil {
		o.endPending()
	}
	o.dropSegments(0)
	if o.table != nil {
		o.table.drop()
	}
	if o.ballast.file != nil {
		_ = o.ballast.file.Close()
		o.ballast = ballast{}
	}
	o.staging.release()
}
