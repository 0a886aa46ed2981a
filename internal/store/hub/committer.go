package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"strings"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// committer commits to a file or folder of a repository. The version that it identifies is
// the one that its store reads, and it moves that on with each commit.
type committer struct {
	publish.Remote
	*snapshot
	path string
	// pending is the last transaction, if it failed. It remembers what has been uploaded.
	pending *transaction
}

// positionKey is where an Identity has a position, beside the hash of each file.
const positionKey = "@position"

// position is all that is needed to go on from a version in another process. Its JSON is
// part of the journal's format.
type position struct {
	View view // with no Commit if the repository is yet to be created
	To   destination
}

func positionOf(id publish.Identity) (p position, err error) {
	if json.Unmarshal([]byte(id[positionKey]), &p) != nil || p.To.Branch == "" {
		return p, errors.New("the version that the edits start from is not one of the Hub's")
	}
	return p, nil
}

func snapshotOf(s *store.Store, location string) (*snapshot, store.HubPath, error) {
	p, err := store.ParseHub(location)
	if err != nil {
		return nil, p, err
	}
	b, err := s.Backend(location)
	if err != nil {
		return nil, p, err
	}
	return b.(*backend).snapshot(p, nil), p, nil
}

// UsePullRequest is Store.UsePullRequest.
func (b *backend) UsePullRequest(location string) error {
	n, _, err := snapshotOf(b.store, location)
	if err != nil {
		return store.Failure(location, err)
	}
	n.wantsPullRequest.Store(true)
	return nil
}

// UsesPullRequest is Store.UsesPullRequest.
func (b *backend) UsesPullRequest(location string) bool {
	n, _, err := snapshotOf(b.store, location)
	return err == nil && n.wantsPullRequest.Load()
}

// Committer makes the backend a publish.Provider.
func (b *backend) Committer(config publish.Config) (publish.Committer, error) {
	return newCommitter(config)
}

func newCommitter(config publish.Config) (*committer, error) {
	n, p, err := snapshotOf(config.Store, config.Location)
	_, isDownload := store.HubDownload(config.Location)
	switch {
	case err != nil:
	case isDownload:
		err = fmt.Errorf("a download URL cannot be written; use %s", p.URI())
	case p.Kind != "datasets":
		err = fmt.Errorf("only a dataset can be written, as in hf://datasets/%s", p.ID())
	case hubCommit.MatchString(p.Revision), strings.HasPrefix(p.Revision, "refs/convert/"):
		err = errNotABranch
	case config.Output && !config.Folder && p.Path == "":
		err = fmt.Errorf("%w; name a file in it, as in %s/table.parquet, or %s", store.ErrIsDir, p.URI(), publish.HowToWriteAFolder())
	}
	if err != nil {
		return nil, store.Failure(config.Location, err)
	}
	return &committer{Remote: publish.Remote{Config: config}, snapshot: n, path: p.Path}, nil
}

// destination is where the next commit goes.
func (c *committer) destination() destination {
	if c.to.Branch == "" {
		c.to = destination{Branch: c.revision}.withPullRequest(c.wantsPullRequest.Load())
	}
	return c.to
}

// version has the files at the committer's path, by their names in an Identity.
type version map[string]hubFile

func (c *committer) fullPath(name string) string { return path.Join(c.path, name) }

func (c *committer) filesIn(ctx context.Context, v view) (version, error) {
	files, err := c.listView(ctx, v, c.path)
	if isMissingEntry(err) && c.path != "" { // it may be a file
		parent, _ := path.Split(c.path)
		files, err = c.listView(ctx, v, strings.TrimSuffix(parent, "/"))
	}
	if err != nil && !isMissingEntry(err) {
		return nil, err
	}
	found := version{}
	if i, isFile := searchFiles(files, c.path); isFile {
		found[""] = files[i]
	}
	for _, f := range filesBelow(files, c.path) {
		found[strings.TrimPrefix(f.Path, asPrefix(c.path))] = f
	}
	return found, nil
}

// hashes leaves out the files that no change of ours touches.
func (v version) hashes() publish.Identity {
	id := publish.Identity{}
	for name, f := range v {
		if name == "" || publish.IsCard(name) || strings.HasSuffix(name, ".parquet") {
			id[name] = f.version()
		}
	}
	return id
}

func (v version) identity(at position) publish.Identity {
	id := v.hashes()
	encoded, _ := json.Marshal(at) // it holds only text and numbers
	id[positionKey] = string(encoded)
	return id
}

