// Package hub is the store's backend for repositories on the Hugging Face Hub. A revision
// is pinned to a commit when it is first used. Nothing in a commit ever changes, so what is
// learnt of one is kept on disk, and a file's bytes are cached under its content's hash.
//
// It is also the Hub's publish.Committer. A change becomes a transaction: its large files
// are uploaded, through Xet or else LFS, and one request then commits them on top of a
// parent that it names. If the branch has moved, the transaction is planned again on the
// new head. Each commit carries an id in its description, by which it is found if the
// answer is lost.
package hub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/store/web"
)

func init() {
	store.Register("hf", func(s *store.Store) store.Backend { return &backend{store: s} })
}

type backend struct {
	store     *store.Store
	snapshots sync.Map // of *snapshot, by snapshotKey
}

var hubCommit = regexp.MustCompile(`^[0-9a-f]{40}$`)

// After this many files of a commit have been asked about one by one, it is listed:
// a request then tells of a thousand.
const maxUnlistedFiles = 16

// snapshot is a revision of a repository, and what is known of it.
type snapshot struct {
	client
	revision string
	// wantsPullRequest says that commits are to go to a new pull request.
	wantsPullRequest atomic.Bool
	// to is where commits go, once a commit or a journal has said. One writer uses it.
	to destination

	pinning sync.Mutex
	listing sync.Mutex
	partial sync.Once

	mu            sync.Mutex
	view          view                 // with no Commit until it is pinned
	folders       map[string][]hubFile // each with all that is below it, sorted
	unlistedFiles int
}

func snapshotKey(p store.HubPath) store.HubPath {
	return store.HubPath{HubRepo: p.HubRepo, Revision: cmp.Or(p.Revision, "main")}
}

func (b *backend) snapshot(p store.HubPath, via *store.Referral) *snapshot {
	key := snapshotKey(p)
	known, ok := b.snapshots.Load(key)
	if !ok {
		fresh := &snapshot{client: client{store: b.store, remote: remote.Of(b.store), HubRepo: p.HubRepo}, revision: key.Revision, folders: map[string][]hubFile{}}
		if hubCommit.MatchString(key.Revision) {
			fresh.view.Commit = key.Revision
		}
		if via != nil {
			from, err := store.ParseHub(via.From())
			fresh.onlyReferenced = err != nil || from.Endpoint != p.Endpoint
		}
		known, _ = b.snapshots.LoadOrStore(key, fresh)
	}
	return known.(*snapshot)
}

// Revision returns the commit that a location on the Hub is pinned to, once it has
// been opened or listed. For any other it returns "".
func (b *backend) Revision(location string) string {
	if p, err := store.ParseHub(location); err == nil {
		if known, ok := b.snapshots.Load(snapshotKey(p)); ok {
			return known.(*snapshot).pinned()
		}
	}
	return ""
}

func (n *snapshot) current() view {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}

func (n *snapshot) pinned() string { return n.current().Commit }

// show makes all that is opened or listed from now on come from another view.
func (n *snapshot) show(v view) {
	n.listing.Lock()
	defer n.listing.Unlock()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.view = v
	clear(n.folders)
}

func (n *snapshot) pinTo(commit string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if hubCommit.MatchString(commit) {
		n.view.Commit = commit
	}
}

func (n *snapshot) pin() error {
	n.pinning.Lock()
	defer n.pinning.Unlock()
	if n.pinned() != "" {
		return nil
	}
	commit, err := n.head(n.store.Context(), n.revision)
	n.pinTo(commit)
	return err
}

func (b *backend) Open(location string, via *store.Referral) (store.Object, error) {
	if p, ok := store.HubDownload(location); ok {
		return b.openDownload(location, p, via)
	}
	p, err := store.ParseHub(location)
	if err == nil && p.Path == "" {
		err = store.ErrIsDir
	}
	if err != nil {
		return nil, store.Failure(location, err)
	}
	n := b.snapshot(p, via)
	if err := n.pin(); err != nil {
		return nil, store.Failure(location, err)
	}
	n.warnIfPartial(p.Path)
	file, err := n.find(p.Path)
	if errors.Is(err, errNotListed) {
		toList := p.Path
		if n.countUnlistedFile() > maxUnlistedFiles {
			toList = ""
		} else if via != nil || path.Ext(p.Path) != "" {
			if o, err := n.openUnlisted(location, p.Path); !isMissingEntry(err) || via != nil {
				return o, err
			}
		}
		_, err = n.list(toList)
		if err == nil {
			file, err = n.find(p.Path)
		} else if isMissingEntry(err) && via == nil && path.Ext(p.Path) == "" {
			return n.openUnlisted(location, p.Path)
		}
	}
	if err != nil {
		return nil, store.Failure(location, err)
	}
	return n.openFile(location, file)
}

func (n *snapshot) countUnlistedFile() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unlistedFiles++
	return n.unlistedFiles
}

// openFile makes no request.
func (c *client) openFile(location string, file hubFile) (store.Object, error) {
	source, err := c.source(c.ResolveURL(file.Commit, file.Path))
	if err != nil {
		return nil, store.Failure(location, err)
	}
	return c.object(location, file, source), nil
}

