package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// After this many files of a commit have been asked about one by one, it is listed:
// a request then tells of a thousand.
const maxLoneFiles = 16

// hubScheme reads repositories on the Hugging Face Hub. A revision is pinned to a
// commit when it is first used. Nothing in a commit ever changes, so what is learnt
// of one is kept on disk, and a file's bytes are cached under its content's hash.
type hubScheme struct{ *Store }

// snapshot is a revision of a repository, and what is known of it.
type snapshot struct {
	store *Store
	hubRepo
	revision string
	// foreign is set if no source is on this Hub, which then gets only its own token.
	foreign bool

	pinning sync.Mutex
	listing sync.Mutex
	partial sync.Once

	mu        sync.Mutex
	commit    string
	folders   map[string][]hubFile // each with all that is below it, sorted
	loneFiles int
}

// hubFile is a file in a commit.
type hubFile struct {
	Path string
	Size int64
	Hash string
}

func snapshotKey(p hubPath) hubPath { return hubPath{p.hubRepo, cmp.Or(p.revision, "main"), ""} }

func (s *Store) snapshot(p hubPath, via *referral) *snapshot {
	key := snapshotKey(p)
	known, ok := s.snapshots.Load(key)
	if !ok {
		fresh := &snapshot{store: s, hubRepo: p.hubRepo, revision: key.revision, folders: map[string][]hubFile{}}
		if hubCommit.MatchString(key.revision) {
			fresh.commit = key.revision
		}
		if via != nil {
			from, err := parseHub(via.from.String())
			fresh.foreign = err != nil || from.endpoint != p.endpoint
		}
		known, _ = s.snapshots.LoadOrStore(key, fresh)
	}
	return known.(*snapshot)
}

// Revision returns the commit that a location on the Hub is pinned to, once it has
// been opened or listed. For any other it returns "".
func (s *Store) Revision(location string) string {
	if p, err := parseHub(location); err == nil {
		if known, ok := s.snapshots.Load(snapshotKey(p)); ok {
			return known.(*snapshot).pinned()
		}
	}
	return ""
}

func (n *snapshot) pinned() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.commit
}

func (n *snapshot) pinTo(commit string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if hubCommit.MatchString(commit) {
		n.commit = commit
	}
	return n.commit != ""
}

func (n *snapshot) pin() error {
	n.pinning.Lock()
	defer n.pinning.Unlock()
	if n.pinned() != "" {
		return nil
	}
	body, _, err := n.ask(n.api() + "/revision/" + url.PathEscape(n.revision) + "?expand=sha")
	if err != nil {
		return err
	}
	var answer struct{ SHA string }
	if json.Unmarshal(body, &answer) != nil || !n.pinTo(answer.SHA) {
		return errNotHub
	}
	return nil
}

var errNotHub = errors.New("the answer is not that of a Hugging Face Hub; check $HF_ENDPOINT, and any proxy")

// source makes the requests for a URL. Only the endpoint's origin gets the token.
func (n *snapshot) source(location string) (*httpSource, error) {
	endpoint, err := parseHTTP(n.endpoint)
	if err != nil {
		return nil, fmt.Errorf("$HF_ENDPOINT: %w", err)
	}
	u, err := parseHTTP(location)
	if err != nil {
		return nil, err
	}
	source := n.store.newHTTPSource(u)
	source.origin, source.token, source.hub = originOf(endpoint), bearerToken, &n.hubRepo
	if n.foreign {
		source.token = hubToken
	}
	return source, nil
}

func (s hubScheme) open(location string, via *referral) (Object, error) {
	p, err := parseHub(location)
	if err == nil && p.path == "" {
		err = ErrIsDir
	}
	if err != nil {
		return nil, failure(location, err)
	}
	n := s.snapshot(p, via)
	if err := n.pin(); err != nil {
		return nil, failure(location, err)
	}
	n.warnIfPartial(p.path)
	file, err := n.find(p.path)
	if errors.Is(err, errNotListed) {
		toList := p.path
		if n.countLoneFile() > maxLoneFiles {
			toList = ""
		} else if via != nil || path.Ext(p.path) != "" {
			if o, err := n.openLone(location, p.path); !isMissingEntry(err) || via != nil {
				return o, err
			}
		}
		if _, err = n.list(toList); err == nil {
			file, err = n.find(p.path)
		} else if isMissingEntry(err) && via == nil && path.Ext(p.path) == "" {
			return n.openLone(location, p.path)
		}
	}
	if err != nil {
		return nil, failure(location, err)
	}
	return n.openFile(location, file)
}

func (n *snapshot) countLoneFile() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.loneFiles++
	return n.loneFiles
}

// openFile makes no request.
func (n *snapshot) openFile(location string, file hubFile) (Object, error) {
	source, err := n.source(n.resolveURL(n.pinned(), file.Path))
	if err != nil {
		return nil, failure(location, err)
	}
	return n.object(location, file, source), nil
}

func (n *snapshot) object(location string, file hubFile, source *httpSource) Object {
	o := n.store.newRemote(location, func(ctx context.Context, byteRange, _ string) (*Response, error) {
		// The CDN's ETags are its own, and need not agree from host to host.
		response, err := source.get(ctx, byteRange, "")
		if err == nil {
			response.ETag = `"` + file.Hash + `"`
		}
		return response, err
	})
	o.info.Size, o.info.ETag, o.info.Version, o.info.ModTime = file.Size, `"`+file.Hash+`"`, file.Hash, derivedTime(file.Hash)
	o.id, o.unchanging = idOf(n.page(), file.Hash), true
	return o
}

