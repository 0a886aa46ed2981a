package hub

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	maxHubAnswer  = 32 << 20
	maxHubEntries = 2_000_000
	maxHubPages   = 50_000
)

var (
	errNotListed = errors.New("no listing covers it")
	errNoEntry   = fmt.Errorf("%w in this revision; check the path", fs.ErrNotExist)
)

func asPrefix(folder string) string {
	if folder == "" {
		return ""
	}
	return folder + "/"
}

func searchFiles(files []hubFile, name string) (int, bool) {
	return slices.BinarySearchFunc(files, name, func(f hubFile, name string) int { return strings.Compare(f.Path, name) })
}

func filesBelow(files []hubFile, folder string) []hubFile {
	if folder == "" {
		return files
	}
	start, _ := searchFiles(files, folder+"/")
	end, _ := searchFiles(files, folder+"0") // the character after the slash
	return files[start:end]
}

// covering returns the listing of a folder that is name, or holds it.
func (n *snapshot) covering(name string) ([]hubFile, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for ; name != "" && name != "."; name = path.Dir(name) {
		if files, ok := n.folders[name]; ok {
			return files, true
		}
	}
	files, ok := n.folders[""]
	return files, ok
}

// find looks a file up in what has been listed.
func (n *snapshot) find(name string) (hubFile, error) {
	files, ok := n.covering(name)
	if !ok {
		return hubFile{}, errNotListed
	}
	if i, found := searchFiles(files, name); found {
		return files[i], nil
	}
	if len(filesBelow(files, name)) > 0 {
		return hubFile{}, store.ErrIsDir
	}
	return hubFile{}, errNoEntry
}

// list returns the files below a folder, sorted.
func (n *snapshot) list(folder string) ([]hubFile, error) {
	n.listing.Lock()
	defer n.listing.Unlock()
	files, ok := n.covering(folder)
	if !ok {
		first := strings.TrimSuffix(n.API()+"/tree/"+n.pinned()+"/"+store.EscapePath(folder), "/") + "?recursive=true"
		if json.Unmarshal(n.store.Note(first), &files) != nil {
			var err error
			if files, err = n.fetchListing(first); err != nil {
				return nil, err
			}
			if note, err := json.Marshal(files); err == nil {
				n.store.KeepNote(first, note)
			}
		}
		n.mu.Lock()
		n.folders[folder] = files
		n.mu.Unlock()
	}
	if files = filesBelow(files, folder); len(files) == 0 && folder != "" {
		return nil, errNoEntry
	}
	return files, nil
}

func (n *snapshot) fetchListing(next string) (files []hubFile, err error) {
	for seen := map[[sha256.Size]byte]bool{}; next != ""; {
		if seen[sha256.Sum256([]byte(next))] {
			return nil, errors.New("the pages of the Hub's listing go round in a circle")
		}
		if seen[sha256.Sum256([]byte(next))] = true; len(files) > maxHubEntries || len(seen) > maxHubPages {
			return nil, fmt.Errorf("its listing is over the limit of %d files or %d pages; name a folder in it", maxHubEntries, maxHubPages)
		}
		var body []byte
		if body, next, err = n.ask(next); err != nil {
			return nil, err
		}
		if files, err = appendHubPage(files, body); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(files, func(a, b hubFile) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(files), nil
}

func appendHubPage(files []hubFile, page []byte) ([]hubFile, error) {
	type content struct {
		OID  string
		Size *int64
	}
	var entries []struct {
		Type, Path string
		content
		LFS *content
	}
	if json.Unmarshal(page, &entries) != nil || entries == nil {
		return nil, errNotHub
	}
	for _, e := range entries {
		if e.Type != "file" {
			continue
		}
		if e.LFS != nil {
			e.content = *e.LFS // the outer size and hash may be the pointer's
		}
		if !fs.ValidPath(e.Path) || e.Path == "." || e.OID == "" || e.Size == nil || *e.Size < 0 || *e.Size > 1<<60 {
			return nil, fmt.Errorf("the Hub's listing has no usable path, size or hash for %.200q", e.Path)
		}
		files = append(files, hubFile{e.Path, *e.Size, e.OID})
	}
	return files, nil
}

// ask calls the API, and returns its answer and the URL of the next page, if any.
func (n *snapshot) ask(location string) (body []byte, next string, err error) {
	source, err := n.source(location)
	if err != nil {
		return nil, "", err
	}
	err = n.store.Retry(n.store.Context(), func() (bool, error) {
		response, err := source.Get(n.store.Context(), "", "")
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		if body, err = io.ReadAll(io.LimitReader(response.Body, maxHubAnswer)); err != nil {
			return false, store.CutShort(err)
		}
		next, err = nextPage(source.Answered(), strings.Join(response.Header.Values("Link"), ","))
		return false, err
	})
	return body, next, err
}

var (
	linkValue = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	relNext   = regexp.MustCompile(`(?i);\s*rel\s*=\s*(next\b|"([^"]* )?next( [^"]*)?")`)
)

// nextPage reads the Link header of the page at a URL.
func nextPage(at *url.URL, header string) (string, error) {
	for _, link := range linkValue.FindAllStringSubmatch(header, -1) {
		if relNext.MatchString(link[2]) {
			next, err := at.Parse(link[1])
			if err != nil || !store.IsHTTP(next.Scheme) {
				return "", errors.New("the link to the listing's next page is not an http:// or https:// URL")
			}
			return next.String(), nil
		}
	}
	return "", nil
}