func (c *client) object(location string, file hubFile, source *web.Source) store.Object {
	version := file.version()
	get := func(ctx context.Context, byteRange, _ string) (*remote.Response, error) {
		if file.Text != nil {
			return &remote.Response{Body: io.NopCloser(bytes.NewReader(file.Text)), Length: file.Size, ETag: `"` + version + `"`}, nil
		}
		// The CDN's ETags are its own, and need not agree from host to host.
		response, err := source.Get(ctx, byteRange, "")
		if err == nil {
			response.ETag = `"` + version + `"`
		}
		return response, err
	}
	info := store.Info{Size: file.Size, ETag: `"` + version + `"`, Version: version, ModTime: store.DerivedTime(version)}
	return c.remote.OpenKnown(location, get, remote.Known{Info: info, Scope: c.Page(), Unchanging: true})
}

// openUnlisted opens a file that has not been listed, by the resolve that reading it
// needs anyway.
func (n *snapshot) openUnlisted(location, name string) (store.Object, error) {
	resolve := n.ResolveURL(n.pinned(), name)
	source, err := n.source(resolve)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	file := hubFile{Path: name, Commit: n.pinned()}
	if json.Unmarshal(n.remote.Note(resolve), &file) == nil {
		return n.object(location, file, source), nil
	}
	err = n.remote.Retry(n.store.Context(), func() (bool, error) {
		response, err := source.Get(n.store.Context(), remote.RangeHeader(0, 1), "")
		if status, ok := errors.AsType[*remote.StatusError](err); ok && status.Header.Get("Content-Range") == "bytes */0" {
			file.Hash = gitHash(nil)
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer response.Body.Close()
		file.Hash = wellFormed(source.Resolved().Hash)
		if file.Hash == "" && store.Origin(source.Answered()) == source.Origin { // a CDN's ETag is its own
			file.Hash = wellFormed(store.BareETag(response.ETag))
		}
		_, _, file.Size, err = response.Extent()
		if err == nil && (file.Size < 0 || file.Size > maxFileSize) {
			err = errNotHub
		}
		return false, err
	})
	if err != nil {
		return nil, store.Failure(location, err)
	}
	if note, err := json.Marshal(file); err == nil && file.Hash != "" {
		n.remote.KeepNote(resolve, note)
	}
	return n.object(location, file, source), nil
}

// openDownload opens a resolve URL. Its answer names the commit, so it needs no API,
// and the URL's password and query still apply.
func (b *backend) openDownload(location string, p store.HubPath, via *store.Referral) (store.Object, error) {
	given, err := web.Parse(location)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	n := b.snapshot(p, via)
	source, err := n.source(location)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	source.Pinned = func() *url.URL {
		commit := n.pinned()
		u, err := url.Parse(n.ResolveURL(commit, p.Path))
		if err != nil || commit == "" {
			return given
		}
		u.User, u.RawQuery = given.User, given.RawQuery
		return u
	}
	n.warnIfPartial(p.Path)
	n.pinning.Lock()
	if n.pinned() == "" {
		defer func() {
			n.pinTo(source.Resolved().Commit)
			n.pinning.Unlock()
		}()
	} else {
		n.pinning.Unlock()
	}
	return remote.Of(b.store).Open(location, func(ctx context.Context, byteRange, ifETag string) (*remote.Response, error) {
		response, err := source.Get(ctx, byteRange, ifETag)
		if err == nil {
			response.Hash = wellFormed(source.Resolved().Hash)
		}
		return response, err
	}, "")
}

func (b *backend) List(location string) ([]store.Listed, error) {
	if _, ok := store.HubDownload(location); ok {
		return nil, store.Failure(location, web.ErrNoListing)
	}
	p, err := store.ParseHub(location)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	n := b.snapshot(p, nil)
	if err := n.pin(); err != nil {
		return nil, store.Failure(location, err)
	}
	files, err := n.list(p.Path)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	folder, listed := store.Canonical(location), make([]store.Listed, len(files))
	for i, file := range files {
		n.warnIfPartial(file.Path)
		name := strings.TrimPrefix(file.Path, asPrefix(p.Path))
		listed[i] = store.Listed{Path: name, Size: file.Size, ModTime: store.DerivedTime(file.version()), Open: func() (store.Object, error) {
			return n.openFile(store.Join(folder, name), file)
		}}
	}
	return listed, nil
}

func (n *snapshot) warnIfPartial(name string) {
	if folder := path.Dir(name); n.revision == "refs/convert/parquet" && strings.HasPrefix(path.Base(folder), "partial-") {
		n.partial.Do(func() {
			n.store.Config().Notify(fmt.Sprintf("%s: a folder named partial-*, such as %q, holds only about the first 5 GB of its split; "+
				"the rest is in the repository's own files", n.ID(), folder))
		})
	}
}

func isMissingEntry(err error) bool {
	status, ok := errors.AsType[*remote.StatusError](err)
	return ok && errors.Is(err, fs.ErrNotExist) && cmp.Or(status.Header.Get("X-Error-Code"), "EntryNotFound") == "EntryNotFound"
}
