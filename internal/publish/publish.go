// Package publish puts new versions of a table in place, whole or not at all. It is the
// only code that does, for a commit and for a job alike.
//
// A writer asks a Committer what is current, writes its new files as Drafts, and hands
// the Committer the Change:
//
//	base, err := committer.Identify(ctx)
//	drafts := publish.NewDrafts(disk, committer, inFolder)
//	... drafts.Create(), and Finish each file under its name ...
//	next, err := committer.Publish(ctx, base, drafts.Change())
//
// A writer that records the base and the change before it calls Publish can repeat
// that call after a crash. A job has no journal, and writes an Output instead.
//
// Each kind of place has a Committer, whose change takes effect in one step:
//
//	a file on disk       a rename                            local.go
//	a folder on disk     a marker with a plan of renames     marker.go
//	an object in S3      a conditional upload                object.go
//	a prefix in S3       a marker with a plan of copies      prefix.go, claim.go
//	the Hub, Delta       one commit of theirs                packages hub and catalog
//
// Readers go through Open and Survey, which finish a commit whose marker they find. So
// they never see shards of two versions. A Lock keeps a table to one writer on a machine.
package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// Identity has a fingerprint for each file of a source, by its slash-separated name in
// the folder, or by "" if the source is one file. A missing source has none.
type Identity map[string]string

// Matches reports whether found is the version that id was. A journal's identity may be
// from a release that left out some of the cards, so those count only if id has them.
func (id Identity) Matches(found Identity) bool {
	found = maps.Clone(found)
	for _, name := range laterCards {
		if _, known := id[name]; !known {
			delete(found, name)
		}
	}
	return maps.Equal(id, found)
}

// Change leads from one version of a source to the next, whose files are written
// and synced but may not be in place yet. Its JSON is part of the journal's format.
//
// Every name that it takes away is a name in the old version, and every name that it
// gives is one in the new. So a new or renamed file may take a name that is freed.
type Change struct {
	Files    []NewFile `json:"files"`
	Renamed  []Rename  `json:"renamed,omitempty"`
	Obsolete []string  `json:"obsolete,omitempty"`
	// InFolder says that the drafts are in the source's folder, not beside it.
	InFolder bool `json:"in_folder,omitempty"`
	// Message describes the commit, for a place that keeps a history.
	Message string `json:"message,omitempty"`
	// Card is the edit that gave the new card, so that a committer can make it again
	// on top of another writer's commit.
	Card json.RawMessage `json:"card,omitempty"`
	// PullRequest proposes the change, and leaves the branch as it is.
	PullRequest bool `json:"pull_request,omitempty"`
	// Guard, unless nil, must pass a version before the change goes on top of it, since two
	// writers' rows can clash in different shards. revision is its commit on the Hub, or "".
	Guard func(theirs Identity, revision string) error `json:"-"`
}

// CheckOnTopOf asks the change's Guard.
func (c Change) CheckOnTopOf(theirs Identity, revision string) error {
	if c.Guard == nil {
		return nil
	}
	return c.Guard(theirs, revision)
}

// Apply returns the version that a change leads to. A new file has its draft's fingerprint.
func (c Change) Apply(base Identity) Identity {
	next := Identity{}
	maps.Copy(next, base)
	for _, name := range c.Obsolete {
		delete(next, name)
	}
	for _, r := range c.Renamed {
		delete(next, r.From)
	}
	for _, r := range c.Renamed {
		next[r.To] = base[r.From]
	}
	for _, f := range c.Files {
		next[f.Name] = f.Fingerprint
	}
	return next
}

// Validate refuses a change that would lose a file, or touch one that is not the source's.
func (c Change) Validate(base Identity) error {
	if len(c.Files) == 1 && c.Files[0].Name == "" && isDraftName(c.Files[0].Draft) && len(c.Renamed)+len(c.Obsolete) == 0 {
		return nil
	}
	freed, taken := map[string]int{}, map[string]int{}
	for _, name := range c.Obsolete {
		freed[name]++
	}
	for _, r := range c.Renamed {
		freed[r.From]++
		taken[r.To]++
	}
	for _, f := range c.Files {
		taken[f.Name]++
		if !isDraftName(f.Draft) {
			return fmt.Errorf("%q cannot name a draft", f.Draft)
		}
	}
	for _, uses := range []map[string]int{freed, taken} {
		for name, count := range uses {
			if count > 1 || !isTracked(name) {
				return fmt.Errorf("%q cannot name a shard of this commit", name)
			}
		}
	}
	for _, r := range c.Renamed {
		_, existed := base[r.From]
		_, occupied := base[r.To]
		if !existed || occupied && freed[r.To] == 0 {
			return fmt.Errorf("%q cannot be renamed to %q", r.From, r.To)
		}
	}
	return nil
}

