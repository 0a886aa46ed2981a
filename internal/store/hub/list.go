package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
)

const maxHubEntries = 2_000_000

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
	if file, changed := n.current().Changed[name]; changed && file == nil {
		return hubFile{}, errNoEntry
	} else if changed {
		return *file, nil
	}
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
		var err error
		files, err = n.listView(n.store.Context(), n.current(), folder)
		if err != nil {
			return nil, err
		}
		n.mu.Lock()
		n.folders[folder] = files
		n.mu.Unlock()
	}
	files = filesBelow(files, folder)
	if len(files) == 0 && folder != "" {
		return nil, errNoEntry
	}
	return files, nil
}

// listCommit returns the files below a folder in any commit, sorted.
func (c *client) listCommit(ctx context.Context, commit, folder string) ([]hubFile, error) {
	first := strings.TrimSuffix(c.API()+"/tree/"+commit+"/"+store.EscapePath(folder), "/") + "?recursive=true"
	var files []hubFile
	if json.Unmarshal(c.remote.Note(first), &files) != nil {
		var err error
		files, err = c.fetchListing(ctx, first)
		if err != nil {
			return nil, err
		}
		// A listing that lacks hashes will have them after a login.
		if note, err := json.Marshal(files); err == nil && !slices.ContainsFunc(files, hubFile.lacksHash) {
			c.remote.KeepNote(first, note)
		}
	}
	for i := range files {
		files[i].Commit = commit
	}
	return files, nil
}

func (c *client) fetchListing(ctx context.Context, first string) (files []hubFile, err error) {
	for page, err := range c.pages(ctx, first) {
		if err != nil {
			return nil, err
		}
		files, err = appendHubPage(files, page)
		if err != nil {
			return nil, err
		}
		if len(files) > maxHubEntries {
			return nil, fmt.Errorf("its listing is over the limit of %d files; name a folder in it", maxHubEntries)
		}
	}
	sortFiles(files)
	return slices.CompactFunc(files, func(a, b hubFile) bool { return a.Path == b.Path }), nil
}

func sortFiles(files []hubFile) {
	slices.SortFunc(files, func(a, b hubFile) int { return strings.Compare(a.Path, b.Path) })
}

func appendHubPage(files []hubFile, page []byte) ([]hubFile, error) {
	type content struct {
		OID  string
		Size *int64
	}
	var entries []struct {
		Type, Path string
		content
		LFS     *content
		XetHash string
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
		if !fs.ValidPath(e.Path) || e.Path == "." || e.Size == nil || *e.Size < 0 || *e.Size > maxFileSize {
			return nil, fmt.Errorf("the Hub's listing has no usable path or size for %.200q", e.Path)
		}
		files = append(files, hubFile{Path: e.Path, Size: *e.Size, Hash: wellFormed(e.OID), XetHash: wellFormed(e.XetHash)})
	}
	return files, nil
}