// openLone opens a file that has not been listed, by the resolve that reading it
// needs anyway.
func (n *snapshot) openLone(location, name string) (Object, error) {
	resolve := n.resolveURL(n.pinned(), name)
	source, err := n.source(resolve)
	if err != nil {
		return nil, failure(location, err)
	}
	file := hubFile{Path: name}
	if json.Unmarshal(n.store.disk.note(resolve), &file) == nil {
		return n.object(location, file, source), nil
	}
	err = n.store.retry(n.store.ctx, func() (bool, error) {
		response, err := source.get(n.store.ctx, rangeHeader(0, 1), "")
		if status, ok := errors.AsType[*StatusError](err); ok && status.Header.Get("Content-Range") == "bytes */0" {
			file.Hash = "empty"
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer response.Body.Close()
		file.Hash = cmp.Or(source.resolved().hash, bareETag(response.ETag))
		if _, _, file.Size, err = response.extent(); err == nil && (file.Size < 0 || file.Hash == "") {
			err = errNotHub
		}
		return false, err
	})
	if err != nil {
		return nil, failure(location, err)
	}
	if note, err := json.Marshal(file); err == nil {
		n.store.disk.keepNote(resolve, note)
	}
	return n.object(location, file, source), nil
}

// openDownload opens a resolve URL. Its answer names the commit, so it needs no API,
// and the URL's password and query still apply.
func (s *Store) openDownload(location string, given *url.URL, p hubPath, via *referral) (Object, error) {
	n := s.snapshot(p, via)
	source, err := n.source(location)
	if err != nil {
		return nil, failure(location, err)
	}
	source.pinned = func() *url.URL {
		commit := n.pinned()
		u, err := url.Parse(n.resolveURL(commit, p.path))
		if err != nil || commit == "" {
			return given
		}
		u.User, u.RawQuery = given.User, given.RawQuery
		return u
	}
	n.warnIfPartial(p.path)
	if n.pinning.Lock(); n.pinned() == "" {
		defer func() {
			n.pinTo(source.resolved().commit)
			n.pinning.Unlock()
		}()
	} else {
		n.pinning.Unlock()
	}
	return s.openRemote(location, func(ctx context.Context, byteRange, ifETag string) (*Response, error) {
		response, err := source.get(ctx, byteRange, ifETag)
		if err == nil {
			response.hash = source.resolved().hash
		}
		return response, err
	}, "")
}

func (s hubScheme) list(location string) ([]Listed, error) {
	p, err := parseHub(location)
	if err != nil {
		return nil, failure(location, err)
	}
	n := s.snapshot(p, nil)
	if err := n.pin(); err != nil {
		return nil, failure(location, err)
	}
	files, err := n.list(p.path)
	if err != nil {
		return nil, failure(location, err)
	}
	folder, listed := canonical(location), make([]Listed, len(files))
	for i, file := range files {
		n.warnIfPartial(file.Path)
		name := strings.TrimPrefix(file.Path, asPrefix(p.path))
		listed[i] = Listed{Path: name, Size: file.Size, ModTime: derivedTime(file.Hash), Open: func() (Object, error) {
			return n.openFile(Join(folder, name), file)
		}}
	}
	return listed, nil
}

func (hubScheme) target(location, _ string, _ sys.Disk) (Target, error) {
	return nil, fmt.Errorf("%s cannot be written: write to a local folder, and send that with `hf upload`", Display(location))
}

func (n *snapshot) warnIfPartial(name string) {
	if folder := path.Dir(name); n.revision == "refs/convert/parquet" && strings.HasPrefix(path.Base(folder), "partial-") {
		n.partial.Do(func() {
			n.store.config.Notify(fmt.Sprintf("%s: a folder named partial-*, such as %q, holds only about the first 5 GB of its split; "+
				"the rest is in the repository's own files", n.id(), folder))
		})
	}
}

func isMissingEntry(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && errors.Is(err, fs.ErrNotExist) && cmp.Or(status.Header.Get("X-Error-Code"), "EntryNotFound") == "EntryNotFound"
}

// advice says what to do about one of the Hub's refusals.
func (r *hubRepo) advice(response *http.Response, hadToken bool) string {
	login := "run `hf auth login` or set $HF_TOKEN"
	if variable := ownTokenVariable(); variable != "" {
		login = "change or unset " + variable + ", which comes before $HF_TOKEN and `hf auth login`"
	}
	code, status := response.Header.Get("X-Error-Code"), response.StatusCode
	switch {
	case strings.Contains(response.Header.Get("X-Error-Message"), "Invalid credentials"):
		return "the token is wrong or has expired: " + login
	case code == "GatedRepo" && hadToken:
		return "the repository is gated, and the token's account has no access: accept its terms at " + Display(r.page())
	case code == "GatedRepo":
		return "the repository is gated: accept its terms at " + Display(r.page()) + ", then " + login
	case code == "RevisionNotFound":
		return "the repository has no such branch, tag or commit: check the revision, and write a slash in it as %2F"
	case code == "EntryNotFound":
		return "this revision has no such file or folder: check the path"
	case code != "RepoNotFound" && status != http.StatusUnauthorized:
		if message := response.Header.Get("X-Error-Message"); message != "" {
			return fmt.Sprintf("the Hub says %.200q", message)
		}
		return ""
	case r.kind == "models":
		return "there is no such model, or it is private: a dataset is hf://datasets/" + r.id()
	case hadToken:
		return "there is no such repository, or it is private and the token may not read it: check its name, and the token's rights"
	}
	return "there is no such repository, or it is private: check its name, or " + login
}