func (c *committer) Identify(ctx context.Context) (publish.Identity, error) {
	err := c.pin()
	if c.Output && isMissingRepository(err) && c.destination() == (destination{Branch: "main"}) {
		return version{}.identity(position{To: c.to}), nil
	}
	if err != nil {
		return nil, store.Failure(c.Location, err)
	}
	at := position{c.current(), c.destination()}
	files, err := c.filesIn(ctx, at.View)
	if err == nil && c.Output && !c.Folder && len(files) > 0 && files[""].Path == "" {
		err = fmt.Errorf("%w; name a file in it, or %s", store.ErrIsDir, publish.HowToWriteAFolder())
	}
	if err != nil {
		return nil, store.Failure(c.Location, err)
	}
	return files.identity(at), nil
}

func isMissingRepository(err error) bool {
	status, ok := errors.AsType[*remote.StatusError](err)
	return ok && status.Code == http.StatusNotFound && cmp.Or(status.Header.Get("X-Error-Code"), "RepoNotFound") == "RepoNotFound"
}

// Resume makes the committer a publish.Resumer.
func (c *committer) Resume(ctx context.Context, base publish.Identity, newest bool) error {
	at := position{To: destination{Branch: c.revision}.withPullRequest(c.wantsPullRequest.Load())}
	var err error
	if base != nil {
		at, err = positionOf(base)
	}
	switch {
	case err != nil:
	case newest:
		at.View = view{}
		at.View.Commit, err = c.head(ctx, at.To.Branch)
	default:
		_, err = c.filesIn(ctx, at.View)
		if errors.Is(err, fs.ErrNotExist) && !isMissingRepository(err) {
			err = store.ErrConflict // the history was rewritten
		}
	}
	if err != nil {
		return store.Failure(c.Location, err)
	}
	c.to = at.To
	c.show(at.View)
	return nil
}

func (c *committer) Publish(ctx context.Context, base publish.Identity, change publish.Change) (publish.Identity, error) {
	next, err := c.publish(ctx, base, change)
	if err != nil {
		return nil, store.Failure(c.Location, err)
	}
	return next, nil
}

func (c *committer) publish(ctx context.Context, base publish.Identity, change publish.Change) (publish.Identity, error) {
	from, err := positionOf(base)
	if err != nil {
		return nil, err
	}
	if err := change.Validate(base); err != nil {
		return nil, publish.Untouched(err)
	}
	p, err := c.newProposal(ctx, base, change)
	if err != nil {
		return nil, err
	}
	if from.View.Commit == "" {
		if err := c.create(ctx, p); err != nil {
			return nil, err
		}
	}
	if id := p.id(); c.pending == nil || c.pending.id != id {
		fallback := "Edit with parquetfs"
		if c.Output {
			fallback = "Upload with parquetfs"
		}
		to := from.To.withPullRequest(change.PullRequest || c.wantsPullRequest.Load())
		c.pending = &transaction{uploader: c.newUploader(to), id: id, message: orDefault(change.Message, fallback), since: from.View.Commit}
	}
	t := c.pending
	t.plan = func(ctx context.Context, parent string) (operations, error) { return p.plan(ctx, t, parent) }
	t.beforeSending = func() error { return c.NoteSent(t.id) }
	wasSent := c.WasSent(t.id)
	landed, err := t.run(ctx)
	// The other writer may have built on our commit, in a history that has since been rewritten.
	if errors.Is(err, store.ErrConflict) && !t.searched && (wasSent || t.inDoubt) {
		c.pending = nil
		return nil, c.InDoubt()
	}
	if inPlace, ok := errors.AsType[inPlaceError](err); ok {
		landed, err = landing{inPlace.commit, t.to.Branch}, nil
	}
	if err != nil {
		return nil, err
	}
	c.pending, c.to = nil, destination{Branch: landed.branch}
	if c.Output { // nothing goes on from it
		return nil, nil
	}
	// The commit is made, so an interrupt comes too late.
	files, v, err := p.outcome(context.WithoutCancel(ctx), from.View, landed.commit)
	if err != nil {
		return nil, fmt.Errorf("commit %.10s has landed, but cannot be listed: %w", landed.commit, err)
	}
	c.show(v)
	return files.identity(position{v, c.to}), nil
}

// sameFiles reports whether two versions have the same shards and cards.
func sameFiles(a, b version) bool { return maps.Equal(a.hashes(), b.hashes()) }