// ErrUntouched is matched by a failure of Publish that has changed nothing and never
// will, so that the caller can remove the drafts.
var ErrUntouched = errors.New("nothing was changed")

// Untouched marks an error as one that matches ErrUntouched.
func Untouched(err error) error { return fmt.Errorf("%w (%w)", err, ErrUntouched) }

// NewFile is a finished draft, and its key in an Identity.
type NewFile struct {
	Draft       string `json:"draft"`
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"` // "" for a remote source
}

// Rename gives a file another name, and keeps its bytes.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Committer is where the versions of one source live.
type Committer interface {
	// Identify says what is current.
	Identify(context.Context) (Identity, error)
	// CheckWritable fails if a commit on top of a version is bound to be refused.
	CheckWritable(ctx context.Context, current Identity) error
	// Publish puts in place what is left of a change, durably, and can be repeated.
	// It gives store.ErrConflict unless the source is base, or part of the way from there.
	Publish(ctx context.Context, base Identity, c Change) (Identity, error)

	// DraftDir is the folder on disk that holds a change's drafts.
	DraftDir(inFolder bool) string
	// Distrust makes Identify take any file that has been touched for another.
	// Until then only the bytes count, so a copy of a source is that source.
	Distrust()
	// Sync makes a version durable, whoever wrote it: synced edits are worth
	// nothing without it.
	Sync(Identity) error
}

// Appendable is a Committer to whose source other writers may add files without harm.
type Appendable interface{ IsAppendable() }

// IsCurrent reports whether a version is still the one in place.
func IsCurrent(ctx context.Context, c Committer, version Identity) (bool, error) {
	found, err := c.Identify(ctx)
	if _, ok := c.(Appendable); ok {
		maps.DeleteFunc(found, func(name, _ string) bool { return version[name] == "" })
	}
	return version.Matches(found), err
}

// Config says what a Committer is for.
type Config struct {
	Store *store.Store
	// Location is a URL, or a path with no symbolic link in it. A change's names start there.
	Location string
	// Dir holds the drafts, unless they belong in the source's folder.
	Dir  string
	Disk sys.Disk
	// Output is set for a job's output, whose location need not exist yet.
	Output bool
	// Folder says that a remote location is a folder of shards, even if it has none yet.
	Folder bool
}

// A Provider is a store.Backend that has a Committer of its own.
type Provider interface {
	Committer(Config) (Committer, error)
}

// NewCommitter touches nothing yet.
func NewCommitter(c Config) (Committer, error) {
	backend, err := c.Store.Backend(c.Location)
	if err != nil {
		return nil, err
	}
	switch backend := backend.(type) {
	case Provider:
		return backend.Committer(c)
	case store.Bucket:
		return &bucketCommitter{Remote{c}, backend}, nil
	case store.Walker:
		return newLocalCommitter(c.Disk, c.Location, c.Dir), nil
	}
	return nil, store.Failure(c.Location, errors.New("it cannot be written over HTTP; use a path, or an s3:// or hf:// URL"))
}

// Remote is the part of a Committer that is the same for every server.
type Remote struct{ Config }

func (r Remote) DraftDir(bool) string { return r.Dir }
func (Remote) Distrust()              {}
func (Remote) Sync(Identity) error    { return nil }

// OpenDraft opens one of a change's files, and returns its length.
func (r Remote) OpenDraft(f NewFile) (sys.File, int64, error) {
	file, err := r.Disk.Open(filepath.Join(r.Dir, f.Draft))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.File().Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// A Resumer is a Committer whose place keeps its old versions. So waiting edits can be
// taken up on the version that they were made for, whoever has committed since.
type Resumer interface {
	// Resume makes Identify, and all that the store opens, give base again, or else the
	// newest version that follows from it. Without a base, that is the source's newest.
	Resume(ctx context.Context, base Identity, newest bool) error
}

// Resume does nothing for a committer that is not a Resumer, which always has the newest.
func Resume(ctx context.Context, c Committer, base Identity, newest bool) error {
	if resumer, ok := c.(Resumer); ok {
		return resumer.Resume(ctx, base, newest)
	}
	return nil
}
