package publish

import (
	"cmp"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/store"
)

// The same shards can be named in many ways, each with a staging folder of its own: by a
// folder above them, by a file or folder inside, through a symbolic link, or by another
// part of a dataset whose card is within three levels.

// overlapping returns the staging folders that exist for other names of the source's shards.
func (s Staging) overlapping() (found []Staging) {
	if s.inCache {
		found = s.overlappingRemote()
	} else {
		found = stagingAround(datasetOf(s.Source))
	}
	if s.link != "" {
		found = append(found, stagingAround(datasetOf(s.link))...)
	}
	// A filesystem that ignores case has several spellings for our own folder.
	own, _ := os.Stat(s.Home)
	return slices.DeleteFunc(found, func(other Staging) bool {
		info, err := os.Stat(other.Home)
		return err != nil || !info.IsDir() || os.SameFile(info, own)
	})
}

// Covers reports whether the source's lock is that of another location too.
func (s Staging) Covers(other string) bool {
	if s.inCache || store.IsRemote(other) {
		own, theirs := remoteScope(s.Source), remoteScope(other)
		return strings.HasPrefix(own, theirs) || strings.HasPrefix(theirs, own)
	}
	return isWithin(datasetOf(s.Source), other) || isWithin(datasetOf(other), s.Source)
}

func isWithin(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// stagingAround returns where staging folders may be for a path, for the folders
// above it, and for all that is in it or that its links lead to.
func stagingAround(top string) []Staging {
	found := stagingAbove(top)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return nil
		}
		name := entry.Name()
		if stem, ok := strings.CutSuffix(name, stagingEnding); ok && len(stem) > 1 && stem[0] == '.' {
			found = append(found, stagingBeside(filepath.Join(filepath.Dir(path), stem[1:])))
		}
		switch {
		case store.IsIgnored(name) && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && (isParquet(name) || filepath.Ext(name) == ""):
			if target, err := store.Resolve(path); err == nil {
				found = append(found, stagingAbove(target)...)
			}
		}
		return nil
	})
	return found
}

func stagingAbove(path string) (found []Staging) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		found = append(found, stagingBeside(path))
	}
	return found
}

// datasetOf returns the folder above a path that has a dataset's card, or else the path.
// Two shards of a dataset share a lock, since a commit to either rewrites that card.
func datasetOf(path string) string {
	const levels = 3 // as in REPOSITORY/data/CONFIG/SHARD
	dir := path
	for range levels {
		dir = filepath.Dir(dir)
		if hasDatasetCard(dir) {
			return dir
		}
	}
	return path
}

func hasDatasetCard(dir string) bool {
	if slices.ContainsFunc(laterCards, func(name string) bool { return isRegular(filepath.Join(dir, name)) }) {
		return true
	}
	f, err := store.OpenRegular(filepath.Join(dir, card.Name))
	if err != nil {
		return false
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, card.MaxSize))
	return cardKey.Match(text)
}

var cardKey = regexp.MustCompile(`(?m)^(dataset_info|configs) *:`)

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (s Staging) overlappingRemote() (found []Staging) {
	parent := filepath.Dir(s.Home)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		home := filepath.Join(parent, entry.Name())
		source, _ := os.ReadFile(filepath.Join(home, sourceName))
		if len(source) > 0 && s.Covers(string(source)) {
			found = append(found, Staging{Source: string(source), Home: home, inCache: true})
		}
	}
	return found
}

// remoteScope is a prefix of the scopes of all that a location holds. On the Hub it is
// the whole branch, which has one card.
func remoteScope(location string) string {
	if p, err := store.ParseHub(location); err == nil {
		return strings.ToLower(p.Page()) + "@" + url.PathEscape(cmp.Or(p.Revision, "main")) + "/"
	}
	return strings.TrimRight(store.Display(location), "/") + "/"
}
